"""Reads JSON Lines: belated's own, or objects whose keys the user names."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain
from typing import Any

import orjson

from belated.domain import times
from belated.domain.errors import InvalidInput
from belated.domain.limits import Limits
from belated.domain.validation import echo, parse
from belated.files.formats import JSONL_FORMAT, JSONL_FORMAT_KEY
from belated.files.importing.columns import Columns
from belated.files.importing.entries import Document, Header
from belated.files.importing.tally import Tally
from belated.files.tables.spelling import DateOrder, Spelling

_BODIES_IN_A_LINE = 4  # A line holds a request, its ranking and its rewards.


def objects(lines: Iterable[str], limits: Limits, tally: Tally) -> Iterator[tuple[int, Any]]:
    """Each line's JSON, with the line's number."""
    longest = _BODIES_IN_A_LINE * limits.max_body_bytes
    for line, text in enumerate(lines, 1):
        if len(text) > longest:
            tally.refuse(line, f"over the limit of {longest:,} characters in a line")
        elif not text.isspace():
            try:
                yield line, orjson.loads(text)
            except orjson.JSONDecodeError as error:
                tally.refuse(line, f"not JSON: {error.msg}, at character {error.pos + 1}")


def header_of(value: Any, limits: Limits) -> Header | None:
    if not (isinstance(value, dict) and JSONL_FORMAT_KEY in value):
        return None
    if (found := value[JSONL_FORMAT_KEY]) != JSONL_FORMAT:
        raise InvalidInput(
            f"the file has format {echo(repr(found))}, and this version reads only {JSONL_FORMAT}"
        )
    try:
        return parse(Header, value, limits)
    except InvalidInput as error:
        raise InvalidInput(f"the file's header: {error}") from None


def read_own(lines: Iterable[str], limits: Limits, tally: Tally) -> Iterator[tuple[int, Document]]:
    for line, value in objects(lines, limits, tally):
        if not isinstance(value, dict):
            tally.refuse(line, "not a JSON object")
        elif not header_of(value, limits):  # Exports may have been put end to end.
            yield line, value


def read_named(
    lines: Iterable[str], columns: Columns, spelling: Spelling, limits: Limits, tally: Tally
) -> Iterator[tuple[int, Document]]:
    columns.check()
    zone = times.parse_zone(spelling.time_zone) if spelling.time_zone else None
    roles, named = columns.roles, set(columns.named)
    _check_keys(lines, named)
    order = spelling.dates or _date_order(lines, columns.time)

    def convert(row: Document) -> Document:
        values = {role: row.get(key) for role, key in roles.items()}
        for role in ("time", "reward_time"):
            if (text := values.get(role)) is not None:
                try:
                    values[role] = times.parse_time(str(text), zone, order).timestamp()
                except ValueError as error:
                    raise InvalidInput(f"{roles[role]}: '{echo(text)}' {error}") from None
        if isinstance(values["reward"], int):  # or a boolean
            values["reward"] = float(values["reward"])
        context = {key: value for key, value in row.items() if key not in named}
        if context.keys() == {"context"} and isinstance(context["context"], dict):
            context = context["context"]
        features = {key: row[key] for key in columns.arm_feature if key in row}
        return columns.document(values, context, features)

    for line, row in read_own(lines, limits, tally):
        try:
            yield line, convert(row)
        except InvalidInput as error:
            tally.refuse(line, str(error))


def sound_objects(lines: Iterable[str]) -> Iterator[Document]:
    for text in lines:
        with suppress(orjson.JSONDecodeError):
            if text.lstrip().startswith("{"):
                yield orjson.loads(text)


def _check_keys(lines: Iterable[str], keys: set[str]) -> None:
    """A mistyped --reward would otherwise make a failure of every row."""
    for row in sound_objects(lines):
        if not (keys := keys - row.keys()):
            return
    raise InvalidInput(f"no line has the key '{echo(min(keys))}'")


def _date_order(lines: Iterable[str], key: str | None) -> DateOrder | None:
    texts = (str(row[key]) for row in sound_objects(lines) if key and row.get(key))
    first = next(texts, "") if key else ""
    return times.infer_date_order(chain([first], texts)) if times.has_year_last(first) else None
