"""Reports from a summary, against simulated logs whose truth is known."""

import numpy as np
import pytest

from belated.analysis import arms, history
from belated.analysis.delays import Delays
from belated.analysis.summary import Summary
from belated.domain.settings import Settings
from belated.snapshots.archive import pack
from belated.store.reports.summaries import RewardRow, ShownRow

HOUR = 3600
REPLAY = Settings(replay=True)


def summarised(names, rates, mean_delay, seconds, seed=0, step=1000):
    """Each decision has one of `names`. Also returns how many rewards are still to come."""
    rng, summary, rows = np.random.default_rng(seed), Summary(), []
    for position, (arm, time) in enumerate(
        zip(names, np.linspace(0, seconds, len(names)), strict=True)
    ):
        rows.append((time, "choice", ShownRow(arm, position, 0, time, False, False, False)))
        if rng.random() < rates(arm):
            due = time + rng.exponential(mean_delay(arm) if callable(mean_delay) else mean_delay)
            row = RewardRow(arm, position, time, due, due, 0, False, 1.0, None, True, False, False)
            rows.append((due, "payment", row))
    happened = sorted((row for row in rows if row[0] <= seconds), key=lambda row: row[:2])
    for start in range(0, len(happened), step):
        some = happened[start : start + step]
        summary.add(
            *([row for _, k, row in some if k == kind] for kind in ("choice", "payment")), True
        )
    return summary, len(rows) - len(happened)


def test_the_delay_curve_allows_for_young_decisions():
    summary, to_come = summarised(["a"] * 40_000, lambda _: 0.3, 3 * HOUR, 20 * HOUR)
    report = Delays(summary, REPLAY).report()
    assert report["median_seconds"] == pytest.approx(3 * HOUR * np.log(2), rel=0.05)
    assert report["p90_seconds"] == pytest.approx(3 * HOUR * np.log(10), rel=0.08)
    assert report["expected_rewards"] == pytest.approx(to_come, rel=0.1)
    assert report["pending_decisions"] == 40_000 - report["rewards"]
    lost = {each["seconds"]: each["lost"] for each in report["shorter_windows"]}
    assert lost[6 * HOUR] == pytest.approx(np.exp(-2), abs=0.02)


def test_a_new_arm_is_not_blamed_for_rewards_that_are_pending():
    summary, _ = summarised(["old"] * 34_000 + ["new"] * 6000, lambda _: 0.3, 2 * HOUR, 20 * HOUR)
    old, new = arms.earnings(summary, REPLAY, {})
    assert new["rewarded"] / new["decisions"] < 0.17
    assert [old["reward_rate"], new["reward_rate"]] == pytest.approx([0.3, 0.3], abs=0.03)
    points = history.report(summary, REPLAY)["points"]
    assert sum(point["decisions"] for point in points) == 40_000
    assert (points[0]["shares"], points[-1]["shares"]) == ([1, 0], [0, 1])
    assert (points[0]["provisional"], points[-1]["reward_rate"]) == (False, None)
    recent = [point["reward_rate"] for point in points[-12:] if point["reward_rate"] is not None]
    assert np.mean(recent) == pytest.approx(0.3, abs=0.03)


def test_each_arms_rate_allows_for_its_own_delays():
    rates, delays = {"quick": 0.15, "slow": 0.25}, {"quick": 300, "slow": 30 * HOUR}
    summary, _ = summarised([*rates] * 10_000, rates.get, delays.get, 120 * HOUR)
    found = {each["arm"]: each["reward_rate"] for each in arms.earnings(summary, REPLAY, {})}
    assert found == pytest.approx(rates, abs=0.015)


def test_intervals_cover_the_true_rate():
    truth, covered = {"a": 0.02, "b": 0.1, "c": 0.11}, []
    for seed in range(100):
        summary, _ = summarised([*truth] * 300, truth.get, 0.001, HOUR, seed)
        records = arms.earnings(summary, REPLAY, {})
        covered += [
            each["interval"][0] <= truth[each["arm"]] <= each["interval"][1] for each in records
        ]
    assert 0.93 <= np.mean(covered) < 1


def test_a_summary_stays_small_and_lets_a_late_winner_in():
    names = [f"arm-{n}" for n in range(30_000)] + [
        f"new-{n}" if n % 3 else "winner" for n in range(3000)
    ]
    summary, _ = summarised(names, lambda arm: 0.5 if arm == "winner" else 0.1, 1, 300 * 24 * HOUR)
    winner, *_ = arms.earnings(summary, REPLAY, {})
    assert (winner["arm"], winner["decisions"]) == ("winner", 1000)
    assert winner["reward_rate"] == pytest.approx(0.5, abs=0.05)
    assert summary.timeline.by_arm.sum() == len(names)
    assert len(pack(summary)) < 1_000_000
