"""The queries behind reports. `analysis` turns their rows into numbers.

It may import the rest of `store`, and what `store` may.
"""
