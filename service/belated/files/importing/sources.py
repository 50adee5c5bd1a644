"""Finds a file's format, and the reader for it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from belated.domain.errors import InvalidInput
from belated.domain.limits import Limits
from belated.files.formats import JSONL_FORMAT_KEY, Format
from belated.files.importing import from_dsjson, from_jsonl, from_table
from belated.files.importing.columns import Columns
from belated.files.importing.entries import Document, Header
from belated.files.importing.tally import Tally
from belated.files.tables.spelling import Spelling
from belated.files.tables.table import Table
from belated.files.tables.text import TextFile

_LINES_EXAMINED = 20
_START_OF_JSON = re.compile(r'\s*(\[\s*(\{|$)|\{\s*("|$))')


@dataclass(frozen=True)
class Source:
    file: TextFile
    documents: Iterator[tuple[int, Document]]  # each with its line
    header: Header | None = None


def open_source(
    path: Path,
    given: Format | None,
    columns: Columns,
    spelling: Spelling,
    limits: Limits,
    tally: Tally,
) -> Source:
    file = TextFile(path, spelling.encoding)
    top = list(islice((text for text in file if text.strip()), _LINES_EXAMINED))
    if not top:
        raise InvalidInput(f"{path} is empty")
    objects = list(from_jsonl.sound_objects(top))
    found = given or _format_of(path, top[0], objects)
    if found == "csv":
        table = Table(path, spelling)
        if not from_table.is_an_export(table, columns):
            return Source(table.file, from_table.read_named(table, columns, tally))
        source = Source(table.file, from_table.read_export(table, tally))
    elif found == "dsjson":
        source = Source(file, from_dsjson.read(file, limits, tally))
    else:
        if JSONL_FORMAT_KEY in top[0] and not any(from_jsonl.sound_objects(top[:1])):
            raise InvalidInput(f"{path}: its first line, which has the settings, is not JSON")
        header = from_jsonl.header_of(objects[0], limits) if objects else None
        if columns.named and not header:
            return Source(file, from_jsonl.read_named(file, columns, spelling, limits, tally))
        if objects and not header and not any("arm" in each for each in objects):
            raise InvalidInput(f"{path} has no key 'arm'. Name its keys with --arm and --reward")
        source = Source(file, from_jsonl.read_own(file, limits, tally), header)
    if columns.named:
        source.file.notes.append(f"{path} names its own fields, so the column flags are not used.")
    return source


def _format_of(path: Path, first_line: str, objects: list[dict[str, Any]]) -> Format:
    if any(map(from_dsjson.looks_like, objects)) or any("RewardValue" in o for o in objects):
        return "dsjson"
    if _START_OF_JSON.match(first_line) and (not objects or first_line.lstrip()[0] == "["):
        raise InvalidInput(
            f"{path} does not have one JSON object on each line. "
            "Make it so with jq -c '.[]' if it is a list, or else jq -c ."
        )
    return "jsonl" if objects else "csv"
