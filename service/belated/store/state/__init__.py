"""What is stored beside the log: bandits, learners, leases, checkpoints and records of damage.

It may import `store.db`, and what `store` may.
"""
