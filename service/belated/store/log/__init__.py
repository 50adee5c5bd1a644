"""Appends to a bandit's log and reads it: decisions, rewards and activations.

Each `append` is the commit step of its request, and runs the engine's checks under the bandit's
lock. Also here: what the learner reads, import and export, retention, and a subject's erasure.
"""
