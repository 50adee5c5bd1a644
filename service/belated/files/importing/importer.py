"""Checks a file's rows and adds those that are new, a small transaction at a time."""

import time
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from sqlalchemy import Connection

from belated.domain.errors import InvalidInput, TooLarge
from belated.domain.fields import could_be_id
from belated.domain.limits import Limits
from belated.domain.records import Record
from belated.domain.validation import echo, parse
from belated.files.importing.checking import Checker
from belated.files.importing.entries import Entry
from belated.files.importing.identity import Identities
from belated.files.importing.sources import Source
from belated.files.importing.tally import Tally
from belated.files.importing.target import Target
from belated.store.db.database import Database
from belated.store.log import imports

# Live decisions wait for one batch at most.
_ROWS_A_BATCH, _BYTES_A_BATCH = 1_000, 2**20
_SAME_TIME_SECONDS = 1  # A spreadsheet drops the fractions.

_LATE = "Rewards after the window, which are stored but teach nothing"
_SETTLED = "Taken as final, and left out of the delay curve, for want of reward times"
_RENAMED = "Stored with '{}:' before their id, which another bandit has"
_EXPIRED = "Older than retention_seconds, so removed again once they are learned"
_LIFT_LOST = "Counted towards lift where they came from, and do not here (see --keep-lift)"


@dataclass(frozen=True)
class Options:
    id_prefix: str = ""
    keep_lift: bool = False
    dry_run: bool = False


class _Row(NamedTuple):
    line: int
    record: Record
    has_own_id: bool
    has_time: bool
    loses_lift: bool


class Importer:
    def __init__(
        self, database: Database, target: Target, limits: Limits, options: Options, tally: Tally
    ) -> None:
        if not could_be_id(options.id_prefix):
            raise InvalidInput("--id-prefix: must be printable text")
        if options.keep_lift and not target.is_successor:
            raise InvalidInput(
                "--keep-lift: needs JSON Lines from belated export, and a bandit that is new "
                "or has the same control and seed"
            )
        self._database, self._target, self._limits = database, target, limits
        self._options, self._tally, self._clock = options, tally, time.time()

    def run(self, source: Source, after_a_batch: Callable[[], None]) -> None:
        tally, is_dry = self._tally, self._options.dry_run
        for batch in _batches(self._rows(source)):
            self._take(batch)
            after_a_batch()
        if not (tally.added or tally.known or (source.header and not tally.bad)):
            raise InvalidInput(f"{source.file.path} has no row that can be imported")
        if not is_dry:
            self._target.create_if_new()
            self._target.finish(has_grown=bool(tally.added))

    def _rows(self, source: Source) -> Iterator[_Row]:
        name, limits, options = self._target.name, self._limits, self._options
        checker = Checker(name, self._target.settings, limits, self._clock)
        ids = Identities(name, source.file.path, options.id_prefix, limits.max_id_length)
        with closing(ids):
            for line, document in source.documents:
                try:
                    entry = parse(Entry, document, limits)
                    record = checker.record(entry)
                    record.decision.id = (
                        ids.given(entry.decision_id, line)
                        if entry.decision_id
                        else ids.made(document, entry.decided_at, line)
                    )
                except (InvalidInput, TooLarge) as error:
                    self._tally.refuse(line, str(error))
                else:
                    record.in_lift &= options.keep_lift
                    loses_lift = entry.in_lift and not options.keep_lift
                    given = entry.decision_id is not None, entry.decided_at is not None
                    yield _Row(line, record, *given, loses_lift)

    def _take(self, batch: list[_Row]) -> None:
        # A read first, so that a second run takes no lock.
        with self._database.read() as connection:
            holders = self._claim_ids(connection, batch)
        batch = list(self._with_distinct_ids(batch))
        new = [row.record for row in batch if row.record.decision.id not in holders]
        if new and not self._options.dry_run:
            self._target.create_if_new()
            holders |= self._database.transact(partial(self._append, new))
            self._database.let_others_write()
        for row in batch:
            if holder := holders.get(row.record.decision.id):
                self._count_repeat(row, holder)
            else:
                self._count_new(row)

    def _claim_ids(self, connection: Connection, batch: list[_Row]) -> dict[str, imports.Holder]:
        """Ids are unique across bandits, so one that another has gets this one's name before it."""
        name, longest = self._target.name, self._limits.max_id_length
        ids = [row.record.decision.id for row in batch]
        ids += [f"{name}:{row.record.decision.id}" for row in batch if row.has_own_id]
        holders = imports.holders(connection, ids)
        for decision in (row.record.decision for row in batch if row.has_own_id and holders):
            longer = f"{name}:{decision.id}"
            holder, earlier = holders.get(decision.id), holders.get(longer)
            if holder and holder.bandit == name:
                continue
            if earlier and earlier.bandit == name:
                decision.id = longer
            elif holder and len(longer) <= longest:
                decision.id = longer
                self._tally.remarks[_RENAMED.format(name)] += 1
        return holders

    def _with_distinct_ids(self, batch: list[_Row]) -> Iterator[_Row]:
        """An id that was made or lengthened here can meet one from the file."""
        lines: dict[str, int] = {}
        for row in batch:
            if first := lines.get(decision_id := row.record.decision.id):
                self._tally.refuse(row.line, f"its id would be that of line {first}")
            else:
                lines[decision_id] = row.line
                yield row

    def _append(self, records: list[Record], connection: Connection) -> dict[str, imports.Holder]:
        """Returns those that have taken an id meanwhile."""
        bandit = self._target.locked(connection)
        holders = imports.holders(connection, [record.decision.id for record in records])
        imports.append(connection, bandit, [r for r in records if r.decision.id not in holders])
        return holders

    def _count_repeat(self, row: _Row, holder: imports.Holder) -> None:
        decision = row.record.decision
        is_apart = (
            row.has_time and abs(holder.decided_at - decision.decided_at) > _SAME_TIME_SECONDS
        )
        if holder.bandit_id != self._target.id:
            whose = f"a decision of the bandit {holder.bandit}"
        elif holder.arm != decision.arm or is_apart:
            whose = "a decision with another arm or time"
        else:
            self._tally.known += 1
            return
        self._tally.refuse(row.line, f"'{echo(decision.id)}' is the id of {whose}. See --id-prefix")

    def _count_new(self, row: _Row) -> None:
        tally, record, retention = self._tally, row.record, self._target.settings.retention_seconds
        tally.added += 1
        tally.rewards += len(record.rewards)
        for _, reward in record.rewards:
            if reward.late:
                tally.remarks[_LATE] += 1
        if record.settled:
            tally.remarks[_SETTLED] += 1
        if row.loses_lift:
            tally.remarks[_LIFT_LOST] += 1
        if retention and record.decision.decided_at < self._clock - retention:
            tally.remarks[_EXPIRED] += 1


def _batches(rows: Iterator[_Row]) -> Iterator[list[_Row]]:
    batch, count, size = [], 0, 0
    for row in rows:
        batch.append(row)
        decision = row.record.decision
        count += 1 + len(row.record.rewards)
        size += len(decision.context) + len(decision.arms)
        if count >= _ROWS_A_BATCH or size >= _BYTES_A_BATCH:
            yield batch
            batch, count, size = [], 0, 0
    if batch:
        yield batch
