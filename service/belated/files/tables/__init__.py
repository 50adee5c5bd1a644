"""Reads tables as people really save them. Start at `table.Table`, or `text.TextFile` for lines."""
