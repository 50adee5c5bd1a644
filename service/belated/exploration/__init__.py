"""From estimates and spreads to a probability for every arm, and a seeded draw from them.

It imports no other package of belated.
"""
