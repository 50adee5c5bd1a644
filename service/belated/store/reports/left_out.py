"""Which decisions a report leaves out, because a rebuild left out a period of the log."""

from sqlalchemy import ColumnElement, false, or_

from belated.store.db.tables import decisions
from belated.store.state.bandits import StoredBandit

Reach = list[list[float]]


def reach_of(bandit: StoredBandit, window: float | None = None) -> Reach:
    """The times of decisions that were made in such a period, or could be rewarded in one."""
    window = window or bandit.settings.reward_window_seconds
    return [[start - window, end] for start, end in bandit.left_out]


def in_reach(reach: Reach) -> ColumnElement[bool]:
    time = decisions.c.decided_at
    return or_(false(), *((time >= start) & (time < end) for start, end in reach))
