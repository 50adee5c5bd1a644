"""What an evaluation answers."""

from typing import Literal

from typing_extensions import TypedDict

from belated.analysis.comparison import estimator
from belated.analysis.comparison.report import Comparison

Refusal = estimator.Refusal | Literal["cannot_tell"]
Verdict = Literal["better", "worse", "unclear"] | Refusal


class Estimate(TypedDict):
    value: float
    interval: tuple[float, float]


class Judgement(TypedDict):
    """The estimates are None if the verdict is a refusal."""

    verdict: Verdict
    decisions: int
    logged_reward: float | None  # on those decisions
    effective_sample_size: float
    unsupported_share: float
    self_normalised: Estimate | None
    doubly_robust: Estimate | None
    difference: Estimate | None  # doubly robust, less what was really earned


class Judged(Judgement):
    name: str


class Evaluation(TypedDict):
    decisions: int  # that were judged
    first_time: float | None
    last_time: float | None
    window_seconds: float
    silent_decisions: int  # not judged, because silence means nothing
    rewards_after_window: int
    logged: Estimate
    comparison: Comparison
    candidates: list[Judged]
