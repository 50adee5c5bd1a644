"""Runs an import, and tells the user what became of the rows."""

import gc
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from belated.cli.store import open_store
from belated.cli.terminal import print_json, progress_bar
from belated.config import Config
from belated.domain.errors import BelatedError, Conflict, InvalidInput
from belated.domain.json import parse_json
from belated.files.imports.importer import Importer, ImportOptions
from belated.files.imports.report import ImportReport
from belated.files.imports.sources import Source
from belated.files.imports.target import TargetBandit
from belated.files.tables.table import OnBadRow
from belated.store.db.sqlite import FILE_NAME

_BAD_ROWS_SHOWN = 20
# Rows make no cycles, and at the usual pace looking for some takes a tenth of the time.
_OBJECTS_BETWEEN_COLLECTIONS = 100_000


def run(
    name: str,
    open_source: Callable[[Config, ImportReport], Source],
    settings: str,
    options: ImportOptions,
    config: Config,
    bad_rows: Path | None,
    as_json: bool,
) -> None:
    if not isinstance(changes := parse_json(settings, "--settings"), dict):
        raise InvalidInput("--settings: must be a JSON object")
    with ExitStack() as stack:
        report = ImportReport(stack.enter_context(_bad_row_printer(bad_rows)))
        source = open_source(config, report)
        if options.dry_run and not (config.database_url or (config.data_dir / FILE_NAME).exists()):
            scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            config = config.model_copy(update={"data_dir": scratch})
        database = stack.enter_context(open_store(config, create=True))
        target = TargetBandit(database, name, source.header, changes, config)
        is_new = target.id is None
        stack.callback(gc.set_threshold, *gc.get_threshold())
        gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
        update = stack.enter_context(progress_bar(source.file.size))
        try:
            Importer(database, target, config, options, report).run(
                source, lambda: update(source.file.position, report.added + report.known)
            )
        except (BelatedError, OSError, KeyboardInterrupt):
            if report.added and not options.dry_run:
                _warn(f"Stopped after adding {report.added:,}. Run it again to add the rest.")
            raise

    notes = [f"Warning: {warning}" for warning in source.file.warnings]
    if target.has_other_settings and not is_new:
        notes.append(f"{name} keeps its settings, which differ from the file's.")
    notes += [f"{note}: {count:,}." for note, count in report.notes.items()]
    if as_json:
        counts = {key: count for key, count in vars(report).items() if isinstance(count, int)}
        print_json(
            {
                "bandit": name,
                "created": is_new,
                "dry_run": options.dry_run,
                **counts,
                "notes": notes,
            }
        )
        return
    print(
        f"{'Would add' if options.dry_run else 'Added'} to "
        f"{'the new bandit ' if is_new else ''}{name}: "
        f"{report.added:,} decisions and {report.rewards:,} rewards. "
        f"Already there: {report.known:,}. Bad rows: {report.bad:,}.",
        *notes,
        sep="\n",
    )


@contextmanager
def _bad_row_printer(path: Path | None) -> Iterator[OnBadRow]:
    """The first bad rows go to the terminal, and all to the file, which is made for the first."""
    if path and path.exists():
        raise Conflict(f"--bad-rows: {path} exists. Name a new file")
    count, file = 0, None
    with ExitStack() as stack:

        def on_bad_row(line: int, reason: str) -> None:
            nonlocal count, file
            count += 1
            if path:
                if not file:
                    path.touch(0o600, exist_ok=False)  # The reasons quote users' data.
                    file = stack.enter_context(path.open("w", encoding="utf-8"))
                print(f"line {line}: {reason}", file=file)
            if count <= _BAD_ROWS_SHOWN:
                _warn(f"line {line}: {reason}")
            elif count == _BAD_ROWS_SHOWN + 1:
                _warn(f"More are in {path}." if path else "There are more: see --bad-rows.")

        yield on_bad_row


def _warn(text: str) -> None:
    print(text, file=sys.stderr)
