"""`belated import` and `belated export`."""

from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

import typer

from belated.cli import spelling
from belated.cli.options import (
    DEFAULT_DATA_DIR,
    Bandit,
    DatabaseUrl,
    DataDir,
    column,
    configure,
    plain_errors,
)
from belated.domain.errors import InvalidInput
from belated.files.formats import Format
from belated.files.tables.spelling import Spelling

commands = typer.Typer()


@commands.command("import")
def import_(
    name: Bandit,
    file: Annotated[Path, typer.Argument(help="CSV, JSON Lines or dsjson. It may be gzipped.")],
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Check and count the rows, and change nothing.")
    ] = False,
    settings: Annotated[
        str, typer.Option(metavar="JSON", help="""For a new bandit: '{"missing_reward": null}'.""")
    ] = "{}",
    id_prefix: Annotated[
        str, typer.Option(metavar="TEXT", help="Put this before each decision's id.")
    ] = "",
    keep_lift: Annotated[
        bool, typer.Option("--keep-lift", help="When moving a bandit, carry its lift over.")
    ] = False,
    bad_rows: Annotated[
        Path | None, typer.Option(metavar="FILE", help="List every bad row in this new file.")
    ] = None,
    format: Annotated[Format | None, typer.Option(help="By default, found in the file.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    data_dir: DataDir = DEFAULT_DATA_DIR,
    database_url: DatabaseUrl = None,
    arm: Annotated[str | None, column("What was shown.")] = None,
    reward: Annotated[str | None, column("What it earned.")] = None,
    probability: Annotated[str | None, column("The chance that the arm shown had.")] = None,
    time: Annotated[str | None, column("When it was shown.")] = None,
    reward_time: Annotated[str | None, column("When its reward came.")] = None,
    position: Annotated[str | None, column("Its place in a list, from 1.")] = None,
    id: Annotated[str | None, column("The decision's id.")] = None,
    subject: Annotated[str | None, column("Who it was for.")] = None,
    arm_feature: Annotated[list[str] | None, column("A feature of the arm. Repeat it.")] = None,
    ignore: Annotated[list[str] | None, column("One that is not context. Repeat it.")] = None,
    encoding: spelling.Encoding = None,
    separator: spelling.Separator = None,
    header_line: spelling.HeaderLine = None,
    decimal: spelling.Decimal = None,
    dates: spelling.Dates = None,
    time_zone: spelling.TimeZone = None,
) -> None:
    """Add past decisions and their rewards to a bandit. A second run adds nothing.

    A table needs --arm COLUMN and --reward COLUMN. Its other columns are the context.

    dsjson and belated's own exports need no flag.
    """
    from belated.cli import importing
    from belated.files.importing.columns import Columns
    from belated.files.importing.importer import Options

    roles = arm, reward, probability, time, reward_time, position, id, subject
    order = importing.Order(
        name,
        file,
        format,
        Columns(*roles, arm_feature or (), ignore or ()),
        Spelling(encoding, separator, header_line, decimal, dates, time_zone),
        settings,
        Options(id_prefix, keep_lift, dry_run),
    )
    with plain_errors():
        config = configure(data_dir=data_dir, database_url=database_url)
        importing.run(order, config, bad_rows, as_json)


@commands.command()
def export(
    name: Bandit,
    file: Annotated[
        Path, typer.Argument(help="A new .csv, .jsonl or .dsjson file, perhaps with .gz; or -.")
    ],
    since: Annotated[
        str | None, typer.Option(metavar="TIME", help="From this date or time. UTC if no zone.")
    ] = None,
    until: Annotated[str | None, typer.Option(metavar="TIME", help="And before this one.")] = None,
    format: Annotated[Format | None, typer.Option(help="By default, as the name ends.")] = None,
    data_dir: DataDir = DEFAULT_DATA_DIR,
    database_url: DatabaseUrl = None,
) -> None:
    """Write a bandit's decisions to a file, joined with their rewards."""
    from belated.cli import progress
    from belated.cli.stores import opened
    from belated.files.exporting import exporter
    from belated.store.state import bandits

    with plain_errors():
        start, end = _time("--since", since), _time("--until", until)
        if start is not None and end is not None and end <= start:
            raise InvalidInput("--until: must be after --since")
        format = format or exporter.format_of(file)
        with opened(configure(data_dir=data_dir, database_url=database_url)) as database:
            with database.read() as connection:
                bandit = bandits.get(connection, name)
            with progress.shown(bandit.head) as update:
                written = exporter.export(database, bandit, file, format, (start, end), update)
    is_piped = file == exporter.STANDARD_OUTPUT
    typer.echo(f"Decisions exported: {written.decisions:,}.", err=is_piped)
    for remark, count in written.remarks.items():
        typer.echo(f"{remark}: {count:,}.", err=is_piped)


def _time(flag: str, text: str | None) -> float | None:
    if text is None:
        return None
    try:
        if text.replace(".", "", 1).isdecimal() and len(text) != len("20260131"):
            return float(text)
        moment = datetime.fromisoformat(text.upper())
    except ValueError:
        raise InvalidInput(
            f"{flag}: write it as 2026-01-31, 2026-01-31T09:30:00+01:00 or Unix seconds"
        ) from None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
