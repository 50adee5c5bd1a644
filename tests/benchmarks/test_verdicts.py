"""A few runs of each simulation. The benchmark takes enough of them to measure the rates."""

import numpy as np
import pytest

from benchmarks.verdicts import bandits, tables
from benchmarks.verdicts.scoring import score

_QUICK = [name for name in tables.WORLDS if "100,000" not in name]


def test_few_verdicts_on_tables_are_wrong_and_most_differences_are_found():
    equal, unequal = ([score(tables.WORLDS[name][it], 4) for name in _QUICK] for it in (0, 1))
    assert np.mean([each.wrong for each in equal]) <= 0.1
    assert max(each.wrong for each in equal) <= 0.5
    assert max(each.wrong for each in unequal) == 0
    assert min(each.found for each in unequal) >= 0.5


@pytest.mark.parametrize("name", ["The same, exploring a tenth", "Five arms: 10%, and one 18%"])
def test_a_bandit_that_is_watched_finds_the_better_arm(name):
    assert score(bandits.WORLDS[name][1], 3) == (0, 1)
