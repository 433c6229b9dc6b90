"""The MLP advisor: a small network whose weights a population optimizer searches."""
