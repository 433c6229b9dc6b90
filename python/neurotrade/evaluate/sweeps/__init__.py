"""Many walk-forward tests, one winner, and a verdict that allows for all of them."""
