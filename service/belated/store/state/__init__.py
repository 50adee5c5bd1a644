"""What is stored beside the log: bandits, leases and checkpoints."""
