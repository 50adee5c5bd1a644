"""Prepares a file of past choices for off-policy evaluation, with no service and no store."""
