"""How often the search for segments is right, on simulated logs whose truth is known."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import typer
from numpy.random import Generator
from rich.box import MARKDOWN
from rich.table import Table

import belated
from belated.analysis.segments import search
from belated.analysis.segments.trials import trials_of
from belated.domain.decisions import Ranked, canonical_json
from belated.domain.settings import Settings
from belated.store.reports.samples import SampledDecision
from belated_sim.cli import common
from belated_sim.delays import DelayQueue

COUNTRIES = ["BR", "CA", "DE", "FR", "GB", "IN", "JP", "US"]
_ARMS = "abcd"
_SETTINGS = Settings(replay=True, reward_window_seconds=1e6)
_SYNC_EVERY = 250

Visitor = dict[str, Any]


@dataclass(frozen=True)
class World:
    rates: Callable[[Visitor, float], list[float]]  # of each arm, as a share of the run has passed
    feature: str | None = None  # by which the best arm differs
    best: dict[str, str] | None = None  # at the end, for each of its groups
    slowest: float = 0  # the first arm's mean delay, as a share of the run
    spread: float = 0  # of the logarithm of a reward


WORLDS = {
    "All arms are alike": World(lambda *_: [0.15] * 3),
    "One arm is best for all": World(lambda *_: [0.2, 0.1, 0.1]),
    "The young buy more of every arm": World(lambda v, _: [0.4 if v["age"] < 25 else 0.1] * 3),
    "One arm is best, by more on phones": World(
        lambda v, _: [0.4 if v["device"] == "phone" else 0.15, 0.1, 0.1]
    ),
    "One arm wins on phones, and ties elsewhere": World(
        lambda v, _: [0.4 if v["device"] == "phone" else 0.1, 0.1, 0.1]
    ),
    "The best arm is slow": World(
        lambda v, _: [0.45, 0.15] if v["member"] else [0.2, 0.15], slowest=0.2
    ),
    "Rare, long-tailed revenue": World(lambda *_: [0.02] * 4, spread=1.5),
    "Rates rise with time": World(lambda _, time: [0.05 + 0.3 * time] * 3),
    "Another arm is best under 25": World(
        lambda v, _: [0.3, 0.1, 0.1] if v["age"] < 25 else [0.1, 0.2, 0.1],
        "age",
        {"under 25": "a", "25 and over": "b"},
    ),
    "Another arm is best from 30 to 45": World(
        lambda v, _: [0.3, 0.1] if 30 <= v["age"] < 45 else [0.1, 0.25],
        "age",
        {"under 30": "b", "30 to under 45": "a", "45 and over": "b"},
    ),
    "Four arms for eight countries": World(
        lambda v, _: [0.1 + 0.2 * (COUNTRIES.index(v["country"]) % 4 == arm) for arm in range(4)],
        "country",
        dict(zip(COUNTRIES, 2 * _ARMS, strict=True)),
    ),
    "Members and others swap tastes": World(
        lambda v, time: [0.35, 0.1] if v["member"] == (time < 0.6) else [0.1, 0.35],
        "member",
        {"true": "b", "false": "a"},
    ),
}


def visitor(rng: Generator) -> Visitor:
    return {
        "age": int(rng.integers(18, 70)),
        "country": COUNTRIES[rng.integers(len(COUNTRIES))],
        "device": ["phone", "laptop", "tablet"][rng.integers(3)],
        "basket": round(rng.lognormal(3, 0.8), 2),
        "member": rng.random() < 0.3,
    }


def _skewed(rng: Generator, context: Visitor, arms: str) -> list[Ranked]:
    """Like a policy that has learned something wrong: it favours an arm by age and by device."""
    favourite = arms[((context["age"] < 35) + (context["device"] == "phone")) % len(arms)]
    drawn = favourite if rng.random() < 0.6 else arms[rng.integers(len(arms))]
    return [
        {"arm": arm, "probability": 0.4 / len(arms) + 0.6 * (arm == favourite), "estimate": None}
        for arm in sorted(arms, key=lambda arm: arm != drawn)
    ]


def log(world: World, rounds: int, seed: int, learns: bool) -> Iterator[SampledDecision]:
    """Of the default policy if it `learns`, and else of a skewed one."""
    rng, pending = np.random.default_rng(seed), DelayQueue[tuple[int, float, float]]()
    window = _SETTINGS.reward_window_seconds
    bandit = (
        belated.Bandit(replay=True, reward_window_seconds=window, seed=seed) if learns else None
    )
    for now in range(rounds):
        context = visitor(rng)
        rates = world.rates(context, now / rounds)
        arms = _ARMS[: len(rates)]
        if bandit:
            answer = bandit.decide(context=context, arms=[*arms], decision_id=now, timestamp=now)
        ranking = answer["ranking"] if bandit else _skewed(rng, context, arms)
        arm = ranking[0]["arm"]
        delay = rng.exponential(1 + world.slowest * rounds * (arm == "a"))
        value = rng.lognormal(0, world.spread)
        is_paid = rng.random() < rates[arms.index(arm)] and now + delay < rounds
        if bandit:
            if is_paid:
                pending.put(now + delay, (now, value, now + delay))
            for decision_id, reward, due in pending.pop_due(now):
                bandit.reward(decision_id, reward, timestamp=due)
            if (now + 1) % _SYNC_EVERY == 0:
                bandit.sync()
        ranked = [[each["arm"], each["probability"], each["estimate"]] for each in ranking]
        asked = canonical_json(context), canonical_json([*arms]), canonical_json(ranked)
        paid, after = (value, delay) if is_paid else (None, None)
        yield SampledDecision(now, now, *asked, [arm], False, paid, after)


def segments(world: World, rounds: int, seed: int, learns: bool = False) -> list[search.Segments]:
    return search.find(trials_of(list(log(world, rounds, seed, learns)), _SETTINGS, rounds))


def winners(found: search.Segments) -> dict[str, str]:
    return {group["value"]: group["arm"] for group in found["groups"]}


def main(rounds: int = 6000, runs: int = 100, learns: bool = False, only: str = "") -> None:
    """With --learns, the log is the default policy's, which takes some seconds a run."""
    table = Table("World", "Wrong feature", "Right feature", "Exact groups and arms", box=MARKDOWN)
    for name, world in WORLDS.items():
        if only in name:
            found = [segments(world, rounds, seed, learns) for seed in range(runs)]
            wrong = sum(any(each["feature"] != world.feature for each in run) for run in found)
            right = [each for run in found for each in run if each["feature"] == world.feature]
            exact = sum(winners(each) == world.best for each in right)
            counts = (wrong, len(right), exact) if world.feature else (wrong,)
            table.add_row(name, *(f"{count} of {runs}" for count in counts))
    common.out.print(table)


if __name__ == "__main__":
    typer.run(main)
