"""Numbers with decimal commas, thousands separators, currency signs and percent signs."""

import math
import re
import unicodedata
from collections.abc import Iterable

from belated.files.options import DecimalMark


class AmbiguousNumber(ValueError):
    """A flag would say which number is meant."""


def _pattern(decimal: str, thousands: str) -> re.Pattern[str]:
    grouped = rf"[1-9]\d{{0,2}}(?:[{thousands} '’]\d{{3}})+|[1-9]\d?(?:,\d\d)+,\d{{3}}"
    return re.compile(
        rf"(?=[{decimal}]?\d)({grouped}|\d*)(?:[{decimal}](\d*))?(e[-+]?\d+)?", re.IGNORECASE
    )


_PATTERNS: dict[DecimalMark, re.Pattern[str]] = {
    "point": _pattern(".", ","),
    "comma": _pattern(",", "."),
}
_CURRENCIES = "$€£¥₹ "


def readings(text: str) -> dict[DecimalMark, float]:
    """What the text means with each decimal mark that makes a number of it."""
    text = unicodedata.normalize("NFKC", text).replace("−", "-").strip(_CURRENCIES)
    sign = 1
    if text.startswith("(") and text.endswith(")"):
        sign, text = -1, text[1:-1]
    elif text.startswith("-"):
        sign, text = -1, text[1:]
    elif text.endswith("-"):
        sign, text = -1, text[:-1]
    divisor = 100 if text.endswith("%") else 1
    text = text.removeprefix("+").removesuffix("%").strip(_CURRENCIES)
    found: dict[DecimalMark, float] = {}
    for mark, pattern in _PATTERNS.items():
        if match := pattern.fullmatch(text):
            whole = re.sub(r"\D", "", match[1])
            number = float(f"{whole}.{match[2] or 0}{match[3] or ''}")
            if math.isfinite(number):
                found[mark] = sign * number / divisor
    return found


def read(text: str, mark: DecimalMark | None) -> float:
    if mark == "point" or text.isdigit():
        try:
            if math.isfinite(number := float(text)) and "_" not in text:
                return number
        except ValueError:
            pass
    found = readings(text)
    if mark in found:
        return found[mark]
    if not found:
        raise ValueError("is not a number")
    if mark:
        raise ValueError(f"is not a number with a decimal {mark}. See --decimal")
    if len(set(found.values())) > 1:
        raise AmbiguousNumber(
            f"could be {found['point']:g} or {found['comma']:g}. "
            "Give --decimal point or --decimal comma"
        )
    return found.popitem()[1]


def infer_mark(texts: Iterable[str]) -> DecimalMark | None:
    """The mark of most of the numbers that can be read in only one way."""
    votes = [mark for found in map(readings, texts) if len(found) == 1 for mark in found]
    return max(_PATTERNS, key=votes.count) if votes else None
