"""Streams the first slot of each decision with its rewards, for comparing arms."""

from collections.abc import Iterator, Sequence
from typing import Any

from sqlalchemy import Connection, bindparam, func, select

from belated.domain.logged import LoggedReward
from belated.store.db.tables import decisions
from belated.store.reports import logged
from belated.store.reports.left_out import in_reach, reach_of
from belated.store.state.bandits import StoredBandit

_STRETCH, _SAMPLED_STRETCH = 5_000, 250  # positions


def first_position(
    connection: Connection, bandit_id: int, latest: int | None = None, by: float | None = None
) -> int | None:
    """Of the log's decisions, or of so many of the latest that were made by some time."""
    positions = select(decisions.c.position).filter_by(bandit_id=bandit_id)
    if latest and by is not None:
        positions = positions.where((decisions.c.decided_at <= by) | decisions.c.settled)
    if latest is None:
        return connection.scalar(positions.order_by(decisions.c.position).limit(1))
    newest = positions.order_by(decisions.c.position.desc()).limit(latest).subquery()
    return connection.scalar(select(func.min(newest.c.position)))


def most_shown(connection: Connection, bandit_id: int, most: int) -> list[str]:
    arms = select(decisions.c.arm).filter_by(bandit_id=bandit_id).group_by(decisions.c.arm)
    return list(connection.scalars(arms.order_by(func.count().desc(), "arm").limit(most)))


def stream(
    connection: Connection, bandit: StoredBandit, window: float, first: int, stride: int
) -> Iterator[tuple[Sequence[Any], list[LoggedReward]]]:
    """The policy's decisions that were seen, in every `stride`th stretch of the log."""
    query = (
        select(*decisions.c["position", "decided_at", "arm", "ranking", "subject", "settled"])
        .filter_by(bandit_id=bandit.id, control=False)
        .where(decisions.c.number.is_not(None), ~in_reach(reach_of(bandit, window)))
        .where(decisions.c.position.between(bindparam("first"), bindparam("last")))
        .order_by(decisions.c.position)
    )
    length = _STRETCH if stride == 1 else _SAMPLED_STRETCH
    for start in range(first, bandit.head + 1, length * stride):
        last = min(start + length - 1, bandit.head)
        paid = logged.rewards_of(connection, bandit.id, start, last)
        for row in connection.execute(query, {"first": start, "last": last}):
            yield row, paid.get((row[0], 0), [])
