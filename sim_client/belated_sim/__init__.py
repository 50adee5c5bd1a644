"""Replays data sets against belated with delayed rewards, and measures regret."""
