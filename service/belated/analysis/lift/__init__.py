"""Whether a bandit earns more than its control group."""
