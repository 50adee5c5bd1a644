"""A table in a file: its columns, its rows, and a reader for the cells of each column."""

import difflib
import itertools
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property, lru_cache, partial
from pathlib import Path
from typing import NamedTuple, TypeVar

from belated.domain import times
from belated.domain.errors import InvalidInput
from belated.files.tables import cells, formulas, numbers, records
from belated.files.tables.records import Row
from belated.files.tables.spelling import DecimalMark, Spelling
from belated.files.tables.text import TextFile

T = TypeVar("T")
Value = float | bool | str
Reader = Callable[[Row], T | None]  # None if the cell is empty. A bad one raises InvalidInput.
Report = Callable[[int, str], None]  # is told a bad row's line and the reason

_SAMPLE_ROWS = 1_000
_CELLS_REMEMBERED = 256
_COLUMNS_LISTED = 20


class Column(NamedTuple):
    name: str
    place: int


class Table:
    """Streams its rows. Asking for a column's reader raises if the column is ambiguous."""

    def __init__(self, path: Path, spelling: Spelling | None = None) -> None:
        self._spelling = spelling = spelling or Spelling()
        self._zone = times.parse_zone(spelling.time_zone) if spelling.time_zone else None
        self.file = TextFile(path, spelling.encoding)
        self._separator = records.find_separator(self.file, spelling.separator)
        self._header = records.find_header(self.file, self._separator, spelling.header_line)
        self.columns = _named_columns(self._header)
        self._sample = list(itertools.islice(self.rows(lambda *_: None), _SAMPLE_ROWS))

    def find(self, name: str) -> Column | None:
        """The column of that name, or else of that name but for case, spaces and underscores."""
        exact = (each for each in self.columns if each.name == name)
        alike = (each for each in self.columns if _key(each.name) == _key(name))
        return next(itertools.chain(exact, alike), None)

    def column(self, name: str) -> Column:
        if found := self.find(name):
            return found
        names = [each.name for each in self.columns]
        if close := difflib.get_close_matches(name, names, 1):
            hint = f"Did you mean {close[0]!r}?"
        else:
            listed = ", ".join(map(_quoted, names[:_COLUMNS_LISTED]))
            hint = (
                f"Line {self._header.line} names {listed}"
                f"{' and more' if len(names) > _COLUMNS_LISTED else ''}. "
                "If those are not its columns, give --header-line or --separator"
            )
        raise InvalidInput(f"{self.file.path} has no column {name!r}. {hint}")

    def other_columns(self, names: Iterable[str]) -> list[Column]:
        named = set(map(self.column, names))
        return [column for column in self.columns if column not in named]

    def rows(self, report: Report) -> Iterator[Row]:
        """Those below the header that have a cell for each column."""
        header = self._header
        fewest, most = self.columns[-1].place + 1, len(header.cells)
        for row in records.split(self.file, self._separator):
            if row.line <= header.line:
                continue
            if len(row.cells) < fewest or any(map(str.strip, row.cells[most:])):
                report(row.line, f"the header has {most} cells, and this row {len(row.cells)}")
            elif row.cells == header.cells:
                report(row.line, "it repeats the header")
            else:
                yield row

    def read(self, convert: Callable[[Row], T], report: Report) -> Iterator[T]:
        """Each row converted, but for those that `convert` refuses with InvalidInput."""
        for row in self.rows(report):
            try:
                converted = convert(row)
            except InvalidInput as error:
                report(row.line, str(error))
            else:
                yield converted

    def sample(self, column: Column) -> list[str]:
        return [row.cells[column.place].strip() for row in self._sample]

    def kind(self, column: Column) -> cells.Kind:
        return cells.kind_of(self.sample(column))

    def text(self, column: Column) -> Reader[str]:
        """For ids and arms, where `007` and `none` are names."""
        place = column.place
        return lambda row: formulas.original(cell := row.cells[place]) or cells.name(cell.strip())

    def number(self, column: Column) -> Reader[float]:
        """True and yes are 1, false and no are 0."""
        mark = self._decimal_mark(column)
        reader = _reader(column, partial(cells.number, mark))
        if mark is None:
            self._refuse_ambiguity(column, reader, numbers.is_ambiguous)
        return reader

    def time(self, column: Column) -> Reader[float]:
        """In seconds since 1970."""
        order = self._spelling.dates
        if order is None and any(map(times.has_year_last, self.sample(column))):
            # In a sorted log, the first day past the 12th may be far down.
            rows = self.rows(lambda *_: None)
            order = times.infer_date_order(row.cells[column.place].strip() for row in rows)

        def read(text: str) -> float | None:
            return (
                times.parse_time(text, self._zone, order).timestamp()
                if cells.has_value(text)
                else None
            )

        def is_ambiguous(text: str) -> bool:
            try:
                read(text)
            except ValueError as error:
                return isinstance(error, times.AmbiguousTime)
            return False

        reader = _reader(column, read)
        self._refuse_ambiguity(column, reader, is_ambiguous)
        return reader

    def value(self, column: Column) -> Reader[Value]:
        """A number, a boolean or a category: whichever the column's first rows hold."""
        kind = self.kind(column)
        if kind == "number":
            return self.number(column)
        if kind == "boolean":
            return _reader(column, cells.boolean)
        if any(map(cells.has_value, self.sample(column))):
            return _reader(column, cells.category)
        mark = self._decimal_mark(column)

        def guess(text: str) -> Value | None:
            kind = cells.kind_of([text])
            if kind == "number":
                return cells.number(mark, text)
            return cells.boolean(text) if kind == "boolean" else cells.category(text)

        return _reader(column, guess)

    def features(self, columns: Iterable[Column]) -> Callable[[Row], dict[str, Value]]:
        """A row's values under their columns' names, without the missing ones."""
        readers = [(column.name, self.value(column)) for column in columns]
        return lambda row: {
            name: value for name, read in readers if (value := read(row)) is not None
        }

    def _decimal_mark(self, column: Column) -> DecimalMark | None:
        texts = set(self.sample(column))
        if mark := self._spelling.decimal or numbers.evident_mark(texts) or self._usual_mark:
            return mark
        # Where commas are decimal, semicolons separate. Elsewhere 1.234 is what it seems.
        return None if self._separator == ";" or any("," in text for text in texts) else "point"

    @cached_property
    def _usual_mark(self) -> DecimalMark | None:
        numeric = (each for each in self.columns if self.kind(each) == "number")
        return numbers.evident_mark({text for each in numeric for text in self.sample(each)})

    def _refuse_ambiguity(
        self, column: Column, read: Reader[float], is_ambiguous: Callable[[str], bool]
    ) -> None:
        for row, text in zip(self._sample, self.sample(column), strict=True):
            if is_ambiguous(text):
                try:
                    read(row)
                except InvalidInput as error:
                    raise InvalidInput(f"{self.file.path}, line {row.line}: {error}") from None


def required(column: Column, read: Reader[T]) -> Callable[[Row], T]:
    def read_or_refuse(row: Row) -> T:
        if (value := read(row)) is None:
            raise InvalidInput(f"{column.name}: has no value")
        return value

    return read_or_refuse


def _reader(column: Column, parse: Callable[[str], T | None]) -> Reader[T]:
    @lru_cache(_CELLS_REMEMBERED)
    def read(cell: str) -> T | None:
        try:
            return parse(cell.strip())
        except ValueError as error:
            raise InvalidInput(f"{column.name}: {_quoted(cell.strip())} {error}") from None

    place = column.place
    return lambda row: read(row.cells[place])


def _named_columns(header: Row) -> list[Column]:
    """A column with no name is a row number, or comes of a stray separator."""
    places: dict[str, int] = {}
    for place, cell in enumerate(header.cells):
        name = unicodedata.normalize("NFC", " ".join(cell.split()))
        name = "".join(filter(str.isprintable, name))
        if name and not re.fullmatch(r"Unnamed: \d+", name):
            places[f"{name} ({place + 1})" if name in places else name] = place
    if not places:
        raise InvalidInput(f"line {header.line} names no column. Give --header-line")
    return [Column(name, place) for name, place in places.items()]


def _key(name: str) -> str:
    return re.sub(r"[\s_-]", "", unicodedata.normalize("NFKC", name).casefold())


def _quoted(text: str) -> str:
    return repr(text if len(text) <= 40 else text[:39] + "…")
