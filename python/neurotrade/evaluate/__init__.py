"""Judging a strategy on bars that it has not seen."""
