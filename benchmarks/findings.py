"""How often findings are raised on simulated traffic, healthy or with a fault put in half way."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import typer
from numpy.random import Generator
from rich.box import MARKDOWN
from rich.table import Table
from sqlalchemy import insert

from belated.analysis.findings.checks import of_log
from belated.domain.arrays import Array
from belated.domain.decisions import canonical_json
from belated.domain.settings import Settings
from belated.store.db import migrations, tables
from belated.store.db.database import Database, connect
from belated.store.state import bandits
from belated_sim.cli import common

HOUR, DAY = 3600, 86_400
DAYS = 28
_HALF_WAY = DAYS * DAY / 2
_DECISION = {
    "arms": '["a","b"]',
    "arm": "a",
    "probability": 0.5,
    "ranking": '[["a",0.5,null],["b",0.5,null]]',
    "model_version": 0,
    "control_share": 0,
} | dict.fromkeys(["default_arms", "explored", "control", "deferred"], False)


def _daytime(rng: Generator, count: int) -> Array:
    return rng.integers(DAYS, size=count) * DAY + rng.normal(14 * HOUR, 4 * HOUR, count) % DAY


def _mailings(rng: Generator, count: int) -> Array:
    return rng.integers(DAYS // 7, size=count) * 7 * DAY + rng.uniform(0, 600, count)


def _nightly(times: Array) -> Array:
    return np.ceil(times / DAY) * DAY


def _on_weekdays(times: Array) -> Array:
    days = np.ceil(times / DAY)
    return DAY * np.where(days % 7 > 4, days + 7 - days % 7, days)


def _until_half_way(times: Array) -> Array:
    return np.where(times < _HALF_WAY, times, np.inf)


def _basket(factor: Callable[[float], float], spread: float = 0.8) -> Callable[..., Any]:
    return lambda rng, time: {"basket": factor(time) * rng.lognormal(3, spread)}


def _from_half_way(factor: float) -> Callable[[float], float]:
    return lambda time: factor if time >= _HALF_WAY else 1


def _calendar_and_counters(rng: Generator, time: float) -> dict[str, float]:
    clock = {"minute": time // 60 % 60, "hour": time // HOUR % 24, "day": (time // DAY + 20) % 31}
    counters = {"time": time, "orders_so_far": time**2 // 1e6, "streak": rng.poisson(time / DAY)}
    return clock | counters | {"discount": rng.choice([0, 0, 0, 0.05, 5, 50]).item()}


@dataclass(frozen=True)
class Traffic:
    fault: str | None = None  # the code of the finding that is due
    rate: float = 0.2
    delay: float = 600  # the median
    times: Callable[[Generator, int], Array] = _daytime
    arrivals: Callable[[Array], Array] = lambda times: times
    context: Callable[[Generator, float], Any] = lambda *_: {}


_STOPPED, _SCALE = "rewards_stopped", "feature_scale_changed"
TRAFFIC = {
    "Steady": Traffic(context=_basket(lambda _: 1)),
    "Rare rewards": Traffic(rate=0.005),
    "Rewards take days": Traffic(delay=3 * DAY),
    "A nightly batch": Traffic(arrivals=_nightly),
    "No batch at weekends": Traffic(arrivals=_on_weekdays),
    "A weekly mailing": Traffic(times=_mailings, delay=6 * HOUR),
    "A long-tailed number": Traffic(context=_basket(lambda _: 1, spread=2.5)),
    "A number that grows 100-fold": Traffic(context=_basket(lambda t: 100 ** (t / DAY / DAYS))),
    "The calendar, and counters": Traffic(context=_calendar_and_counters),
    "Rewards stop": Traffic(_STOPPED, arrivals=_until_half_way),
    "Rare rewards stop": Traffic(_STOPPED, rate=0.02, arrivals=_until_half_way),
    "Slow rewards stop": Traffic(_STOPPED, delay=3 * DAY, arrivals=_until_half_way),
    "A nightly batch stops": Traffic(_STOPPED, arrivals=lambda t: _until_half_way(_nightly(t))),
    "Dollars become cents": Traffic(_SCALE, context=_basket(_from_half_way(100))),
    "Milliseconds become seconds": Traffic(_SCALE, context=_basket(_from_half_way(1e-3), 1.5)),
    "Centimetres become millimetres": Traffic(_SCALE, context=_basket(_from_half_way(10), 0.3)),
}


def looks(
    database: Database, traffic: Traffic, decisions: int, count: int, seed: int
) -> Iterator[tuple[float, set[str]]]:
    """Writes the log step by step. Yields the time since half way, and the codes found then."""
    rng, name = np.random.default_rng(seed), f"bandit-{seed}"
    times = np.sort(traffic.times(rng, decisions))
    occurred = times + traffic.delay * rng.lognormal(0, 1, decisions)
    arrivals = np.where(rng.random(decisions) < traffic.rate, traffic.arrivals(occurred), np.inf)
    with database.write() as connection:
        settings = Settings(replay=True, reward_window_seconds=100 * DAY)
        bandit = bandits.create(connection, name, settings, most=10**6)
    moments = np.append(times, arrivals)
    positions = bandit.head + 1 + moments.argsort(kind="stable").argsort()

    def row(event: int, **columns: Any) -> dict[str, Any]:
        return {"bandit_id": bandit.id, "position": positions[event].item(), **columns}

    start = 0.0
    for end in ((np.arange(count) + rng.random(count)) / count * DAYS * DAY).tolist():
        decided, rewarded = (
            np.flatnonzero((each >= start) & (each < end)).tolist() for each in (times, arrivals)
        )
        new_decisions = [
            row(i, **_DECISION, id=f"{name}-{i}", number=i + 1, decided_at=times[i])
            | {"context": canonical_json(traffic.context(rng, times[i].item()))}
            for i in decided
        ]
        new_rewards = [
            row(decisions + i, decision_position=positions[i].item(), slot=0, value=1, total=1)
            | {"occurred_at": occurred[i], "received_at": arrivals[i], "late": False}
            for i in rewarded
        ]
        with database.write() as connection:
            for table, rows in ((tables.decisions, new_decisions), (tables.rewards, new_rewards)):
                if rows:
                    connection.execute(insert(table), rows)
            counts = len(decided) + len(rewarded), len(decided), len(decided), len(rewarded)
            bandits.advance(connection, [bandits.Growth(bandit.id, *counts)])
            bandit = bandits.get(connection, name)
        # Before a first reward, a slow one cannot be told from none.
        codes = {finding["code"] for finding in of_log(database, bandit)} - {"no_rewards"}
        yield end - _HALF_WAY, codes
        start = end


def main(decisions: int = 10_000, runs: int = 5, looks_a_run: int = 100) -> None:
    """Four weeks of traffic, looked at now and then."""
    table = Table("Traffic", "False alarms", "Runs that find it", "After, hours", box=MARKDOWN)
    for name, traffic in TRAFFIC.items():
        with tempfile.TemporaryDirectory() as folder, closing(connect(Path(folder))) as database:
            migrations.upgrade(database)
            seen = [list(looks(database, traffic, decisions, looks_a_run, s)) for s in range(runs)]
        false = [
            bool(codes - {traffic.fault} if since > 0 else codes)
            for run in seen
            for since, codes in run
        ]
        firsts = [min((t for t, codes in run if traffic.fault in codes), default=0) for run in seen]
        hours = [first / HOUR for first in firsts if first > 0]
        found = [f"{len(hours)} of {runs}", f"{np.median(hours):.0f}"] if hours else []
        table.add_row(name, f"{sum(false)} of {len(false)}", *found)
    common.out.print(table)


if __name__ == "__main__":
    typer.run(main)
