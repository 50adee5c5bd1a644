"""Slates against the best fixed slate, and nightly rewards against live ones a day late."""

from itertools import permutations
from typing import Annotated, Literal

import numpy as np
import typer

from belated import Bandit
from belated_sim.delays import DelayQueue

Delivery = Literal["a day late", "nightly", "nightly with no mark"]

_DAY = 86_400
_SEGMENTS = 3
_ITEMS = 8
_ATTENTION = np.array([1, 0.6, 0.4, 0.25])  # for each slot
_SYNC_EVERY = 50


def slate_clicks(seed: int, rounds: int) -> dict[str, float]:
    """Expected clicks for a carousel, in the second half of the run. Segments differ in taste."""
    rng, bandit = (
        np.random.default_rng(seed),
        Bandit(seed=seed, replay=True, arms=list(range(_ITEMS))),
    )
    appeal, earned = rng.beta(1, 6, (_SEGMENTS, _ITEMS)), []
    for now in range(rounds):
        segment = int(rng.integers(_SEGMENTS))
        answer = bandit.decide(
            context={"segment": str(segment)}, slots=len(_ATTENTION), timestamp=now
        )
        items = [int(slot["arm"]) for slot in answer["slots"]]
        rates = appeal[segment, items] * _ATTENTION
        earned.append(rates.sum())
        for slot in np.flatnonzero(rng.random(len(items)) < rates):
            bandit.reward(answer["decision_id"], 1, arm=items[slot], timestamp=now)
        if now % _SYNC_EVERY == 0:
            bandit.sync()
    slates = appeal[:, list(permutations(range(_ITEMS), len(_ATTENTION)))] @ _ATTENTION
    return {
        "learned": float(np.mean(earned[rounds // 2 :])),
        "best fixed": float(slates.mean(axis=0).max()),
        "best for each segment": float(slates.max(axis=1).mean()),
    }


def regret_by_delivery(seed: int, delivery: Delivery, days: int, visits_a_day: int) -> float:
    """Purchases follow a visit by three hours on average."""
    rng, bandit = (
        np.random.default_rng(seed),
        Bandit(seed=seed, replay=True, arms=list(range(_ITEMS))),
    )
    rates, regret = rng.beta(2, 16, (_SEGMENTS, _ITEMS)), 0.0
    unsent = DelayQueue[tuple[float, int, float]]()
    for visit in range(days * visits_a_day):
        now = visit * _DAY / visits_a_day
        for sent_at, visitor, bought_at in unsent.pop_due(now):
            bandit.reward(subject=visitor, reward=1, occurred_at=bought_at, timestamp=sent_at)
        if delivery == "nightly" and visit % visits_a_day == 0:
            bandit.complete_through(now)
        if visit % _SYNC_EVERY == 0:
            bandit.sync()

        segment, luck, delay = int(rng.integers(_SEGMENTS)), rng.random(), rng.exponential(_DAY / 8)
        arm = int(
            bandit.decide(context={"segment": str(segment)}, subject=visit, timestamp=now)["arm"]
        )
        regret += rates[segment].max() - rates[segment, arm]
        if luck < rates[segment, arm]:
            bought_at = now + delay
            sent_at = (
                bought_at + _DAY if delivery == "a day late" else (bought_at // _DAY + 1) * _DAY
            )
            unsent.put(sent_at, (sent_at, visit, bought_at))
    return regret


def main(seeds: Annotated[int, typer.Option(min=1)] = 5) -> None:
    """Print the means over some seeds."""
    slates = [slate_clicks(seed, 4000) for seed in range(seeds)]
    for name in slates[0]:
        print(f"Clicks a carousel, {name}: {np.mean([each[name] for each in slates]):.3f}")
    deliveries: list[Delivery] = ["a day late", "nightly", "nightly with no mark"]
    for delivery in deliveries:
        regrets = [regret_by_delivery(seed, delivery, 10, 1000) for seed in range(seeds)]
        print(f"Regret, {delivery}: {np.mean(regrets):.0f} ± {np.std(regrets):.0f}")


if __name__ == "__main__":
    typer.run(main)
