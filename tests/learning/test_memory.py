import numpy as np
import pytest

from belated.learning import memory as module
from belated.learning.memory import Memory
from tests.helpers import decided


def add(memory, decision):
    memory.add_decision(decision)
    if memory.is_overfull:
        memory.thin(memory.sample())


def filled(seed, decisions=6000, lag=1500):
    """One decision in twenty is rewarded, long after most of its like were thinned out."""
    memory = Memory(capacity=500, seed=seed, missing_reward=0)
    for number in range(1, decisions + lag + 1):
        if number <= decisions:
            add(memory, decided(number))
        if number > lag and number % 20 == 0:
            memory.add_reward(decided(number - lag), number, 1, first=True)
    memory.thin(memory.sample())
    assert len(memory) <= 500
    return memory


def test_a_thinned_memory_still_estimates_the_totals():
    memories = [filled(seed) for seed in range(12)]
    assert np.mean([m.weights.sum() for m in memories]) == pytest.approx(6000, rel=0.06)
    assert np.mean([m.weights @ m.rewards for m in memories]) == pytest.approx(300, rel=0.08)


def test_rewarded_and_recent_rows_are_kept_more_densely():
    memory = filled(seed=0)
    assert memory.rewarded.mean() > 2 * 0.05
    assert set(range(5960, 6001)) <= set(memory.times)


def test_large_rows_are_bounded_in_bytes(monkeypatch):
    monkeypatch.setattr(module, "MAX_BYTES", 100_000)
    memory = Memory(capacity=500, seed=0, missing_reward=0)
    for number in range(1, 200):
        add(memory, decided(number, context={"text": "x" * 5000}))
        assert sum(map(len, memory.features)) <= 100_000
    assert len(memory) >= 5


def test_memory_recovers_from_a_spell_of_large_rows(monkeypatch):
    monkeypatch.setattr(module, "MAX_BYTES", 100_000)
    memory = Memory(capacity=500, seed=0, missing_reward=0)
    for number in range(1, 5001):
        add(memory, decided(number, context={"text": "x" * 5000 * (number <= 100)}))
    assert len(memory) > 350
    assert memory.weights[memory.numbers > 100].sum() == pytest.approx(4900, rel=0.2)


def test_the_delay_of_several_rewards_is_weighted_by_their_size():
    memory, decision = Memory(capacity=500, seed=0, missing_reward=0), decided(1, time=0)
    memory.add_decision(decision)
    memory.add_reward(decision, 10, 1, first=True)
    memory.add_reward(decision, 110, 10, first=False)
    assert memory.delays == pytest.approx([0.1 * 10 + 0.9 * 110])
