"""The learner process, which learns from each bandit's log and publishes its models.

`loop` gives turns to the bandits that `membership` assigns to this process. Each is a
`bandit_learner`, kept in `loaded_bandits`. `maintenance` and `lifts` run in the background.

It may import every package but `cli`, `api` and `library`. Nothing imports it.
"""
