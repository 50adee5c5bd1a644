"""Groups of visitors for whom different arms are best, found in the logged rewards.

`sample` reads the log as `trials`, `statistics` compares arms within groups, and `search` chooses
the features and the groups.
"""
