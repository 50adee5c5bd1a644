"""Dates and times in their usual spellings, as seconds since 1970."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from dateutil import parser

from belated.domain.errors import InvalidInput
from belated.files.tables.spelling import DateOrder

_YEAR_LAST = re.compile(r"(\d\d?)([-/.]) ?(\d\d?)\2 ?(\d{4}|\d\d)(?!\d),?(.*)")
_YEAR_FIRST = re.compile(r"(\d{4})([-/.])(\d\d?)\2(\d\d?)(?!\d),?(.*)")
_COUNT = re.compile(r"\d+([.,]\d+)?([eE]\+?\d+)?")
_COMPACT = re.compile(r"((?:19|20)\d\d[01]\d[0-3]\d)(\d{6})?")
_SPREADSHEET_EPOCH = datetime(1899, 12, 30)
_SPREADSHEET_DAYS = (25_569, 73_051)  # 1970 to 2100
_SECONDS = (1e8, 1e11)  # 1973 to 5138


class Ambiguous(ValueError):
    """A flag would settle it."""


def zone_named(name: str) -> tzinfo:
    try:
        if name.upper() == "UTC":
            return UTC
        if name.startswith(("+", "-")):
            return datetime.fromisoformat(f"2000-01-01T00:00{name}").tzinfo or UTC
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise InvalidInput(
            f"--time-zone: {name!r} is unknown. Try UTC, Europe/Paris or +01:00"
        ) from None


def has_year_last(text: str) -> bool:
    return bool(_YEAR_LAST.fullmatch(text))


def looks_like_date(text: str) -> bool:
    return bool(_YEAR_FIRST.fullmatch(text) or _YEAR_LAST.fullmatch(text))


def evident_order(texts: Iterable[str]) -> DateOrder | None:
    """That of the first date that can be read in only one way."""
    for match in filter(None, map(_YEAR_LAST.fullmatch, texts)):
        first, second = int(match[1]), int(match[3])
        if first <= 12 < second <= 31:
            return "month-first"
        if second <= 12 < first <= 31 or match[2] == ".":
            return "day-first"
    return None


def read(text: str, order: DateOrder | None, zone: tzinfo | None) -> float:
    try:
        moment = _moment(text, order)
    except Ambiguous:
        raise
    except (ValueError, OverflowError):
        raise ValueError("is not a date or time") from None
    if moment.tzinfo is None:
        if zone is None:
            raise Ambiguous("has no time zone. Give --time-zone, such as UTC or Europe/Paris")
        moment = moment.replace(tzinfo=zone)
    return moment.timestamp()


def _moment(text: str, order: DateOrder | None) -> datetime:
    if text[4:11:3] == "--T":  # the usual spelling, which needs no pattern
        with suppress(ValueError):
            return datetime.fromisoformat(text)
    if match := _COMPACT.fullmatch(text):
        return datetime.fromisoformat(f"{match[1]}T{match[2] or '00'}")
    if _COUNT.fullmatch(text):
        return _counted(float(text.replace(",", ".")))
    if match := _YEAR_LAST.fullmatch(text):
        text = _year_first(match, order)
    elif match := _YEAR_FIRST.fullmatch(text):
        text = f"{match[1]}-{match[3]:0>2}-{match[4]:0>2}{match[5]}"
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        return _in_words(text)


def _counted(count: float) -> datetime:
    if _SPREADSHEET_DAYS[0] <= count < _SPREADSHEET_DAYS[1]:
        return _SPREADSHEET_EPOCH + timedelta(seconds=round(count * 86_400, 3))
    for per_second in (1, 1e3, 1e6, 1e9):
        if _SECONDS[0] <= count / per_second < _SECONDS[1]:
            return datetime.fromtimestamp(count / per_second, UTC)
    raise ValueError(count)


def _year_first(match: re.Match[str], order: DateOrder | None) -> str:
    first, _, second, year, clock = match.groups()
    if order is None and int(first) != int(second):
        raise Ambiguous(
            "could have the day or the month first. Give --dates day-first or --dates month-first"
        )
    month, day = (first, second) if order == "month-first" else (second, first)
    century = "" if len(year) == 4 else "20" if year < "70" else "19"
    return f"{century}{year}-{month:0>2}-{day:0>2}{clock}"


def _in_words(text: str) -> datetime:
    # dateutil reads GMT+1 as POSIX does, an hour behind. People mean an hour ahead.
    text = re.sub(r"(?:GMT|UTC)(?=[-+]\d)", "", text)
    # It also fills in what is missing, which two different defaults expose.
    one, other = (
        parser.parse(text, default=default, tzinfos=_offset)
        for default in (datetime(2000, 1, 1), datetime(2004, 3, 3))
    )
    if one != other:
        raise ValueError(text)
    return one


def _offset(name: str | None, seconds: int | None) -> tzinfo | None:
    """A name such as CST or IST is that of several zones, so it counts as none."""
    return None if seconds is None else timezone(timedelta(seconds=seconds))
