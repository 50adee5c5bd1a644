"""Splits lines into cells, and finds the separator and the header."""

import csv
import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from belated.domain.errors import InvalidInput
from belated.files.tables.text import TextFile

_SEPARATORS = "\t;|,"  # On a tie the first wins: a comma is the likeliest to be part of a cell.
_LINES_EXAMINED = 200
_DECLARATION = re.compile(r'"?sep=(.)', re.IGNORECASE)

csv.field_size_limit(8 * 2**20)


class Row(NamedTuple):
    line: int  # where it starts, counting from 1
    cells: list[str]


def split(lines: Iterable[str], separator: str) -> Iterator[Row]:
    """The rows that are not empty. A quote that is never closed spoils only its own line."""
    rest, line = iter(lines), 1
    again: list[str] = []  # lines that such a quote took, the last first
    taken: list[str] = []

    def feed() -> Iterator[str]:
        while text := again.pop() if again else next(rest, ""):
            taken.append(text)
            yield text

    while True:
        try:
            for cells in csv.reader(
                feed(), delimiter=separator, skipinitialspace=True, strict=True
            ):
                if any(map(str.strip, cells)):
                    yield Row(line, cells)
                line += len(taken)
                taken.clear()
            return
        except csv.Error:
            alone = taken[0].rstrip("\n")[: csv.field_size_limit()]
            yield Row(line, next(csv.reader([alone], delimiter=separator, skipinitialspace=True)))
            line += 1
            again.extend(reversed(taken[1:]))
            taken.clear()


def find_separator(file: TextFile, given: str | None) -> str:
    if given:
        separator = "\t" if given in ("tab", r"\t") else given
        if len(separator) != 1 or separator in '"\r\n':
            raise InvalidInput(f"--separator: give one character, or tab, not {given!r}")
        return separator
    lines = list(itertools.islice(file, _LINES_EXAMINED))
    if lines and (declared := _DECLARATION.match(lines[0])):
        return declared[1]

    def regular_rows(separator: str) -> int:
        widths = Counter(len(row.cells) for row in split(lines, separator))
        return max((count for width, count in widths.items() if width > 1), default=0)

    best = max(_SEPARATORS, key=regular_rows)
    return best if regular_rows(best) else ","


def find_header(file: TextFile, separator: str, given: int | None) -> Row:
    """The first row that is about as full as those below, which a title is not."""
    rows = (row for row in split(file, separator) if row.line >= (given or 1))
    top = list(itertools.islice(rows, _LINES_EXAMINED))
    if top and _DECLARATION.match(top[0].cells[0] + separator):
        del top[0]
    if not top:
        raise InvalidInput(f"{file.path} is empty" + (f" from line {given} on" if given else ""))
    if given:
        return top[0]
    usual = sorted(map(_filled, top))[len(top) * 3 // 4]

    def could_be_header(row: Row) -> bool:
        unnamed_index = not row.cells[0].strip() and _filled(row) > 1
        is_comment = row.cells[0].startswith("#") and len(row.cells) < usual
        return _filled(row) + unnamed_index >= 0.75 * usual and not is_comment

    return next(filter(could_be_header, top), top[0])


def _filled(row: Row) -> int:
    return sum(1 for cell in row.cells if cell.strip())
