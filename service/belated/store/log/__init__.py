"""Appends to a bandit's log, and reads it."""
