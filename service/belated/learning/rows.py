"""What a trainer is given."""

from dataclasses import dataclass

from belated.archive import Array


@dataclass(frozen=True)
class Rows:
    """Rows of the loss Σ e·f²/2 − y·f. Both e and y include the row's sampling weight."""

    inputs: Array
    heads: Array
    exposures: Array
    rewards: Array  # standardised

    def __len__(self) -> int:
        return len(self.heads)


@dataclass(frozen=True)
class Lesson:
    memory: Rows  # everything that is remembered
    news: Rows  # how e and y have changed since the last lesson, or since a relayout
    gains: Array  # how far each news row's e passes its peak, for sums that cannot be undone
    weights: Array  # the sampling weight of each remembered row
    revealed: float  # how many rewards' worth of evidence is new
    head_count: int
    decisions: int  # so far, rewarded or not


@dataclass(frozen=True)
class Relayout:
    """The vocabulary, the heads and the reward's scale have been fitted again."""

    columns: Array  # where each column was before, or -1 for a new one
    heads: Array  # likewise
    stretch: float  # an estimate f in the old scale is stretch·f + shift in the new one
    shift: float
