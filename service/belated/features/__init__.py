"""From JSON to rows of numbers.

`reading` turns JSON into `values`, or many objects into a `table`. An `encoder` writes those into
the columns of a `vocabulary`, and is part of each snapshot. It may import `domain`.
"""
