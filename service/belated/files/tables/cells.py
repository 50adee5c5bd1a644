"""What type a column has, and how the text of one cell is read."""

import re
import unicodedata
from collections.abc import Sequence
from typing import Literal

from belated.files.options import DecimalMark
from belated.files.tables import numbers

ColumnType = Literal["number", "boolean", "text"]

MISSING = {"", "?", "na", "n/a", "#n/a", "nan", "null", "(null)", "[null]", "\\n", "<na>"}
# Among words, these could be meant.
_NO_VALUE = MISSING | {"none", "nat", "-", "–", "—", "."}
_BOOLEANS = {"true": True, "false": False, "yes": True, "no": False}
_OUTCOMES = _BOOLEANS | {"t": True, "f": False, "y": True, "n": False}
# A leading zero, or more digits than a float holds.
_CODE = re.compile(r"0\d+|\d{16,}")
_SHARE_OF_TYPE = 0.9  # The rest are typing errors, which are reported.
_FORMULA_SIGNS = tuple("=+-@＝＋－＠")


def has_value(text: str) -> bool:
    return text.lower() not in _NO_VALUE


def infer_type(sample: Sequence[str]) -> ColumnType:
    texts = list(filter(has_value, sample))
    if not texts or any(map(_CODE.fullmatch, texts)):
        return "text"
    enough = min(_SHARE_OF_TYPE * len(texts), max(len(texts) - 1, 0.6 * len(texts)))
    if sum(text.lower() in _BOOLEANS for text in texts) >= enough:
        return "boolean"
    numeric = {text for text in set(texts) if numbers.readings(text)}
    return "number" if sum(text in numeric for text in texts) >= enough else "text"


def category(text: str) -> str | None:
    return None if text.lower() in MISSING else unicodedata.normalize("NFC", text)


def boolean(text: str) -> bool | None:
    if has_value(text) and text.lower() not in _BOOLEANS:
        raise ValueError("is not true, false, yes or no")
    return _BOOLEANS.get(text.lower())


def number(mark: DecimalMark | None, text: str, *, letters: bool = False) -> float | None:
    """True and yes are 1, and false and no are 0. With `letters`, so are their initials."""
    if (word := text.lower()) in _NO_VALUE:
        return None
    truth = (_OUTCOMES if letters else _BOOLEANS).get(word)
    return numbers.read(text, mark) if truth is None else float(truth)


def escape(text: str) -> str:
    """A spreadsheet runs a cell that looks like a formula. An apostrophe keeps it text."""
    return f"'{text}" if _needs_escape(text) else text


def unescape(cell: str) -> str | None:
    if cell.startswith("'") and _needs_escape(cell[1:]):
        return cell[1:]
    return unicodedata.normalize("NFC", cell.strip()) or None


def _needs_escape(text: str) -> bool:
    """Also if the reader would tidy it, or would take its own apostrophe for an escape."""
    bare = text.lstrip("'")
    return bare.startswith(_FORMULA_SIGNS) or bare != unicodedata.normalize("NFC", bare.strip())
