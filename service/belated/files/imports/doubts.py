"""What speaks against learning from a table, by the checks that an evaluation makes."""

import random
from contextlib import suppress

from belated.domain.errors import InvalidInput
from belated.files.choices import Choice
from belated.files.evaluation.assumptions import leak_warnings
from belated.files.evaluation.design import design_of
from belated.files.evaluation.roles import Roles
from belated.files.evaluation.rows import RowCollector
from belated.files.options import ChoiceColumns
from belated.files.tables.table import Row, Table

_MIN_ROWS_FOR_A_LEAK, _MAX_ROWS = 100, 2_000
_REMEDY = "These rows stay as they are, so import again into a new bandit."


class Doubts:
    def __init__(self, table: Table, columns: ChoiceColumns) -> None:
        self._columns, self._first = columns, RowCollector(table, columns, [])
        self._sample: list[Choice] = []
        self._rng = random.Random(0)

    def add(self, row: Row, choice: Choice) -> None:
        if len(self._sample) < _MAX_ROWS:
            self._sample.append(choice)
            self._first.add(row, choice)
        elif (place := self._rng.randrange(row.line)) < _MAX_ROWS:  # It may be sorted by outcome.
            self._sample[place] = choice

    def warnings(self) -> list[str]:
        if count := self._count_column():
            return [
                f"The rows look like totals, each of as many showings as {count!r} says. Each is "
                "learned as one showing, which favours the arm shown most. If they are totals, "
                f"divide the reward by {count!r} and drop that column. {_REMEDY}"
            ]
        leaks = leak_warnings(self._sample) if len(self._sample) >= _MIN_ROWS_FOR_A_LEAK else []
        return [f"{leak} {_REMEDY}" for leak in leaks]

    def _count_column(self) -> str | None:
        with suppress(InvalidInput):  # An import may well have one arm, or thousands.
            totals = design_of(self._first.rows(), Roles(self._columns.time), None).totals
            if totals and totals.showings and not (totals.are_means or self._columns.subject):
                return totals.showings.name
        return None
