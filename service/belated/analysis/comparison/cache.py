"""Comparing a bandit's arms takes a scan of its log, so one that was slow is kept for a while."""

import threading
import time
from typing import NamedTuple

from cachetools import TTLCache

from belated.analysis.comparison import log
from belated.analysis.comparison.means import design_effect
from belated.analysis.comparison.report import Comparison, compare, nothing_to_compare
from belated.store.db.database import Database
from belated.store.state.bandits import StoredBandit

_MOST_CELLS = 1_500_000  # 250,000 decisions between two arms
_QUICK_SECONDS, _KEPT_SECONDS, _KEPT_GROWTH = 0.3, 120, 0.05


class Compared(NamedTuple):
    comparison: Comparison
    design_effects: dict[str, float]


_kept: TTLCache[tuple[float, ...], tuple[int, Compared]] = TTLCache(100, _KEPT_SECONDS)
_lock = threading.Lock()


def current(database: Database, bandit: StoredBandit, arms: list[str], now: float) -> Compared:
    key = bandit.id, bandit.created_at, bandit.revision, bandit.model_since, bandit.erased_at
    with _lock:
        head, found = _kept.get(key, (0, None))
    # A replay's clock can leap with one row.
    if found and bandit.head <= head * (1 + _KEPT_GROWTH * (not bandit.settings.replay)):
        return found
    began = time.monotonic()
    found = _scan(database, bandit, arms, now)
    if time.monotonic() - began > _QUICK_SECONDS:
        with _lock:
            _kept[key] = bandit.head, found
    return found


def _scan(database: Database, bandit: StoredBandit, arms: list[str], now: float) -> Compared:
    scope = log.Scope(arms, now, bandit.settings.reward_window_seconds, _MOST_CELLS, watched=True)
    with database.read() as connection:
        sample, _, stride, unusable = log.read(connection, bandit, scope)
    if len(sample.arm) or len(arms) < 2:
        comparison = compare(sample)
    else:
        comparison = nothing_to_compare("The log holds no decision that can be compared yet.")
    if unusable:
        comparison["details"].append(
            f"{unusable:,} decisions are not compared: they were imported without each arm's "
            "probability, or are damaged. `belated evaluate FILE` can compare the arms of a file."
        )
    if stride > 1:
        comparison["details"].append(
            f"The log is long, so this reads one decision in {stride:,}. "
            f"`belated evaluate {bandit.name}` reads more."
        )
    if bandit.shown > bandit.decisions:
        comparison["details"].append("Of a slate, only the first slot is compared.")
    return Compared(comparison, {arm: design_effect(sample, i) for i, arm in enumerate(arms)})
