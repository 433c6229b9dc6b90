"""Agents that learn to trade from trajectories: their environment, collectors and training."""
