"""Estimates and spreads, to a probability for every arm and a draw from them."""
