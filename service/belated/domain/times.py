"""Reads times: strictly for the HTTP API, and in any usual spelling for files and flags.

A ValueError's message is written to follow the name of the field, or the text at fault.
"""

import re
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from typing import Literal
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from dateutil import parser

from belated.domain.errors import InvalidInput

DateOrder = Literal["day-first", "month-first"]

_YEAR_LAST = re.compile(r"(\d\d?)([-/.]) ?(\d\d?)\2 ?(\d{4}|\d\d)(?!\d),?(.*)")
_YEAR_FIRST = re.compile(r"(\d{4})([/.])(\d\d?)\2(\d\d?)(?!\d),?(.*)")
_COUNT = re.compile(r"\d+([.,]\d+)?([eE]\+?\d+)?")
_COMPACT = re.compile(r"((?:19|20)\d\d[01]\d[0-3]\d)(\d{6})?")
_SPREADSHEET_EPOCH = datetime(1899, 12, 30)
_SPREADSHEET_DAYS = (25_569, 73_051)  # 1970 to 2100
_SECONDS = (1e8, 1e11)  # 1973 to 5138
# Hours from UTC. CST, CDT, IST, BST and AST are absent, because each has several meanings.
_ZONE_NAMES = {
    "HST": -10,
    "AKST": -9,
    "AKDT": -8,
    "PST": -8,
    "PDT": -7,
    "MST": -7,
    "MDT": -6,
    "EST": -5,
    "EDT": -4,
    "WET": 0,
    "WEST": 1,
    "CET": 1,
    "CEST": 2,
    "EET": 2,
    "EEST": 3,
    "MSK": 3,
    "HKT": 8,
    "SGT": 8,
    "JST": 9,
    "KST": 9,
    "AEST": 10,
    "AEDT": 11,
    "NZST": 12,
    "NZDT": 13,
}


class AmbiguousTime(ValueError):
    """A flag would say which time is meant."""


def parse_iso(text: str) -> float:
    """Unix seconds, from ISO 8601 with a time zone."""
    try:
        moment = datetime.fromisoformat(text.upper())
    except ValueError:
        raise ValueError("must be Unix seconds, or like 2026-01-31T09:30:00Z") from None
    if moment.tzinfo is None:
        raise ValueError("needs a time zone: end it with Z, or an offset like +01:00")
    return moment.timestamp()


def parse_time(text: str, zone: tzinfo | None, order: DateOrder | None = None) -> datetime:
    """`zone` and `order` apply where the text does not say."""
    try:
        moment = _parse(text.upper(), zone, order)
    except AmbiguousTime:
        raise
    except (ValueError, OverflowError):
        raise ValueError("is not a date or time") from None
    if not (moment.tzinfo or zone):
        raise AmbiguousTime("has no time zone. Give --time-zone, such as UTC or Europe/Paris")
    return moment if moment.tzinfo else moment.replace(tzinfo=zone)


def parse_time_flag(flag: str, text: str, zone: tzinfo | None) -> float:
    """A plain number is Unix seconds however small, since a replay's clock may start at 0."""
    if text.replace(".", "", 1).isdecimal() and not (zone and len(text) == len("20260131")):
        return float(text)
    try:
        return parse_time(text, zone).timestamp()
    except ValueError:
        examples = "2026-01-31, " if zone else "a time with its zone: "
        raise InvalidInput(
            f"{flag}: write it as {examples}2026-01-31T09:30:00+01:00 or Unix seconds"
        ) from None


def parse_zone(name: str) -> tzinfo:
    try:
        if name.startswith(("+", "-")):
            return datetime.fromisoformat(f"2000-01-01T00:00{name}").tzinfo or UTC
        return UTC if name.upper() == "UTC" else ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise InvalidInput(
            f"--time-zone: {name!r} is unknown. Try UTC, Europe/Paris or +01:00"
        ) from None


def has_year_last(text: str) -> bool:
    return bool(_YEAR_LAST.fullmatch(text))


def infer_date_order(texts: Iterable[str]) -> DateOrder | None:
    """That of the first date that can be read in only one way."""
    for match in filter(None, map(_YEAR_LAST.fullmatch, texts)):
        first, second = int(match[1]), int(match[3])
        if first <= 12 < second <= 31:
            return "month-first"
        if second <= 12 < first <= 31 or match[2] == ".":
            return "day-first"
    return None


def _parse(text: str, zone: tzinfo | None, order: DateOrder | None) -> datetime:
    if text[4:5] != "-":  # ISO 8601 is the usual spelling, and needs no pattern.
        if match := _COMPACT.fullmatch(text):
            text = f"{match[1]}T{match[2] or '00'}"
        elif _COUNT.fullmatch(text):
            return _from_number(float(text.replace(",", ".")))
        elif match := _YEAR_LAST.fullmatch(text):
            text = _year_first(match, order)
        elif match := _YEAR_FIRST.fullmatch(text):
            text = f"{match[1]}-{match[3]:0>2}-{match[4]:0>2}{match[5]}"
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        return _parse_free_form(text, zone)


def _from_number(count: float) -> datetime:
    if _SPREADSHEET_DAYS[0] <= count < _SPREADSHEET_DAYS[1]:
        return _SPREADSHEET_EPOCH + timedelta(seconds=round(count * 86_400, 3))
    for per_second in (1, 1e3, 1e6, 1e9):
        if _SECONDS[0] <= count / per_second < _SECONDS[1]:
            return datetime.fromtimestamp(count / per_second, UTC)
    raise ValueError(count)


def _year_first(match: re.Match[str], order: DateOrder | None) -> str:
    first, _, second, year, clock = match.groups()
    if order is None and int(first) != int(second):
        raise AmbiguousTime(
            "could have the day or the month first. Give --dates day-first or --dates month-first"
        )
    month, day = (first, second) if order == "month-first" else (second, first)
    century = "" if len(year) == 4 else "20" if year < "70" else "19"
    return f"{century}{year}-{month:0>2}-{day:0>2}{clock}"


def _parse_free_form(text: str, zone: tzinfo | None) -> datetime:
    def find_zone(name: str | None, seconds: int | None) -> tzinfo | None:
        if seconds is not None:
            return timezone(timedelta(seconds=seconds))
        if name is None:
            return None
        for fold in (0, 1) if zone else ():  # The name tells the two 01:30s of an autumn apart.
            local = parser.parse(text, ignoretz=True).replace(tzinfo=zone, fold=fold)
            if local.tzname() == name:
                return timezone(local.utcoffset() or timedelta())
        if name in _ZONE_NAMES:
            return timezone(timedelta(hours=_ZONE_NAMES[name]))
        raise AmbiguousTime(
            f"has the zone {name}, which is unknown or has several meanings. "
            f"Give the --time-zone that uses {name}, such as America/Chicago for CST"
        )

    # dateutil reads GMT+1 as POSIX does, an hour behind. People mean an hour ahead.
    text = re.sub(r"(?:GMT|UTC)(?=[-+]\d)", "", text)
    # It also fills in what is missing, which two different defaults expose.
    one, other = (
        parser.parse(text, default=default, tzinfos=find_zone)
        for default in (datetime(2000, 1, 1), datetime(2004, 3, 3))
    )
    if one != other:
        raise ValueError(text)
    return one
