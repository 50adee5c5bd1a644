"""Decide and credit, as pure steps."""
