"""Everything that is kept in SQL: `db` (connections), `log`, `state` and `reports`.

It may import `snapshots`, `config`, `engine` and the packages below those.
"""
