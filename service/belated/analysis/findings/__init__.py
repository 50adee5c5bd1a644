"""What looks wrong with a bandit, in plain words, each with its remedy.

`checks` runs the checks of `rewards`, `features` and `control` on one `observations` of the log.
`cache` keeps what they found, for the list of all bandits and the metrics.
"""
