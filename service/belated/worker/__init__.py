"""The learner process: it follows every bandit's log and publishes models."""
