"""Any table with a column of labels, as a bandit problem."""

import re
from pathlib import Path

from belated import BelatedError
from belated.files.choices import spelling_checker
from belated.files.evaluation import leakage
from belated.files.options import ReadOptions
from belated.files.tables import cells, numbers, open_table
from belated.files.tables.sample import sample_rows
from belated.files.tables.table import Table, required
from belated_sim.datasets import Notify
from belated_sim.problems import Classification

_MAX_ROWS = 50_000
_ROWS_EXAMINED = 5_000
_MAX_LABELS, _MAX_WHOLE_NUMBERS, _MAX_FRACTIONS = 1_000, 50, 10


def labelled_table(
    path: Path, options: ReadOptions, label: str | None, ignored: list[str], notify: Notify
) -> Classification:
    table = open_table(path, options)
    if label is None:
        raise BelatedError(
            f"Give --label, the column with each row's right answer. {_suggestion(table)}"
        )
    column = table.column(label)
    if not (others := table.other_columns([label, *ignored])):
        raise BelatedError(f"{path} has no other column to predict {column.name!r} from")
    context = table.context([label, *ignored])
    answer = required(column, table.name(column))
    sample = sample_rows(table, lambda row: (context(row), answer(row)), _MAX_ROWS)
    check_spelling = spelling_checker(column, table.file.warnings)
    contexts = [row[0] for row in sample.rows]
    labels = [check_spelling(row[1]) for row in sample.rows]
    if fault := _fault(labels):
        raise BelatedError(f"--label: {column.name!r} {fault}. {_suggestion(table)}")

    drawn = f", drawn from {len(labels) + sample.unused:,}" if sample.unused else ""
    notify(f"Rows: {len(labels):,}{drawn}. Arms: {len(set(labels)):,}. Features: {len(others):,}.")
    for note in sample.notes:
        notify(note)
    leaks = leakage.warnings(contexts[:_ROWS_EXAMINED], labels[:_ROWS_EXAMINED])
    for warning in [*table.file.warnings, *leaks]:
        notify(f"Warning: {warning}")
    name = re.sub(r"\W+", "-", path.name.partition(".")[0]).strip("-") or "table"
    return Classification(name, labels, contexts.__getitem__)


def _fault(labels: list[str]) -> str | None:
    """Why these cannot be arms."""
    different = set(labels)
    if len(different) < 2:
        return "is the same in every row, so there is nothing to choose"
    if cells.infer_type(labels[:_ROWS_EXAMINED]) == "number":
        readings = (numbers.readings(label).values() for label in different)
        are_whole = all(each.is_integer() for values in readings for each in values)
        if len(different) > (_MAX_WHOLE_NUMBERS if are_whole else _MAX_FRACTIONS):
            return (
                f"is a quantity, with {len(different):,} different values, but each label becomes "
                "an arm. Group them in a few named classes first"
            )
    if len(different) > min(_MAX_LABELS, max(len(labels) / 2, _MAX_FRACTIONS)):
        return f"has {len(different):,} different values in {len(labels):,} rows, too many for arms"
    return None


def _suggestion(table: Table) -> str:
    """The columns with the fewest values, the last first, as that is where labels usually are."""
    fit = [each for each in reversed(table.columns) if not _fault(table.sample(each))]
    fit.sort(key=lambda column: len(set(table.sample(column))))
    names = ", ".join(repr(column.name) for column in fit[:5])
    return f"These could serve: {names}" if fit else "No column has just a few values"
