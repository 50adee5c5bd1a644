"""The two papers' experiments and formulas."""
