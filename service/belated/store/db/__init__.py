"""Connections to SQLite and PostgreSQL, the tables, migrations and backups.

It may import what `store` may. Only `migrations` imports another part of `store`.
"""
