"""Reads a table in which each row is a past choice. Import and evaluation both start here."""

import re
import unicodedata
from collections.abc import Callable
from datetime import datetime
from typing import Any, NamedTuple

from belated.domain.errors import InvalidInput
from belated.domain.fields import MAX_REWARD, JsonObject
from belated.domain.validation import shorten
from belated.files.options import ChoiceColumns
from belated.files.tables.table import Column, Reader, Row, Table, required

_ARMS_COMPARED, _SPELLINGS_REPORTED = 10_000, 5


class Choice(NamedTuple):
    """Times are in Unix seconds. None is a column that was not named, or an empty cell."""

    arm: str
    context: JsonObject
    arm_features: JsonObject
    reward: float | None
    probability: float | None
    time: float | None
    reward_time: float | None
    position: float | None
    id: str | None
    subject: str | None

    @property
    def delay(self) -> float:
        """0 if it is not known."""
        return 0 if self.reward_time is None else self.reward_time - (self.time or 0)


def choice_reader(table: Table, columns: ChoiceColumns) -> Callable[[Row], Choice]:
    if columns.arm is None or columns.reward is None:
        raise InvalidInput("name the file's columns with --arm COLUMN and --reward COLUMN")
    for flag, name in (("--reward-time", columns.reward_time), ("--subject", columns.subject)):
        if name and not columns.time:
            raise InvalidInput(f"{flag} needs --time, the column with the time of each choice")
    named = {field: table.column(name) for field, name in columns.by_field.items()}
    if len(set(named.values())) < len(named):
        raise InvalidInput("two flags name the same column")

    def reader(field: str, typed: Callable[[Column], Reader[Any]]) -> Callable[[Row], Any]:
        if (column := named.get(field)) is None:
            return lambda _: None
        is_required = field in ("arm", "id", "time", "position")
        return required(column, typed(column)) if is_required else typed(column)

    arm, id_, subject = (reader(field, table.name) for field in ("arm", "id", "subject"))
    probability, position = reader("probability", table.number), reader("position", table.number)
    time, reward_time = reader("time", table.time), reader("reward_time", table.time)
    reward = table.number(named["reward"], letters=True)
    context = table.context(columns.names)
    arm_features = table.features(map(table.column, columns.arm_feature))
    check_spelling = spelling_checker(named["arm"], table.file.warnings)

    def read(row: Row) -> Choice:
        earned, share, chosen_at = reward(row), probability(row), time(row)
        if earned and abs(earned) > MAX_REWARD:
            raise InvalidInput(f"{columns.reward}: {earned:g} is too large for a reward")
        if share is not None and not 0 < share <= 1:
            raise InvalidInput(f"{columns.probability}: {share:g} is not above 0 and at most 1")
        try:
            if (earned_at := reward_time(row)) and _is_before(earned_at, chosen_at):
                raise InvalidInput(f"{columns.reward_time}: is before {columns.time}")
        except InvalidInput:
            if earned:
                raise
            earned_at = None  # A placeholder. To drop only failures would bias every rate.
        seconds = chosen_at and chosen_at.timestamp()
        return Choice(
            check_spelling(arm(row)),
            context(row),
            arm_features(row) if columns.arm_feature else {},
            earned,
            share,
            seconds,
            max(earned_at.timestamp(), seconds) if earned_at and earned is not None else None,
            position(row),
            id_(row),
            subject(row),
        )

    return read


def spelling_checker(column: Column, warnings: list[str]) -> Callable[[str], str]:
    """Warns of `A` beside `a`, or `1` beside `1.0`. They stay apart: a test may be of capitals."""
    seen: set[str] = set()
    first_spellings: dict[str, str] = {}

    def check(arm: str) -> str:
        if arm not in seen and len(seen) < _ARMS_COMPARED:
            seen.add(arm)
            first = first_spellings.setdefault(_normalise(arm), arm)
            if first != arm and len(seen) - len(first_spellings) <= _SPELLINGS_REPORTED:
                warnings.append(
                    f"{column.name!r} has both {shorten(first)!r} and {shorten(arm)!r}, which are "
                    "taken as different arms. If they are one, spell it one way."
                )
        return arm

    return check


def _normalise(arm: str) -> str:
    text = re.sub(r"[\s_]|\.$", "", unicodedata.normalize("NFKC", arm).casefold())
    is_number = re.fullmatch(r"-?\d{1,15}([.,]\d+)?", text)
    return str(float(text.replace(",", "."))) if is_number else text


def _is_before(reward: datetime, choice: datetime) -> bool:
    """A time that is given to the day, the minute or the second could be anywhere in it."""
    if reward.microsecond:
        return reward.timestamp() < choice.timestamp()
    span = 1 if reward.second else 60 if reward.hour or reward.minute else 86_400
    return reward.timestamp() + span <= choice.timestamp()
