"""Commits decisions, and reads one back."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, fields
from itertools import accumulate, count
from operator import attrgetter, itemgetter
from typing import Any

import orjson
from sqlalchemy import Connection, Row, bindparam, select

from belated.domain.decisions import Decision, Ranked
from belated.domain.errors import Damaged, Unavailable
from belated.domain.fields import could_be_id
from belated.domain.validation import echo
from belated.engine.deduplicate import PastDecisions, activates
from belated.store.db import tables
from belated.store.db.prepared import Prepared
from belated.store.db.tables import decisions
from belated.store.log import activations
from belated.store.state import bandits
from belated.store.state.bandits import StoredBandit
from belated.store.state.damage import is_sound_decision, shown

_PLAIN_FIELDS = [f.name for f in fields(Decision) if f.name not in ("bandit", "ranking", "slots")]
_PLAIN_VALUES = attrgetter(*_PLAIN_FIELDS)
COLUMNS = ["bandit_id", "position", "number", "estimate", "explored", "ranking", "slots"]
COLUMNS += _PLAIN_FIELDS
_INSERT = Prepared.insert(decisions, COLUMNS)
_AS_A_ROW = itemgetter("arm", "probability", "estimate")
WHOLE = select(decisions, *tables.bandits.c["name", "deleted"]).join(tables.bandits)
_BY_IDS = WHOLE.where(decisions.c.id.in_(bindparam("ids", expanding=True)))
_RECENT_OF_SUBJECTS = WHOLE.where(
    decisions.c.subject.in_(bindparam("subjects", expanding=True)),
    decisions.c.bandit_id == bindparam("bandit"),
    decisions.c.decided_at > bindparam("since"),
    decisions.c.probability > 0,  # One that was imported with none would make a poor answer.
).order_by(*decisions.c["decided_at", "position"])
_BYTES_OF_A_RANK = 64


class Outdated(Unavailable):
    """The bandit was changed or deleted after it was read for this decision."""

    def __init__(self) -> None:
        super().__init__("bandit: it changed during this request. Retry the same request")


@dataclass(slots=True)
class Proposal:
    """A new decision, before the commit has checked it."""

    bandit: StoredBandit  # as it was when the decision was made
    decision: Decision
    has_new_id: bool = False  # one that the service made, which nobody else can hold

    @property
    def is_sticky(self) -> bool:
        return bool(self.decision.subject and self.bandit.settings.sticky_seconds)

    @property
    def size(self) -> int:
        """Roughly, in bytes."""
        decision = self.decision
        return len(decision.context) + len(decision.arms) + _BYTES_OF_A_RANK * len(decision.ranking)


StoredDecision = Decision | Outdated | Damaged


def append(connection: Connection, proposals: Sequence[Proposal]) -> list[StoredDecision]:
    """Returns what the log has for each: itself, the first with its id, or a sticky one."""
    stored: list[StoredDecision] = [proposal.decision for proposal in proposals]
    if any(proposal.is_sticky or not proposal.has_new_id for proposal in proposals):
        stored = _deduplicate(connection, proposals)
    new: dict[tuple[int, int], list[int]] = defaultdict(list)
    for index, proposal in enumerate(proposals):
        if stored[index] is proposal.decision:
            new[proposal.bandit.id, proposal.bandit.revision].append(index)
    for (bandit_id, revision), indexes in sorted(new.items()):
        if not _insert(connection, bandit_id, revision, [proposals[i].decision for i in indexes]):
            for index in indexes:
                stored[index] = Outdated()

    for proposal, decision in zip(proposals, stored, strict=True):
        if isinstance(decision, Decision) and activates(proposal.decision, decision):
            activations.activate(connection, decision.id, proposal.decision.decided_at)
    return stored


def find(connection: Connection, decision_id: str) -> Decision | Damaged | None:
    if not could_be_id(decision_id):
        return None
    row = connection.execute(_BY_IDS, {"ids": [decision_id]}).first()
    return from_row(row) if row and not row.deleted else None


def _deduplicate(connection: Connection, proposals: Sequence[Proposal]) -> list[StoredDecision]:
    current = bandits.lock(connection, {proposal.bandit.id for proposal in proposals})
    past, unusable = _recent_of_subjects(connection, proposals), dict[str, StoredDecision]()
    given = [proposal.decision.id for proposal in proposals if not proposal.has_new_id]
    for row in connection.execute(_BY_IDS, {"ids": given}):
        # The id of a deleted bandit's decision is free again only once that has been purged.
        if isinstance(found := Outdated() if row.deleted else from_row(row), Decision):
            past.by_id[row.id] = found
        else:
            unusable[row.id] = found

    def deduplicate(proposal: Proposal) -> StoredDecision:
        bandit, new = current.get(proposal.bandit.id), proposal.decision
        if bandit and bandit.revision == proposal.bandit.revision:
            return unusable.get(new.id) or past.deduplicate(new, bandit.settings)
        return Outdated()

    return list(map(deduplicate, proposals))


def _recent_of_subjects(connection: Connection, proposals: Sequence[Proposal]) -> PastDecisions:
    """The decisions that may still stick."""
    sticky: dict[tuple[int, float], list[Decision]] = defaultdict(list)
    for proposal in proposals:
        if proposal.is_sticky:
            seconds = proposal.bandit.settings.sticky_seconds or 0
            sticky[proposal.bandit.id, seconds].append(proposal.decision)
    past = PastDecisions()
    for (bandit_id, seconds), batch in sticky.items():
        since = min(decision.decided_at for decision in batch) - seconds
        wanted = {"bandit": bandit_id, "subjects": [each.subject for each in batch], "since": since}
        for row in connection.execute(_RECENT_OF_SUBJECTS, wanted):
            if isinstance(decision := from_row(row), Decision):
                past.by_subject[row.name, row.subject].append(decision)
    return past


def _insert(connection: Connection, bandit_id: int, revision: int, batch: list[Decision]) -> bool:
    """Returns False, and writes nothing, unless the bandit still has that revision."""
    counts = [0 if decision.deferred else len(decision.shown) for decision in batch]
    before = bandits.advance_if_unchanged(connection, bandit_id, revision, len(batch), sum(counts))
    if before is None:
        return False
    positions, numbers = count(before.head + 1), accumulate(counts, initial=before.shown + 1)
    rows = [
        as_row(decision, bandit_id, position, None if decision.deferred else number)
        for decision, position, number in zip(batch, positions, numbers, strict=False)
    ]
    _INSERT.run_many(connection, rows)
    return True


def as_row(decision: Decision, bandit: int, position: int, number: int | None) -> tuple[Any, ...]:
    """In the order of `COLUMNS`."""
    choice = _to_json(decision.ranking), _to_json(decision.slots) if decision.slots else None
    place = bandit, position, number
    return (*place, decision.estimate, decision.explored, *choice, *_PLAIN_VALUES(decision))


def from_row(row: Row[Any]) -> Decision | Damaged:
    chosen = shown(row.arm, row.estimate, row.slots)
    with suppress(ValueError, TypeError):
        if is_sound_decision(row.decided_at, chosen, row.context, row.arms):
            return Decision(
                **{name: getattr(row, name) for name in _PLAIN_FIELDS},
                bandit=row.name,
                ranking=_from_json(row.ranking),
                slots=_from_json(row.slots) if row.slots else None,
            )
    return Damaged(f"decision_id: the record of '{echo(row.id)}' is damaged. Use a new id")


def _to_json(ranking: list[Ranked]) -> str:
    return orjson.dumps(list(map(_AS_A_ROW, ranking))).decode()


def _from_json(ranking: str) -> list[Ranked]:
    return [
        {"arm": arm, "probability": probability, "estimate": estimate}
        for arm, probability, estimate in orjson.loads(ranking)
    ]
