"""What kind of thing a column holds, and how one cell of each kind is read."""

import re
import unicodedata
from collections.abc import Sequence
from typing import Literal

from belated.files.tables import numbers
from belated.files.tables.spelling import DecimalMark

Kind = Literal["number", "boolean", "text"]

_MISSING = {"", "?", "na", "n/a", "#n/a", "nan", "null", "\\n", "<na>"}
# Among words, these could be meant.
_NO_VALUE = _MISSING | {"none", "nat", "-", "–", "—", "."}
_BOOLEANS = {"true": True, "false": False, "yes": True, "no": False}
# A leading zero, or more digits than a float holds.
_CODE = re.compile(r"0\d+|\d{16,}")
_SHARE_OF_KIND = 0.9  # The rest are slips, which are reported.


def has_value(text: str) -> bool:
    return text.lower() not in _NO_VALUE


def kind_of(sample: Sequence[str]) -> Kind:
    texts = list(filter(has_value, sample))
    if not texts or any(map(_CODE.fullmatch, texts)):
        return "text"
    enough = min(_SHARE_OF_KIND * len(texts), max(len(texts) - 1, 0.6 * len(texts)))
    if sum(text.lower() in _BOOLEANS for text in texts) >= enough:
        return "boolean"
    numeric = {text for text in set(texts) if numbers.readings(text)}
    return "number" if sum(text in numeric for text in texts) >= enough else "text"


def name(text: str) -> str | None:
    return unicodedata.normalize("NFC", text) or None


def category(text: str) -> str | None:
    return None if text.lower() in _MISSING else name(text)


def boolean(text: str) -> bool | None:
    if has_value(text) and text.lower() not in _BOOLEANS:
        raise ValueError("is not true, false, yes or no")
    return _BOOLEANS.get(text.lower())


def number(mark: DecimalMark | None, text: str) -> float | None:
    if (word := text.lower()) in _NO_VALUE:
        return None
    return float(_BOOLEANS[word]) if word in _BOOLEANS else numbers.read(text, mark)
