import numpy as np
import pytest

from belated_sim.papers.study import Claim, Study, Verdict, beats
from belated_sim.simulation import RegretCurves, Step


def load(finals):
    """Here a series is just its seeds' final regrets."""
    return RegretCurves.of([[Step(final, 1)] for final in finals])


@pytest.mark.parametrize(
    ("contrasts", "verdict"),
    [
        ([beats([10, 50, 90], [12, 53, 92])], Verdict.HOLDS),
        ([beats([12, 53, 92], [10, 50, 90])], Verdict.FAILS),
        ([beats([10, 50, 90], [19, 45, 99])], Verdict.CLOSE),
        ([beats([1, 1, 1], [1, 1, 1])], Verdict.CLOSE),
        ([beats([110, 111, 112], [100, 100, 100], allowance=1.2)], Verdict.HOLDS),
        ([beats([1, 2, 3], [9, 9, 9]), beats([1, 2, 3], [3, 2, 1])], Verdict.CLOSE),
        ([beats([1, 2, 3], [3, 2, 1]), beats([9, 9, 9], [1, 2, 3])], Verdict.FAILS),
    ],
)
def test_verdicts_come_from_paired_confidence_intervals(contrasts, verdict):
    assert Study("cumulative", [], []).judge(Claim("", contrasts), load)[0] == verdict


def test_the_two_measures_of_arya_and_yang():
    outcomes = RegretCurves.of([[Step(regret=1, best=2), Step(regret=0, best=3)]])
    assert outcomes.per_round_regret == pytest.approx(np.array([[1, 1 / 2]]))
    assert outcomes.reward_ratio == pytest.approx(np.array([[1 / 2, 4 / 5]]))
