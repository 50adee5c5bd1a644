"""Reads a bandit's log in order."""

import heapq
from collections.abc import Generator, Sequence
from operator import itemgetter
from typing import Any

import orjson
from sqlalchemy import Connection, Select, Table, bindparam, func, select

from belated.domain.events import (
    Completed,
    Decided,
    Erased,
    Event,
    Rewarded,
    Synced,
    decided_events,
)
from belated.store.db.tables import (
    ACTIVATES_IT,
    ARM_SETTINGS,
    OF_ITS_DECISION,
    decisions,
    marks,
    rewards,
)
from belated.store.state.bandits import StoredBandit
from belated.store.state.damage import are_numbers, full_arms, is_sound_decision, shown

Entry = tuple[int, Sequence[Event] | None]


def _span(table: Table, *columns: Any) -> Select[Any]:
    position = table.c.position
    return (
        select(position, *columns)
        .where(table.c.bandit_id == bindparam("bandit_id"))
        .where(position > bindparam("after"), position <= bindparam("until"))
        .order_by(position)
        .execution_options(stream_results=True, max_row_buffer=128)
    )


DECIDED = (
    decisions.c.number,
    func.coalesce(decisions.c.activated_at, decisions.c.decided_at),
    *decisions.c["arm", "context", "arms", "estimate", "slots", "imported_at", "settled"],
    ARM_SETTINGS,
    decisions.c.subject,
)
_DECISIONS = _span(decisions, *DECIDED).where(~decisions.c.deferred)
_REWARDS = _span(
    rewards, *rewards.c["slot", "received_at", "occurred_at", "total", "previous_total"], *DECIDED
).join_from(rewards, decisions, OF_ITS_DECISION)
_MARKS = (
    _span(marks, *marks.c["kind", "time", "detail"], *DECIDED)
    .outerjoin_from(marks, decisions, ACTIVATES_IT)
    .where(marks.c.kind.in_(["sync", "activate", "complete", "erase"]))
)


def read(connection: Connection, bandit: StoredBandit, after: int, until: int) -> Generator[Entry]:
    """Streams the rows between two positions, each as its events. A damaged row is None."""
    span = {"bandit_id": bandit.id, "after": after, "until": until}
    with (
        connection.execute(_DECISIONS, span) as decided,
        connection.execute(_REWARDS, span) as rewarded,
        connection.execute(_MARKS, span) as marked,
    ):
        yield from heapq.merge(
            ((row[0], showings(row[1:])) for row in decided),
            ((row[0], _reward(row[1:])) for row in rewarded),
            ((row[0], _mark(row[1:], bandit.settings.replay)) for row in marked),
            key=itemgetter(0),
        )


def erasures(connection: Connection, bandit_id: int, after: int) -> list[Event]:
    query = select(*marks.c["kind", "time", "detail"]).filter_by(bandit_id=bandit_id, kind="erase")
    rows = connection.execute(query.where(marks.c.position > after))
    return [event for row in rows for event in _mark(row, replay=False) or ()]


def showings(decision: Sequence[Any]) -> list[Decided] | None:
    """From the columns `DECIDED`. None if they are damaged."""
    number, time, arm, context, arms, estimate, slots, imported_at, settled, *rest = decision
    settings, subject = rest
    chosen, arms = shown(arm, estimate, slots), full_arms(arms, settings)
    if not (are_numbers(number) and is_sound_decision(time, chosen, context, arms)):
        return None
    imported = imported_at is not None
    return decided_events(number, time, chosen, context, arms, imported, settled, subject)


def _reward(row: Sequence[Any]) -> list[Rewarded] | None:
    slot, time, occurred_at, total, previous_total, *decision = row
    if not are_numbers(time, occurred_at, 0 if total is None else total):
        return None
    # A decision that is damaged is counted at its own position.
    earned_it = (each for each in showings(decision) or () if each.slot == slot)
    return [Rewarded(each, time, total, previous_total is None, occurred_at) for each in earned_it]


def _mark(row: Sequence[Any], replay: bool) -> Sequence[Event] | None:
    kind, time, detail, *decision = row
    if kind == "sync":
        return [Synced(time if are_numbers(time) and not replay else None)]
    if kind == "activate":
        return [] if decision[0] is None else showings(decision)
    try:
        value = orjson.loads(detail)
        if kind == "complete":
            return [Completed(float(value))]
        return [Erased([], value) if isinstance(value, int) else Erased(list(map(int, value)))]
    except (ValueError, TypeError):
        return None
