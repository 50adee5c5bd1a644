import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st

from belated.domain.requests import RewardRequest
from belated.domain.rewards import DecisionRewards, SlotRewards
from belated.domain.settings import Settings

LIVE = Settings(reward_window_seconds=100)
REPLAY = Settings(reward_window_seconds=100, replay=True)


def report(slot, reward, clock=1, settings=LIVE, **fields):
    request = RewardRequest(decision_id="d", reward=reward, **fields)
    return slot.report(request, settings, clock).status, slot.total


@given(st.lists(st.tuples(st.sampled_from([None, "a", "b"]), st.integers(-3, 3)), min_size=1))
def test_the_total_is_the_sum_of_the_latest_value_of_each_id(reports):
    slot, latest = SlotRewards(0), {}
    for reward_id, value in reports:
        expected = "duplicate" if latest.get(reward_id) == value else "recorded"
        latest[reward_id] = value
        assert report(slot, value, reward_id=reward_id) == (expected, sum(latest.values()))


def test_a_new_reward_after_the_window_is_kept_but_not_counted():
    slot = SlotRewards(0)
    assert report(slot, 5, clock=101) == ("late", None)
    assert report(slot, 5, clock=102) == ("duplicate", None)
    assert report(slot, 6, clock=103) == ("late", None)


def test_what_counts_is_when_it_happened():
    slot = SlotRewards(0)
    assert report(slot, 5, clock=900) == ("late", None)
    assert report(slot, 5, clock=901, occurred_at=100) == ("recorded", 5)


def test_a_correction_applies_at_any_time():
    slot = SlotRewards(0)
    report(slot, 5, reward_id="order")
    assert report(slot, 0, clock=9999, reward_id="order") == ("recorded", 0)


def test_a_correction_wins_after_the_clock_steps_back():
    slot = SlotRewards(0)
    report(slot, 5, clock=50)
    assert report(slot, 2, clock=10) == ("recorded", 2)


@pytest.mark.parametrize(
    ("reports", "total"),
    [([(10, 5), (20, 2)], 2), ([(10, 1), (20, 0), (30, 1)], 1), ([(5, 10), (500, 0)], 0)],
    ids=["correction", "and back again", "refund after the window"],
)
def test_under_replay_the_latest_timestamp_wins_in_any_order(reports, total):
    for order in itertools.permutations(reports):
        slot, logged = SlotRewards(0), []
        for timestamp, value in order:
            request = RewardRequest(decision_id="d", reward=value, timestamp=timestamp)
            logged.append(slot.report(request, REPLAY, clock=0).reward)
        assert (
            slot.total
            == DecisionRewards("d", 0, ["a"], [(0, each) for each in logged]).total
            == total
        )
