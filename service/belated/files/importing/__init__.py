"""Reads past decisions from a file, and adds them to a bandit's log."""
