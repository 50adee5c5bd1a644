from types import SimpleNamespace

import numpy as np
import pytest

from belated.learning.batches import RewardRange, Rows
from belated.learning.changes import rows_since_change, rows_to_examine

RATES = np.array([0.05, 0.08, 0.12, 0.2])
MODEL = SimpleNamespace(estimate=lambda _, heads: RATES[heads])


def look(latest_rates, seed, misfit=1):
    """The latest 2,000 of 16,000 rows pay at `latest_rates`."""
    rng = np.random.default_rng(seed)
    heads = rng.integers(len(RATES), size=16_000)
    rates = misfit * np.where(np.arange(len(heads)) < 2000, latest_rates[heads], RATES[heads])
    rows = Rows(None, heads, np.ones(len(heads)), (rng.random(len(heads)) < rates).astype(float))
    return rows_since_change(rows, MODEL, RewardRange(0, 1, RATES.mean()))


@pytest.mark.parametrize("rates", [RATES[::-1], RATES * [1, 1, 1, 0]], ids=["reversed", "stopped"])
def test_a_change_is_found_and_dated(rates):
    assert all(1400 < look(rates, seed) < 3000 for seed in range(10))


@pytest.mark.parametrize(
    ("rates", "misfit"), [(RATES, 1), (RATES, 1.5), (1.7 * RATES, 1)], ids=["steady", "off", "busy"]
)
def test_noise_misfit_and_a_common_rise_are_seldom_taken_for_one(rates, misfit):
    assert sum(look(rates, seed, misfit) > 0 for seed in range(40)) <= 4


def test_the_rows_examined_for_each_decision_grow_only_with_the_logarithm():
    looks = [rows_to_examine(before, before + 64) for before in range(0, 2**20, 64)]
    assert max(looks) >= 2**20
    assert sum(min(rows, 50_000) for rows in looks) / 2**20 < 60
