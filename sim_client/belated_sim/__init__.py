"""Runs bandits on problems whose best arm is known, delays their rewards, and measures regret.

A `simulation` joins a problem (`problems`, `datasets`, `scenarios`, `tables`) with `delays`, and
runs one of the `agents` on it. `servers` starts real services, for the tests and benchmarks too.
It may import `belated` and `belated_client`, and neither imports it.
"""
