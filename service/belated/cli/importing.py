"""Runs an import, and tells the user what became of the rows."""

import gc
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import orjson

from belated.cli import progress
from belated.cli.stores import opened
from belated.config import Config
from belated.domain.errors import BelatedError, Conflict, InvalidInput
from belated.domain.fields import JsonObject
from belated.files.formats import Format
from belated.files.importing.columns import Columns
from belated.files.importing.importer import Importer, Options
from belated.files.importing.sources import open_source
from belated.files.importing.tally import Tally
from belated.files.importing.target import Target
from belated.files.tables.spelling import Spelling
from belated.files.tables.table import Report
from belated.store.db.database import Database
from belated.store.db.sqlite import FILE_NAME

_BAD_ROWS_SHOWN = 20
# Rows make no cycles, and at the usual pace looking for some takes a tenth of the time.
_OBJECTS_BETWEEN_COLLECTIONS = 100_000


@dataclass(frozen=True)
class Order:
    bandit: str
    path: Path
    format: Format | None
    columns: Columns
    spelling: Spelling
    settings: str  # JSON
    options: Options


def run(order: Order, config: Config, bad_rows: Path | None, as_json: bool) -> None:
    changes, options = _changes(order.settings), order.options
    with ExitStack() as stack:
        tally = Tally(stack.enter_context(_reporting(bad_rows)))
        source = open_source(order.path, order.format, order.columns, order.spelling, config, tally)
        database = stack.enter_context(_store(config, options.dry_run))
        target = Target(database, order.bandit, source.header, changes, config)
        is_new, notes = target.id is None, list(source.file.notes)
        if target.has_other_settings and not is_new:
            notes.append(f"{target.name} keeps its settings, which differ from the file's.")
        stack.callback(gc.set_threshold, *gc.get_threshold())
        gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
        update = stack.enter_context(progress.shown(source.file.size))
        try:
            Importer(database, target, config, options, tally).run(
                source, lambda: update(source.file.position, tally.added + tally.known)
            )
        except (BelatedError, OSError, KeyboardInterrupt):
            if tally.added and not options.dry_run:
                _warn(f"Stopped after adding {tally.added:,}. Run it again to add the rest.")
            raise

    notes += [f"{remark}: {count:,}." for remark, count in tally.remarks.items()]
    if as_json:
        counts = {
            key: getattr(tally, key) for key in ("added", "rewards", "known", "bad", "skipped")
        }
        answer = {"bandit": order.bandit, "created": is_new, "dry_run": options.dry_run, **counts}
        print(orjson.dumps(answer | {"notes": notes}, option=orjson.OPT_INDENT_2).decode())
        return
    print(
        f"{'Would add' if options.dry_run else 'Added'} to "
        f"{'the new bandit ' if is_new else ''}{order.bandit}: "
        f"{tally.added:,} decisions and {tally.rewards:,} rewards. "
        f"Already there: {tally.known:,}. Bad rows: {tally.bad:,}.",
        *notes,
        sep="\n",
    )


def _changes(text: str) -> JsonObject:
    try:
        changes = orjson.loads(text)
    except orjson.JSONDecodeError:
        changes = None
    if not isinstance(changes, dict):
        raise InvalidInput("--settings: not a JSON object. Put it in single quotes")
    return changes


@contextmanager
def _store(config: Config, dry_run: bool) -> Iterator[Database]:
    with ExitStack() as stack:
        if dry_run and not (config.database_url or (config.data_dir / FILE_NAME).exists()):
            scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            config = config.model_copy(update={"data_dir": scratch})
        yield stack.enter_context(opened(config, create=True))


@contextmanager
def _reporting(path: Path | None) -> Iterator[Report]:
    """The first bad rows go to the terminal, and all to the file, which is made for the first."""
    if path and path.exists():
        raise Conflict(f"--bad-rows: {path} exists. Name a new file")
    count, file = 0, None
    with ExitStack() as stack:

        def report(line: int, reason: str) -> None:
            nonlocal count, file
            count += 1
            if path:
                file = file or stack.enter_context(path.open("x", encoding="utf-8"))
                print(f"line {line}: {reason}", file=file)
            if count <= _BAD_ROWS_SHOWN:
                _warn(f"line {line}: {reason}")
            elif count == _BAD_ROWS_SHOWN + 1:
                _warn(f"More are in {path}." if path else "There are more: see --bad-rows.")

        yield report


def _warn(text: str) -> None:
    print(text, file=sys.stderr)
