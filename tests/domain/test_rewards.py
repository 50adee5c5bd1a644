import pytest
from hypothesis import given
from hypothesis import strategies as st

from belated.domain.requests import RewardRequest
from belated.domain.rewards import judge, total
from belated.domain.settings import Settings

LIVE = Settings(reward_window_seconds=100)
REPLAY = Settings(reward_window_seconds=100, replay=True)


class Ledger:
    """The rewards of one decision, made at time 0."""

    def __init__(self, settings=LIVE):
        self.settings, self.rewards = settings, []

    def report(self, reward, clock=1, **fields):
        request = RewardRequest(decision_id="d", reward=reward, **fields)
        verdict = judge(request, self.rewards, 0, self.settings, clock)
        if verdict.status != "duplicate":
            self.rewards.append(verdict.reward)
        return verdict.status, total(self.rewards)


@given(st.lists(st.tuples(st.sampled_from([None, "a", "b"]), st.integers(-3, 3)), min_size=1))
def test_the_total_is_the_sum_of_the_latest_value_of_each_id(reports):
    ledger, latest = Ledger(), {}
    for reward_id, value in reports:
        expected = "duplicate" if latest.get(reward_id) == value else "recorded"
        latest[reward_id] = value
        assert ledger.report(value, reward_id=reward_id) == (expected, sum(latest.values()))


def test_a_new_reward_after_the_window_is_kept_but_not_counted():
    ledger = Ledger()
    assert ledger.report(5, clock=101) == ("late", None)
    assert ledger.report(5, clock=102) == ("duplicate", None)
    assert ledger.report(6, clock=103) == ("late", None)


def test_what_counts_is_when_it_happened():
    ledger = Ledger()
    assert ledger.report(5, clock=900) == ("late", None)
    assert ledger.report(5, clock=901, occurred_at=100) == ("recorded", 5)


def test_a_correction_applies_at_any_time():
    ledger = Ledger()
    ledger.report(5, reward_id="order")
    assert ledger.report(0, clock=9999, reward_id="order") == ("recorded", 0)


def test_a_correction_wins_after_the_clock_steps_back():
    ledger = Ledger()
    ledger.report(5, clock=50)
    assert ledger.report(2, clock=10) == ("recorded", 2)


@pytest.mark.parametrize("order", [1, -1])
def test_under_replay_the_latest_timestamp_wins_in_any_order(order):
    ledger = Ledger(REPLAY)
    for value, timestamp in [(5, 10), (2, 20)][::order]:
        ledger.report(value, timestamp=timestamp)
    assert total(ledger.rewards) == 2
