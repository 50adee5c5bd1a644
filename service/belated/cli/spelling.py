"""The flags of every command that reads a table. They make a `Spelling`, in this order."""

from typing import Annotated

import typer

from belated.files.tables.spelling import DateOrder, DecimalMark


def _option(text: str, metavar: str | None = None) -> object:
    return typer.Option(help=text, metavar=metavar, rich_help_panel="If the file is ambiguous")


Encoding = Annotated[str | None, _option("Such as cp1250 or shift-jis.", "NAME")]
Separator = Annotated[str | None, _option("What is between cells, or tab.", "CHARACTER")]
HeaderLine = Annotated[int | None, _option("The line that names the columns.", "LINE")]
Decimal = Annotated[DecimalMark | None, _option("With comma, 1,234 is less than two.")]
Dates = Annotated[DateOrder | None, _option("With day-first, 03/04/2026 is in April.")]
TimeZone = Annotated[str | None, _option("Of times with none: UTC, Europe/Paris, +01:00.", "ZONE")]
