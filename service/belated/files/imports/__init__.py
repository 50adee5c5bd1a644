"""Adds past decisions from a file to a log: `sources` reads them, and `importer` writes."""
