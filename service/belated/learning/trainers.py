"""Which trainer each policy uses.

A trainer is a dataclass, so that it can be checkpointed, with four methods:

    most_heads(width)   how many arms can have weights of their own
    relayout(change)    follow the columns and heads to their new places, and empty every sum
    learn(lesson)       take in what is new
    model()             a frozen copy that scores with NumPy
"""

from typing import Annotated

from pydantic import Field

from belated.domain.policies import LearningPolicy, Linear
from belated.learning.linear import LinearTrainer
from belated.learning.neural import NeuralTrainer

Trainer = Annotated[LinearTrainer | NeuralTrainer, Field(discriminator="kind")]


def new_trainer(policy: LearningPolicy, seed: int) -> Trainer:
    if isinstance(policy, Linear):
        return LinearTrainer(policy)
    return NeuralTrainer.start(policy, seed)
