"""What the subcommands share."""

import math
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress
from typer import Option

out = Console(markup=False, emoji=False, highlight=False)
err = Console(markup=False, emoji=False, highlight=False, stderr=True)


def _refuse_nan(value: float | None) -> float | None:
    if value is not None and math.isnan(value):
        raise typer.BadParameter("must be a number")
    return value


def number(low: float, high: float, help: str) -> typer.models.OptionInfo:
    return Option(min=low, max=high, callback=_refuse_nan, help=help)


DataDir = Annotated[
    Path | None,
    Option(
        envvar="BELATED_SIM_DATA_DIR",
        exists=True,
        file_okay=False,
        help="A folder with the data sets' files. By default, they are downloaded.",
    ),
]
Offline = Annotated[bool, Option("--offline", help="Download nothing.")]
Output = Annotated[Path, Option(help="The folder for plots and CSV files.")]
RESULTS = Path("results")


def notify(message: str) -> None:
    err.print(message, soft_wrap=True)


def show_progress(steps: Iterable[object], total: int, label: str) -> None:
    with Progress(*Progress.get_default_columns(), MofNCompleteColumn(), console=err) as progress:
        for _ in progress.track(steps, total, description=label):
            pass
