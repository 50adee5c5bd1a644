"""JSON Lines as a table. A nested key is a column too, with a name such as `user.age`."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import reduce
from itertools import islice
from typing import Any

from belated.domain.errors import InvalidInput
from belated.domain.fields import JsonObject
from belated.domain.json import parse_json
from belated.domain.limits import Limits, enforce
from belated.files.options import ReadOptions
from belated.files.tables.table import (
    Column,
    OnBadRow,
    Reader,
    Row,
    Table,
    convert_rows,
    ignore_bad_row,
)
from belated.files.tables.text import TextFile

_LINES_EXAMINED = 20
_BODIES_IN_A_LINE = 4  # A line of an export holds a request, its ranking and its rewards.
_MAX_COLUMN_DEPTH = 32
_START_OF_JSON = re.compile(r'\s*(\[\s*(\{|$)|\{\s*("|$))')
_STRING_OR_NAN = re.compile(r'("(?:[^"\\]|\\.)*+"?)|NaN')
_ABSENT = object()


class JsonLinesTable(Table):
    """Features keep their JSON types. Text is converted only where a type is asked for."""

    _usual_mark = None  # Its numbers say nothing of how its strings are written.

    def __init__(self, file: TextFile, options: ReadOptions, limits: Limits) -> None:
        self._limits = limits
        super().__init__(file, options)
        found = (each for row in self._sample for each, _ in walk(row.cells))
        self.columns = list(dict.fromkeys(found))

    def rows(self, on_bad_row: OnBadRow) -> Iterator[Row]:
        return read_objects(map(_nan_as_null, self.file), self._limits, on_bad_row)

    def cell(self, column: Column) -> Callable[[Any], str]:
        return lambda cells: "" if (value := lookup(cells, column)) is None else str(value)

    def text(self, column: Column) -> Reader[str]:
        def read(row: Row) -> str | None:
            if isinstance(value := lookup(row.cells, column), dict | list | bool):
                raise InvalidInput(f"{column.name}: must be a string or a number")
            return None if value in (None, "") else str(value)

        return read

    def number(self, column: Column, *, letters: bool = False) -> Reader[float]:
        read = super().number(column, letters=letters)
        return lambda row: (
            float(value)
            if isinstance(value := lookup(row.cells, column), int | float)
            else read(row)
        )

    def features(self, columns: Iterable[Column]) -> Callable[[Row], JsonObject]:
        wanted = list(columns)
        return lambda row: {
            each.name: value
            for each in wanted
            if (value := lookup(row.cells, each, _ABSENT)) is not _ABSENT
        }

    def context(self, excluded: Iterable[str]) -> Callable[[Row], JsonObject]:
        paths = [self.column(name).key for name in excluded]

        def read(row: Row) -> JsonObject:
            rest = reduce(_without, paths, row.cells)
            is_wrapped = rest.keys() == {"context"} and isinstance(rest["context"], dict)
            return rest["context"] if is_wrapped else rest

        return read

    def _all_columns(self) -> Iterable[Column]:
        """A key such as a reward may first appear far down."""
        return (each for row in self.rows(ignore_bad_row) for each, _ in walk(row.cells))


def first_objects(file: TextFile) -> list[JsonObject]:
    """Those in its first lines. With none, it is not JSON Lines."""
    top = list(map(_nan_as_null, islice(filter(str.strip, file), _LINES_EXAMINED)))
    if not top:
        raise InvalidInput(f"{file.path} is empty")
    objects = [row.cells for row in read_objects(top, Limits(), ignore_bad_row)]
    if _START_OF_JSON.match(top[0]) and (not objects or top[0].strip() == "["):
        raise InvalidInput(
            f"{file.path} does not have one JSON object on each line. "
            "Make it so with jq -c '.[]' if it is a list, or else jq -c ."
        )
    return objects


def read_objects(lines: Iterable[str], limits: Limits, on_bad_row: OnBadRow) -> Iterator[Row]:
    def parse(row: Row) -> Row:
        enforce(_BODIES_IN_A_LINE * limits.max_body_bytes, len(row.cells), "length", "characters")
        if not isinstance(value := parse_json(row.cells), dict):
            raise InvalidInput("not a JSON object")
        return Row(row.line, value)

    rows = (Row(line, text) for line, text in enumerate(lines, 1) if not text.isspace())
    return convert_rows(rows, parse, on_bad_row)


def _nan_as_null(line: str) -> str:
    """Python writes a missing number as NaN, which is not JSON."""
    return _STRING_OR_NAN.sub(lambda found: found[1] or "null", line) if "NaN" in line else line


def walk(members: JsonObject, above: tuple[str, ...] = ()) -> Iterator[tuple[Column, Any]]:
    """Every value under its column, the objects that hold others included."""
    for key, value in members.items():
        path = (*above, key)
        yield Column(".".join(path), path), value
        if isinstance(value, dict) and len(path) < _MAX_COLUMN_DEPTH:
            yield from walk(value, path)


def lookup(value: Any, column: Column, default: object = None) -> Any:
    for key in column.key:
        if not (isinstance(value, dict) and key in value):
            return default
        value = value[key]
    return value


def _without(members: JsonObject, path: tuple[str, ...]) -> JsonObject:
    """A copy. An object that this leaves empty goes too."""
    rest, key = dict(members), path[0]
    if len(path) == 1:
        rest.pop(key, None)
    elif isinstance(rest.get(key), dict):
        rest[key] = _without(rest[key], path[1:])
        if not rest[key]:
            del rest[key]
    return rest
