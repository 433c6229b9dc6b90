"""Time and memory, beside the peers and over sizes. The tables of docs/reference/speed.md."""
