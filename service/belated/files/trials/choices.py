"""Reads a table in which each row is a past choice and what it earned."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from belated.domain.errors import InvalidInput
from belated.domain.fields import LARGEST_REWARD
from belated.files.tables.records import Row
from belated.files.tables.table import Column, Reader, Table, Value, required
from belated.files.trials.reading import Taken, take


@dataclass(frozen=True)
class Roles:
    """The names of the columns that are not context."""

    arm: str
    reward: str
    probability: str | None = None
    time: str | None = None
    reward_time: str | None = None
    position: str | None = None
    ignored: Sequence[str] = ()

    @property
    def named(self) -> list[str]:
        roles = self.arm, self.reward, self.probability, self.time, self.reward_time, self.position
        return [name for name in roles if name is not None]


class Choice(NamedTuple):
    context: dict[str, Value]
    arm: str
    reward: float
    probability: float | None
    time: float | None
    delay: float
    position: float | None


def read_choices(table: Table, roles: Roles, limit: int) -> Taken[Choice]:
    if roles.reward_time and not roles.time:
        raise InvalidInput("--reward-time needs --time, the column with the time of each choice")
    if len(set(map(table.column, roles.named))) < len(roles.named):
        raise InvalidInput("two flags name the same column")

    def if_named(name: str | None, reader: Callable[[Column], Reader[float]]) -> Reader[float]:
        if name is None:
            return lambda _: None
        return required(table.column(name), reader(table.column(name)))

    arm = required(table.column(roles.arm), table.text(table.column(roles.arm)))
    reward = table.number(table.column(roles.reward))
    probability = if_named(roles.probability, table.number)
    position = if_named(roles.position, table.number)
    time, reward_time = if_named(roles.time, table.time), if_named(roles.reward_time, table.time)
    context = table.features(table.other_columns([*roles.named, *roles.ignored]))

    def convert(row: Row) -> Choice:
        earned, chance, chosen_at = reward(row) or 0.0, probability(row), time(row)
        if abs(earned) > LARGEST_REWARD:
            raise InvalidInput(f"{roles.reward}: {earned:g} is too large for a reward")
        if chance is not None and not 0 < chance <= 1:
            raise InvalidInput(f"{roles.probability}: {chance:g} is not above 0 and at most 1")
        earned_at = reward_time(row) if earned else None
        delay = 0 if earned_at is None or chosen_at is None else earned_at - chosen_at
        if delay < 0:
            raise InvalidInput(f"{roles.reward_time}: is before {roles.time}")
        return Choice(context(row), arm(row), earned, chance, chosen_at, delay, position(row))

    return take(table, convert, limit, lambda choice: choice.time or 0)
