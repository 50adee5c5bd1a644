"""The `belated-sim` command."""
