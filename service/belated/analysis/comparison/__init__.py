"""Which arm earns more. Every such verdict, of a bandit's log or of a file, is made here.

A `sample` goes to the `estimator`, which gives the `difference` between two arms. `ranking`
compares them all, and `report` puts that in words. `propensity` is for data with no probabilities.
"""
