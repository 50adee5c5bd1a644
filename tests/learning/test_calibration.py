"""What leaves a full memory still counts. The answers here are plain means over every decision."""

import numpy as np
import pytest

from belated.domain.events import Erased
from belated.snapshots.archive import pack
from tests.helpers import decided, rewarded
from tests.learning.test_learner import score, start

RATES = {("a", "p"): 0.1, ("a", "q"): 0.3, ("b", "p"): 0.4, ("b", "q"): 0.15}


def taught(update_every, decisions=12_000, outliers=()):
    """A memory of 400 rows, and each cell's mean reward over all the decisions."""
    learner, rng = start(policy={"name": "auto", "memory_rows": 400}), np.random.default_rng(1)
    cells = [list(RATES)[index] for index in rng.integers(4, size=decisions)]
    paid = rng.random(decisions) < [RATES[cell] for cell in cells]
    made = [decided(n, arm, {"side": side}) for n, (arm, side) in enumerate(cells, 1)]
    for index, decision in enumerate(made):
        learner.observe(decision)
        if paid[index] or decision.number in outliers:
            learner.observe(rewarded(decision, 1000 if decision.number in outliers else 1))
        if index % update_every == 100:
            learner.update()
    learner.update()
    return learner, {cell: paid[[each == cell for each in cells]].mean() for cell in RATES}


def estimates(learner):
    return {(arm, side): score(learner, arm, {"side": side}) for arm, side in RATES}


@pytest.fixture(scope="module")
def long_run():
    return taught(update_every=300)


def test_estimates_are_as_precise_as_all_decisions_allow(long_run):
    """Each cell has about 100 rows in memory, which alone would err by about 0.05."""
    learner, means = long_run
    assert len(learner.memory) <= 400
    assert estimates(learner) == pytest.approx(means, abs=0.01)


def test_they_survive_erasing_the_most_adjusted_rows_and_the_relayout_that_follows(long_run):
    learner, means = long_run
    layout = learner.layout
    most = np.argsort(-np.abs(learner.memory.adjustments))[:5]
    learner.observe(Erased(learner.memory.numbers[most].tolist()))
    assert learner.update()
    assert learner.layout is not layout
    assert estimates(learner) == pytest.approx(means, abs=0.01)


def test_thinnings_between_rare_updates_lose_little_and_leave_the_model_alone():
    learner, means = taught(update_every=2000)
    assert estimates(learner) == pytest.approx(means, abs=0.015)
    before = pack(learner.scorer())
    for number in range(12_001, 13_000):
        learner.observe(decided(number, "new"))
    assert pack(learner.scorer()) == before


def test_erased_outliers_leave_nothing_in_the_adjustments():
    outliers = list(range(200, 800, 100))
    learner, _ = taught(update_every=150, decisions=1500, outliers=outliers)
    learner.observe(Erased(outliers))
    learner.update()
    assert not learner.memory.adjustments.any()
    assert estimates(learner) == pytest.approx(RATES, abs=0.3), "as a sample of 400 rows allows"
