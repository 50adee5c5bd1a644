"""Reads a table whose columns the user names."""

from collections.abc import Iterator

from belated.domain.errors import InvalidInput
from belated.domain.fields import JsonObject
from belated.domain.requests import MOST_SLOTS
from belated.features.values import SLOT
from belated.files.choices import Choice, choice_reader
from belated.files.imports.report import ImportReport
from belated.files.imports.schema import SourceRow
from belated.files.options import ChoiceColumns
from belated.files.tables.json_lines import JsonLinesTable, lookup
from belated.files.tables.table import Row, Table


def read(table: Table, columns: ChoiceColumns, report: ImportReport) -> Iterator[SourceRow]:
    read_choice = choice_reader(table, columns)
    named = {field: table.column(name) for field, name in columns.by_field.items()}
    is_json = isinstance(table, JsonLinesTable)
    yes_no = [each for each in table.columns if not is_json and table.type_of(each) == "boolean"]

    def from_json(row: Row) -> SourceRow:
        # An id is made from the row's values, and 7 would not give the same one as "7".
        given = {f: lookup(row, named[f]) for f in ("arm", "subject", "probability") if f in named}
        integers: JsonObject = {f: value for f, value in given.items() if type(value) is int}
        return SourceRow(row.line, _document(read_choice(row)._replace(**integers), columns))

    def from_text(row: Row) -> SourceRow:
        choice = read_choice(row)
        cells = {each.name: table.cell(row, each).strip() for each in yes_no}
        words = {name: cell for name, cell in cells.items() if cell.lower() in ("yes", "no")}
        if not words:
            return SourceRow(row.line, _document(choice, columns))
        context, features = (_with(words, each) for each in (choice.context, choice.arm_features))
        stored = choice._replace(context=context, arm_features=features)
        return SourceRow(row.line, _document(stored, columns), _document(choice, columns))

    return table.read(from_json if is_json else from_text, report.reject)


def _with(words: dict[str, str], features: JsonObject) -> JsonObject:
    """A request may send a yes as the word or as `true`, so the row teaches both."""
    return features | {key: [words[key], features[key]] for key in words if key in features}


def _document(choice: Choice, columns: ChoiceColumns) -> JsonObject:
    context = choice.context
    if choice.position not in (None, 1):
        if choice.position not in range(1, MOST_SLOTS + 1):
            raise InvalidInput(f"{columns.position}: must be a whole number from 1 to {MOST_SLOTS}")
        context = context | {SLOT: f"{choice.position:.0f}"}  # as a slate's later slots are learned
    is_timed = choice.reward_time is not None
    document = {
        "arm": choice.arm,
        "context": context,
        "decision_id": choice.id,
        "decided_at": choice.time,
        "subject": choice.subject,
        "probability": choice.probability,
        "arms": [{"id": choice.arm, "features": choice.arm_features}]
        if choice.arm_features
        else None,
        "reward": None if is_timed else choice.reward,
        "rewards": [{"value": choice.reward, "occurred_at": choice.reward_time}]
        if is_timed
        else None,
        "settled": False if columns.reward_time else None,
    }
    return {field: value for field, value in document.items() if value is not None}
