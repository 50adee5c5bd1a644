"""The durable log, and the bandits and checkpoints that are stored beside it."""
