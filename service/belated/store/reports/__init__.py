"""The queries behind reports."""
