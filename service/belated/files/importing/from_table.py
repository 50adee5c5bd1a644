"""Reads a table: one whose columns the user names, or one that belated exported."""

from collections.abc import Callable, Iterator
from itertools import groupby, islice
from typing import Any

import orjson

from belated.domain.errors import InvalidInput
from belated.domain.records import UNKNOWN_PROBABILITY
from belated.domain.requests import MOST_SLOTS
from belated.files.formats import CSV_COLUMNS
from belated.files.importing.columns import Columns
from belated.files.importing.entries import Document
from belated.files.importing.tally import Tally
from belated.files.tables.records import Row
from belated.files.tables.table import Column, Reader, Table, required

Numbered = tuple[int, Document]  # with its line


def is_an_export(table: Table, columns: Columns) -> bool:
    """With no flags, most of its columns will do, so that the error names one that is missing."""
    found = sum(table.find(name) is not None for name in CSV_COLUMNS)
    return found == len(CSV_COLUMNS) or (not columns.named and found > 0.75 * len(CSV_COLUMNS))


def read_named(table: Table, columns: Columns, tally: Tally) -> Iterator[Numbered]:
    columns.check()
    if len(set(map(table.column, columns.roles.values()))) < len(columns.roles):
        raise InvalidInput("two flags name the same column")
    kinds: dict[str, Callable[[Column], Reader[Any]]] = {
        **dict.fromkeys(("arm", "id", "subject"), table.text),
        **dict.fromkeys(("reward", "probability", "position"), table.number),
        **dict.fromkeys(("time", "reward_time"), table.time),
    }
    readers = [(role, kinds[role](table.column(name))) for role, name in columns.roles.items()]
    context = table.features(table.other_columns(columns.named))
    features = table.features(map(table.column, columns.arm_feature))

    def convert(row: Row) -> Numbered:
        values = {role: read(row) for role, read in readers}
        return row.line, columns.document(values, context(row), features(row))

    return table.read(convert, tally.refuse)


def read_export(table: Table, tally: Tally) -> Iterator[Numbered]:
    """The rows of a slate follow each other, and have one id."""
    kinds: dict[str, Callable[[Column], Reader[Any]]] = {
        **dict.fromkeys(("decision_id", "subject", "arm"), table.text),
        **dict.fromkeys(("decided_at", "rewarded_at"), table.time),
        **dict.fromkeys(("context", "arm_features"), _json),
    }
    readers = {name: kinds.get(name, table.number)(table.column(name)) for name in CSV_COLUMNS}
    for name in ("decision_id", "decided_at", "arm"):
        readers[name] = required(table.column(name), readers[name])

    def cells(row: Row) -> Numbered:
        return row.line, {name: read(row) for name, read in readers.items()}

    def decision_of(numbered: Numbered) -> str | int:
        line, row = numbered
        return row["decision_id"] if row["slot"] else line

    for _, group in groupby(table.read(cells, tally.refuse), decision_of):
        lines, rows = zip(*islice(group, MOST_SLOTS + 1), strict=True)
        slate = sorted(rows, key=lambda row: row["slot"])
        if any(row["slot"] not in (None, slot) for slot, row in enumerate(slate, 1)):
            tally.refuse(lines[0], "slot: a slate needs each of its rows, one below the other")
        else:
            yield lines[0], _joined(slate)


def _joined(rows: list[Document]) -> Document:
    first = rows[0]
    document = {
        name: first[name]
        for name in ("decision_id", "decided_at", "subject", "arm", "probability", "context")
    }
    if first["slot"]:
        document["slots"] = [
            {"arm": row["arm"], "probability": row["probability"] or UNKNOWN_PROBABILITY}
            for row in rows
        ]
    return document | {
        "arms": [{"id": row["arm"], "features": row["arm_features"]} for row in rows],
        "control": bool(first["control"]),
        "deferred": first["seen"] == 0,
        "settled": bool(first["settled"]),
        "rewards": [
            {"arm": row["arm"], "value": row["reward"], "occurred_at": row["rewarded_at"]}
            for row in rows
            if row["reward"] is not None
        ],
    }


def _json(column: Column) -> Reader[Any]:
    def read(row: Row) -> Any:
        try:
            return orjson.loads(row.cells[column.place].strip() or "null")
        except orjson.JSONDecodeError as error:
            raise InvalidInput(f"{column.name}: is not JSON: {error.msg}") from None

    return read
