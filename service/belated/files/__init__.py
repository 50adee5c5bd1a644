"""Files that come in and go out.

`tables` reads CSV and JSON Lines, and `choices` reads past choices from either. `imports`,
`exports` and `evaluation` are built on those. It may import `analysis` and the layers below it.
"""
