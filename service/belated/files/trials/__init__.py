"""Trying belated on a table, with no service and no store."""
