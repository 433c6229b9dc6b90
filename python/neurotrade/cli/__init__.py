"""The `neurotrade` command: argument parsing and printing only."""
