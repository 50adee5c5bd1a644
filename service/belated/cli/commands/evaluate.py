"""`belated evaluate`."""

import re
from pathlib import Path
from typing import Annotated

import typer

from belated.cli import spelling
from belated.cli.options import (
    DEFAULT_DATA_DIR,
    DatabaseUrl,
    DataDir,
    column,
    configure,
    plain_errors,
)
from belated.files.tables.spelling import Spelling

commands = typer.Typer()

_SECONDS = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86_400}


def _seconds(text: str) -> float:
    if not (found := re.fullmatch(r"(\d*\.?\d+)([smhd]?)", text)) or not float(found[1]):
        raise typer.BadParameter("give a duration such as 30s, 10m, 6h or 2d")
    return float(found[1]) * _SECONDS[found[2]]


@commands.command()
def evaluate(
    name: Annotated[
        str, typer.Argument(metavar="BANDIT|FILE", help="A bandit, or a table of past choices.")
    ],
    policy: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="A policy to try: its name, or JSON with parameters."),
    ] = None,
    settings: Annotated[
        list[str] | None,
        typer.Option(metavar="JSON", help="""Settings to try: '{"min_exploration": 0.1}'."""),
    ] = None,
    arm: Annotated[
        list[str] | None,
        typer.Option(
            metavar="ID|COLUMN",
            help="An arm to try showing to everyone. Of a file, the column of arms shown.",
        ),
    ] = None,
    window: Annotated[
        float | None,
        typer.Option(
            parser=_seconds,
            metavar="DURATION",
            help="Count rewards within this time, such as 10m. By default, the bandit's window.",
        ),
    ] = None,
    limit: Annotated[
        int, typer.Option(min=1, max=10**9, metavar="N", help="Use the latest N decisions.")
    ] = 20_000,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    data_dir: DataDir = DEFAULT_DATA_DIR,
    database_url: DatabaseUrl = None,
    reward: Annotated[str | None, column("What each choice earned.")] = None,
    probability: Annotated[str | None, column("The chance that the arm shown had.")] = None,
    time: Annotated[str | None, column("When it was shown.")] = None,
    reward_time: Annotated[str | None, column("When its reward came.")] = None,
    position: Annotated[str | None, column("Its place in a list. The first is compared.")] = None,
    ignore: Annotated[list[str] | None, column("One that is not context. Repeat it.")] = None,
    encoding: spelling.Encoding = None,
    separator: spelling.Separator = None,
    header_line: spelling.HeaderLine = None,
    decimal: spelling.Decimal = None,
    dates: spelling.Dates = None,
    time_zone: spelling.TimeZone = None,
) -> None:
    """Estimate what another policy, setting or arm would have earned.

    Repeat --policy, --settings and --arm at will. With none, a few usual candidates are tried.

    A file needs --arm COLUMN and --reward COLUMN. Its other columns are the context.
    """
    path, columns = Path(name), (reward, probability, time, reward_time, position, ignore)
    if any(columns) or (path.is_file() and (path.suffix or path.name != name)):
        if not (reward and arm and len(arm) == 1):
            raise typer.BadParameter("a file needs one --arm COLUMN and one --reward COLUMN")
        from belated.cli.evaluating_file import report
        from belated.files.tables.table import Table
        from belated.files.trials.choices import Roles

        roles = Roles(arm[0], reward, probability, time, reward_time, position, ignore or [])
        with plain_errors():
            table = Table(
                path, Spelling(encoding, separator, header_line, decimal, dates, time_zone)
            )
            report(table, roles, policy or [], settings or [], window, limit, as_json)
        return

    from belated.cli import evaluating
    from belated.cli.stores import opened

    with plain_errors():
        with opened(configure(data_dir=data_dir, database_url=database_url), name) as database:
            traffic = evaluating.read_traffic(database, name, window, limit)
        wanted = evaluating.named(traffic.settings, policy or [], settings or [], arm or [])
        evaluating.report(traffic, wanted, as_json)
