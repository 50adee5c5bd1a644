"""The `belated` command."""
