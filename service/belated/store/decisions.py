"""Decisions in the log."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import fields
from typing import Any

import orjson
from sqlalchemy import Connection, Row, bindparam, insert, select

from belated.domain.decisions import Decision
from belated.domain.errors import NotFound
from belated.store import bandits, tables
from belated.store.tables import decisions

_PLAIN_FIELDS = [f.name for f in fields(Decision) if f.name not in ("bandit", "ranking")]
_INSERT = insert(decisions)
_BY_IDS = (
    select(decisions, tables.bandits.c.name)
    .join(tables.bandits)
    .where(decisions.c.id.in_(bindparam("ids", expanding=True)))
)


def append(
    connection: Connection, proposed: Sequence[tuple[int, Decision]]
) -> list[Decision | NotFound]:
    """Logs (bandit id, decision) pairs. Returns, for each, the decision that holds its id."""
    rows = connection.execute(_BY_IDS, {"ids": [decision.id for _, decision in proposed]})
    holders: dict[str, Decision | NotFound] = {row.id: _decision(row) for row in rows}
    new: dict[int, list[Decision]] = defaultdict(list)
    for bandit_id, decision in proposed:
        if decision.id not in holders:
            holders[decision.id] = decision
            new[bandit_id].append(decision)

    for bandit_id, batch in new.items():
        try:
            head, count = bandits.advance(connection, bandit_id, len(batch), decided=len(batch))
        except NotFound as deleted:
            holders |= {decision.id: deleted for decision in batch}
        else:
            numbered = enumerate(batch, 1)
            connection.execute(
                _INSERT,
                [_row(bandit_id, head + i, count + i, decision) for i, decision in numbered],
            )
    return [holders[decision.id] for _, decision in proposed]


def find(connection: Connection, decision_id: str) -> Decision | None:
    row = connection.execute(_BY_IDS, {"ids": [decision_id]}).first()
    return _decision(row) if row else None


def _row(bandit_id: int, position: int, number: int, decision: Decision) -> dict[str, Any]:
    ranking = [(r["arm"], r["probability"], r["estimate"]) for r in decision.ranking]
    return {name: getattr(decision, name) for name in _PLAIN_FIELDS} | {
        "bandit_id": bandit_id,
        "position": position,
        "number": number,
        "ranking": orjson.dumps(ranking).decode(),
    }


def _decision(row: Row[Any]) -> Decision:
    return Decision(
        **{name: getattr(row, name) for name in _PLAIN_FIELDS},
        bandit=row.name,
        ranking=[
            {"arm": arm, "probability": probability, "estimate": estimate}
            for arm, probability, estimate in orjson.loads(row.ranking)
        ],
    )
