"""Showing one arm to everyone. That needs no replay, so it is judged on the whole sample."""

from belated.analysis.comparison.difference import ALPHA, Difference
from belated.analysis.comparison.estimator import Contrast, against_log, unsupported_share
from belated.analysis.comparison.means import plain_mean
from belated.analysis.comparison.sample import Sample
from belated.analysis.offpolicy.estimators import declined, estimate, largest_weight
from belated.analysis.offpolicy.results import Estimate, Judged, Judgement


def earned(sample: Sample) -> Estimate | None:
    found = plain_mean(sample, sample.whole)
    return estimate(Difference(gain=found.value, error=found.error)) if found else None


def always(sample: Sample, arms: list[str]) -> list[Judged]:
    """Of two arms one gains just when the other loses, so they are a single claim."""
    alpha = ALPHA / (1 if len(sample.arms) == 2 else len(arms) or 1)
    return [
        {"name": f"always {arm}", **_judge(sample, sample.arms.index(arm), alpha)} for arm in arms
    ]


def _judge(sample: Sample, arm: int, alpha: float) -> Judgement:
    inverse, sizes = sample.inverse_probabilities(arm), sample.group_sizes
    offered = int(sizes @ (inverse > 0))
    cap = largest_weight(offered)
    found, unsupported = against_log(sample, arm, cap), unsupported_share(sample, arm, cap)
    if not isinstance(found, Contrast):
        effective = offered**2 / float(sizes[inverse > 0] @ inverse[inverse > 0] or 1)
        return declined(found, offered, None, effective, unsupported)
    if found.may_be_overtaken:
        return declined("rewards_pending", offered, found.second.value, found.size, unsupported)
    own = found.first
    # An arm that has yet to meet a reward is not certain to earn nothing.
    error = max(own.error, (found.second.variance / found.size) ** 0.5)
    value = estimate(Difference(gain=own.value, error=error, unknown=found.unknown))
    return {
        "verdict": found.verdict(alpha),
        "decisions": offered,
        "logged_reward": found.second.value,
        "effective_sample_size": found.size,
        "unsupported_share": unsupported,
        "self_normalised": value,
        "doubly_robust": value,  # With the arm's mean as the reward model, the two are one.
        "difference": estimate(found, alpha),
    }
