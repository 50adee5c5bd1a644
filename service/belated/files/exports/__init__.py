"""Writes a bandit's decisions to a file, joined with their rewards."""
