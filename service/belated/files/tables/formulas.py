"""A spreadsheet runs a cell that looks like a formula. An apostrophe before it keeps it text."""

import unicodedata

_FORMULA_SIGNS = tuple("=+-@＝＋－＠")


def as_text(text: str) -> str:
    return f"'{text}" if _needs_guard(text) else text


def original(cell: str) -> str | None:
    """What `as_text` was given, if it put an apostrophe before this cell."""
    return cell[1:] if cell.startswith("'") and _needs_guard(cell[1:]) else None


def _needs_guard(text: str) -> bool:
    """Also if the reader would tidy it, or would take its own apostrophe for a guard."""
    bare = text.lstrip("'")
    return bare.startswith(_FORMULA_SIGNS) or bare != unicodedata.normalize("NFC", bare.strip())
