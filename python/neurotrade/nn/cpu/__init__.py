"""Recorded operations on the CPU."""
