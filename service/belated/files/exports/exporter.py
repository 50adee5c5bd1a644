"""Streams a bandit's log into a file, which is whole or absent."""

import gzip
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, cast, get_args

from belated.domain.errors import InvalidInput
from belated.files.exports import to_csv, to_dsjson, to_jsonl
from belated.files.formats import Format
from belated.store.db import backup
from belated.store.db.database import Database
from belated.store.log import exports
from belated.store.state.bandits import StoredBandit

STANDARD_OUTPUT = Path("-")

_WRITERS = {"csv": to_csv, "jsonl": to_jsonl, "dsjson": to_dsjson}
_DAMAGED = "Records that are damaged, and were left out"
_OPEN = "Still inside their window, so more reward may come"


@dataclass
class ExportReport:
    decisions: int = 0
    notes: Counter[str] = field(default_factory=Counter)  # how many rows each is true of


def format_of(path: Path) -> Format:
    suffix = path.name.lower().removesuffix(".gz").rpartition(".")[2]
    if suffix not in get_args(Format):
        raise InvalidInput("end the file's name in .csv, .jsonl or .dsjson, or give --format")
    return cast(Format, suffix)


def export(
    database: Database,
    bandit: StoredBandit,
    path: Path,
    format: Format,
    period: tuple[float | None, float | None],
    progress: Callable[[int, int], None],
) -> ExportReport:
    """`progress` is told the position reached, and how many decisions have been written."""
    writer, report = _WRITERS[format], ExportReport()
    closed_through = time.time() - bandit.settings.reward_window_seconds
    with _create_file(path) as file:
        file.write(writer.header(bandit))
        for page in exports.pages(database, bandit, *period):
            for record in page.records:
                if lines := writer.lines(record, bandit, report.notes):
                    file.write(lines)
                    report.decisions += 1
                    is_young = record.decision.decided_at > closed_through
                    if is_young and not (record.settled or bandit.settings.replay):
                        report.notes[_OPEN] += 1
            if page.damaged:
                report.notes[_DAMAGED] += page.damaged
            progress(page.position, report.decisions)
    return report


@contextmanager
def _create_file(path: Path) -> Iterator[IO[bytes]]:
    if path == STANDARD_OUTPUT:
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
        return
    with backup.new_file(path) as draft, draft.open("wb") as file:
        if path.suffix.lower() == ".gz":
            with gzip.GzipFile(path.name, "wb", compresslevel=6, fileobj=file) as packed:
                yield cast(IO[bytes], packed)
        else:
            yield file
