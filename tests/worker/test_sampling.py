from types import SimpleNamespace

import numpy as np
import pytest

from belated.worker import bandit_learner
from belated.worker.sampling import Sample, SamplingControl
from tests.store.helpers import current, decide, new_bandit, new_learner, proposal


def test_a_decision_stays_in_or_out_whatever_the_share_becomes():
    sample, taken = Sample(), []
    for halvings in (0, 3, 1):
        sample.continue_with(halvings)
        taken += [sample.takes(len(taken) + number) for number in range(1, 4001)]
    assert np.reshape(taken, (3, -1)).mean(axis=1) == pytest.approx([1, 1 / 8, 1 / 2], abs=0.01)
    assert [sample.takes(number) for number in range(1, 12_001)] == taken
    assert np.mean(taken[4000:8000:2]) == pytest.approx(1 / 8, abs=0.01), "no rhythm is favoured"


@pytest.mark.parametrize("overload", [1.5, 4, 30])
def test_the_lag_levels_off_and_everything_is_learned_again_afterwards(overload):
    pace, halvings, position, head, lags = SamplingControl(60), 0, 0, 0, []
    for second in range(4000):
        head += int(1000 * overload) if second < 3000 else 100
        position = min(position + 1000 * 2**halvings, head)
        halvings = pace.halvings(halvings, second, position, head)
        lags.append((head - position) / (1000 * overload))
    assert max(lags[:3000]) < 120
    assert (halvings, position) == (0, head)


@pytest.mark.parametrize("database", ["sqlite"], indirect=True)
def test_a_busy_bandit_keeps_up_though_it_waits_long_for_each_turn(database, tmp_path, monkeypatch):
    """Reading takes 10 ms a row, so more rows arrive in a round than a plain turn can read."""
    clock = SimpleNamespace(now=0.0)

    def monotonic():
        clock.now += 0.01
        return clock.now

    monkeypatch.setattr(bandit_learner, "time", SimpleNamespace(monotonic=monotonic))
    bandit = new_bandit(database, policy="lin-ts")
    learner, lags = new_learner(database, bandit, tmp_path), []
    for turn in range(20):
        decide(database, *(proposal(bandit, f"{turn}-{n}") for n in range(50)))
        learner.advance(current(database))
        lags.append(current(database).head - learner.position)
        clock.now += 50  # the other bandits' turns
    assert max(lags) < 150
