"""Simulated tables of past choices, each with a trap. No flag names the column that holds it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import Generator

from belated.analysis.comparison.report import Comparison
from belated.domain.arrays import Array
from belated.files.evaluation.comparison import compare_arms
from belated.files.evaluation.design import design_of
from belated.files.evaluation.roles import Roles
from belated.files.evaluation.rows import Rows, Values
from benchmarks.verdicts.bandits import DAY

Draw = Callable[[Generator, float], Rows]  # The last arm earns that many times what the others do.


@dataclass(frozen=True)
class Table:
    draw: Draw
    ratio: float
    arms: str = "ab"
    window: float | None = None

    @property
    def truth(self) -> dict[str, float]:
        return dict.fromkeys(self.arms, 1.0) | {self.arms[-1]: self.ratio}

    def comparisons(self, rng: Generator) -> Iterator[Comparison]:
        rows = self.draw(rng, self.ratio)
        named = Roles(time="time" if np.isfinite(rows.time).all() else None)
        yield compare_arms(design_of(rows, named, self.window)).comparison


def _rows(arm: Array, reward: Array, *others: tuple[str, Any, Array], **figures: Array) -> Rows:
    empty = dict.fromkeys(["probability", "time", "reward_time", "position"], arm * np.nan)
    columns = [Values(name, kind, values.astype(float)) for name, kind, values in others]
    arms = list("abcde"[: int(arm.max()) + 1])
    return Rows(arms, arm.astype(int), reward.astype(float), others=columns, **empty | figures)


def _pays(rng: Generator, rate: Array | float, is_last: Array, ratio: float) -> Array:
    return rng.random(len(is_last)) < rate * np.where(is_last, ratio, 1)


def even(rng: Generator, ratio: float, size: int = 6_000, rate: float = 0.1) -> Rows:
    arm, noise = rng.integers(2, size=size), rng.integers(30, size=(2, size))
    others = ("country", "text", noise[0]), ("age", "number", noise[1])
    return _rows(arm, _pays(rng, rate, arm, ratio), *others)


def large(rng: Generator, ratio: float) -> Rows:
    return even(rng, ratio, size=100_000, rate=0.05)


def five_arms(rng: Generator, ratio: float) -> Rows:
    arm = rng.choice(5, 5_000, p=[0.22, 0.21, 0.2, 0.19, 0.18])
    return _rows(arm, _pays(rng, 0.1, arm == 4, ratio))


def _delayed(rng: Generator, arm: Array, time: Array, pays: Array, delay: Array) -> Rows:
    due = time + delay * rng.uniform(0.7, 1.3, len(arm))
    is_known = pays & (due < time.max())
    return _rows(arm, is_known, time=time, reward_time=np.where(is_known, due, np.nan))


def late_start(rng: Generator, ratio: float) -> Rows:
    time = rng.uniform(0, 30 * DAY, 12_000)
    arm = (time > 20 * DAY) & (rng.random(len(time)) < 0.5)
    return _delayed(rng, arm, time, _pays(rng, 0.2, arm, ratio), np.array(5 * DAY))


def slow_arm(rng: Generator, ratio: float) -> Rows:
    time, arm = rng.uniform(0, 8 * DAY, 6_000), rng.integers(2, size=6_000)
    return _delayed(rng, arm, time, _pays(rng, 0.15, arm, ratio), np.where(arm, 3 * DAY, 300))


def split_changed(rng: Generator, ratio: float) -> Rows:
    day = rng.uniform(0, 14, 8_000)
    arm = rng.random(len(day)) < np.where(day < 7, 0.1, 0.9)
    pays = _pays(rng, np.where(day < 7, 0.2, 0.05), arm, ratio)
    return _rows(arm, pays, ("seen", "time", day))


def ramp(rng: Generator, ratio: float) -> Rows:
    day = rng.random(8_000)
    arm = rng.random(len(day)) < 0.05 + 0.9 * day
    return _rows(arm, _pays(rng, 0.3 - 0.25 * day, arm, ratio), ("seen", "time", day))


def targeted(rng: Generator, ratio: float, is_logged: bool = False) -> Rows:
    device = rng.integers(2, size=6_000)
    chance = np.where(device, 0.85, 0.15)
    arm = rng.random(len(device)) < chance
    pays = _pays(rng, np.where(device, 0.05, 0.25), arm, ratio)
    if is_logged:
        return _rows(arm, pays, probability=np.where(arm, chance, 1 - chance))
    return _rows(arm, pays, ("device", "text", device))


def logged(rng: Generator, ratio: float) -> Rows:
    return targeted(rng, ratio, is_logged=True)


def funnel(rng: Generator, ratio: float) -> Rows:
    """The last arm gets twice the clicks, whatever it sells."""
    arm = rng.integers(2, size=8_000)
    clicked = _pays(rng, 0.2, arm, 2)
    return _rows(arm, clicked & _pays(rng, 0.3, arm, ratio / 2), ("clicked", "number", clicked))


def repeat_visitors(rng: Generator, ratio: float) -> Rows:
    arm = rng.integers(2, size=1_500)
    pays, who = _pays(rng, 0.2, arm, ratio), np.arange(len(arm)).repeat(rng.geometric(0.25, 1_500))
    return _rows(arm[who], pays[who], ("browser_key", "text", who))


def both_arms(rng: Generator, ratio: float) -> Rows:
    who = np.arange(2_000).repeat(3)
    arm = np.where(who % 9 < 4, rng.integers(2, size=len(who)), rng.integers(2, size=2_000)[who])
    pays = _pays(rng, 0.4 * rng.beta(1, 2, 2_000)[who], arm, ratio)
    return _rows(arm, pays, ("user_id", "number", who))


def big_customer(rng: Generator, ratio: float) -> Rows:
    """Its orders are in the first arm."""
    arm = rng.integers(2, size=4_000)
    pays, who = _pays(rng, 0.02, arm, ratio), np.arange(len(arm))
    arm, pays, who = (np.append(x, [y] * 35) for x, y in ((arm, 0), (pays, 1), (who, -1)))
    return _rows(arm, pays, ("customer", "text", who))


def revenue(rng: Generator, ratio: float) -> Rows:
    arm = rng.random(20_000) < 0.2
    return _rows(arm, _pays(rng, 0.05, arm, ratio) * rng.lognormal(3, 1.2, len(arm)))


def daily_totals(rng: Generator, ratio: float, money: bool = False) -> Rows:
    day, arm = np.arange(14).repeat(2), np.tile([0, 1], 14)
    shown = rng.poisson(np.where(arm, 500 + 100 * day, 5_000))
    rate = 0.02 * rng.lognormal(0, 0.3, 14)[day] * rng.lognormal(0, 0.05, len(day))
    reward = rng.binomial(shown, rate * np.where(arm, ratio, 1))
    total = rng.gamma(reward, 30) if money else reward
    return _rows(arm, total, ("date", "time", day), ("impressions", "number", shown))


def daily_revenue(rng: Generator, ratio: float) -> Rows:
    return daily_totals(rng, ratio, money=True)


def _pair(draw: Draw, ratio: float, **rest: Any) -> tuple[Table, Table]:
    return Table(draw, 1, **rest), Table(draw, ratio, **rest)


WORLDS = {
    "An even split: 10% and 13%": _pair(even, 1.3),
    "100,000 rows: 5% and 5.5%": _pair(large, 1.1),
    "Five arms: 10%, and the least shown 17%": _pair(five_arms, 1.7, arms="abcde"),
    "An arm began late, and its rewards are pending: 20% and 30%": _pair(
        late_start, 1.5, window=7 * DAY
    ),
    "The same with no `--window`": _pair(late_start, 1.5),
    "15% in 5 minutes and 21% in 3 days, for 8 days": _pair(slow_arm, 1.4),
    "The split went from 90:10 to 10:90 as rates fell: +45%": _pair(split_changed, 1.45),
    "The split moved steadily as rates fell: +25%": _pair(ramp, 1.25),
    "Each device mostly got its own arm: +40%": _pair(targeted, 1.4),
    "The same with `--probability`, and no column for the device": _pair(logged, 1.4),
    "A column of clicks, which the arm changes: 6% and 8.4%": _pair(funnel, 1.4),
    "1,500 visitors with four rows each, on average: 20% and 31%": _pair(repeat_visitors, 1.55),
    "A third of the users are in both arms: +30%": _pair(both_arms, 1.3),
    "One customer has 35 orders in the worse arm: 2% and 9%": _pair(big_customer, 4.5),
    "Log-normal revenue, split 80:20: +70%": _pair(revenue, 1.7),
    "Daily totals of clicks for two weeks: +30%": _pair(daily_totals, 1.3),
    "Daily totals of revenue: +40%": _pair(daily_revenue, 1.4),
}
