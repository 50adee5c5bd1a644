"""What leaves a full memory still counts. The answers here are plain means over every decision."""

import numpy as np
import pytest

from belated.domain.events import Erased
from tests.helpers import decided, rewarded
from tests.learning.test_learner import score, start

RATES = {("a", "p"): 0.1, ("a", "q"): 0.3, ("b", "p"): 0.4, ("b", "q"): 0.15}


def taught(update_every, late=0, decisions=24_000):
    """A memory of 400 rows, and each cell's mean reward over all the decisions."""
    learner, rng = start(policy={"name": "auto", "memory_rows": 400}), np.random.default_rng(1)
    cells = [list(RATES)[index] for index in rng.integers(4, size=decisions)]
    paid = rng.random(decisions) < [RATES[cell] for cell in cells]
    made = [decided(n, arm, {"side": side}) for n, (arm, side) in enumerate(cells, 1)]
    for index in range(decisions + late):
        if index < decisions:
            learner.observe(made[index])
        if index >= late and paid[index - late]:
            learner.observe(rewarded(made[index - late], 1, time=index + 1))
        if index % update_every == 0:
            learner.update()
    learner.update()
    return learner, {cell: paid[[each == cell for each in cells]].mean() for cell in RATES}


def estimates(learner):
    return {(arm, side): score(learner, arm, {"side": side}) for arm, side in RATES}


@pytest.fixture(scope="module")
def long_run():
    return taught(update_every=200)


def test_estimates_are_as_precise_as_all_decisions_allow(long_run):
    """Each cell has about 100 rows in memory, which alone would err by about 0.05."""
    learner, means = long_run
    assert len(learner.memory) <= 400
    assert estimates(learner) == pytest.approx(means, abs=0.01)


def test_they_survive_an_erasure_and_the_relayout_that_follows(long_run):
    learner, means = long_run
    layout = learner.layout
    learner.observe(Erased([24_000]))
    assert learner.update()
    assert learner.layout is not layout
    assert estimates(learner) == pytest.approx(means, abs=0.01)


def test_it_needs_no_update_from_the_caller_and_reports_its_own():
    learner, means = taught(update_every=10**9)
    assert estimates(learner) == pytest.approx(means, abs=0.01)
    for number in range(24_001, 25_000):
        learner.observe(decided(number, "a", {"side": "p"}))
        if learner.has_moved:
            break
    assert learner.update()
