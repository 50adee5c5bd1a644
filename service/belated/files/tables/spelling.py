"""What a user can say about a file, where the file does not say it itself."""

from dataclasses import dataclass
from typing import Literal

DecimalMark = Literal["point", "comma"]
DateOrder = Literal["day-first", "month-first"]


@dataclass(frozen=True)
class Spelling:
    """Each field has the flag of its name. None leaves it to the file."""

    encoding: str | None = None
    separator: str | None = None
    header_line: int | None = None
    decimal: DecimalMark | None = None
    dates: DateOrder | None = None
    time_zone: str | None = None
