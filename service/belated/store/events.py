"""Reads a bandit's log in order."""

import heapq
from collections.abc import Generator, Sequence
from operator import itemgetter
from typing import Any

from sqlalchemy import Connection, Select, Table, bindparam, select

from belated.domain.events import Decided, Event, Rewarded, Synced
from belated.store.bandits import StoredBandit
from belated.store.rewards import OF_ITS_DECISION
from belated.store.tables import decisions, marks, rewards

Entry = tuple[int, Event | None]


def _span(table: Table, *columns: Any) -> Select[Any]:
    position = table.c.position
    return (
        select(position, *columns)
        .where(table.c.bandit_id == bindparam("bandit_id"))
        .where(position > bindparam("after"), position <= bindparam("head"))
        .order_by(position)
    )


_DECIDED = decisions.c["number", "decided_at", "arm", "context", "arms"]
_DECISIONS = _span(decisions, *_DECIDED)
_REWARDS = _span(rewards, *rewards.c["received_at", "total", "first"], *_DECIDED).join_from(
    rewards, decisions, OF_ITS_DECISION
)
_MARKS = _span(marks, marks.c.kind, marks.c.time)


def read(connection: Connection, bandit: StoredBandit, after: int) -> Generator[Entry]:
    """Streams each position up to `bandit.head`, with its event if a learner needs one."""
    span = {"bandit_id": bandit.id, "after": after, "head": bandit.head}
    with (
        connection.execute(_DECISIONS, span) as decided,
        connection.execute(_REWARDS, span) as rewarded,
        connection.execute(_MARKS, span) as marked,
    ):
        yield from heapq.merge(
            map(_decision, decided),
            map(_reward, rewarded),
            (_mark(row, bandit.settings.replay) for row in marked),
            key=itemgetter(0),
        )


def _decision(row: Sequence[Any]) -> Entry:
    position, *decision = row
    return position, Decided(*decision)


def _reward(row: Sequence[Any]) -> Entry:
    position, time, total, first, *decision = row
    return position, Rewarded(Decided(*decision), time, total, first)


def _mark(row: Sequence[Any], replay: bool) -> Entry:
    position, kind, time = row
    return position, Synced(None if replay else time) if kind == "sync" else None
