"""What the learner asks of a trainer."""

from abc import ABC, abstractmethod

from belated.domain.arrays import Array
from belated.exploration.rules import Rule
from belated.learning.batches import Relayout, TrainingBatch
from belated.learning.changes import Predictor
from belated.models.regression import RegressionModel
from belated.models.snapshot import Model


class Trainer(ABC):
    """Learns one kind of model. A subclass is a dataclass, so that it can be checkpointed."""

    @abstractmethod
    def max_heads(self, width: int) -> int:
        """How many arms can have weights of their own, if rows have that many columns."""

    @abstractmethod
    def relayout(self, change: Relayout) -> None:
        """Follows the columns and heads to their new places, and empties every sum."""

    @abstractmethod
    def learn(self, batch: TrainingBatch) -> None:
        """Takes in what is new. A relayout comes before the first batch."""

    @abstractmethod
    def model(self) -> Model:
        """A frozen copy that scores with NumPy."""

    @abstractmethod
    def rule(self) -> Rule:
        """How the model's scores become probabilities, as of now."""

    def row_bytes(self) -> int:
        """What each remembered row costs this trainer, which counts towards memory's limit."""
        return 0

    def regression_model(self) -> RegressionModel | None:
        """The model whose sums a thinning is to preserve. With None, nothing is adjusted."""
        return None

    def retrial_odds(self) -> Array | None:
        """For each head, the odds that its arm has become the best since it was dropped."""
        return None

    def predictor(self) -> Predictor | None:
        """The model whose residuals are tested for a change. With None, there is no test."""
        return None
