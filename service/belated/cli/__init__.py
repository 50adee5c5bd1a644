"""The `belated` command.

`commands` declares each command's flags, and the modules beside it do the work and print it.
It may import every other package, and none imports it.
"""
