"""`belated report`."""

import typer

from belated.cli.options import (
    DEFAULT_DATA_DIR,
    BanditOrAll,
    DatabaseUrl,
    DataDir,
    configure,
    plain_errors,
)

commands = typer.Typer()


@commands.command()
def report(
    name: BanditOrAll = None,
    data_dir: DataDir = DEFAULT_DATA_DIR,
    database_url: DatabaseUrl = None,
) -> None:
    """Say whether the bandits earn more than their control groups."""
    from belated.analysis.lift import cache as lift_cache
    from belated.analysis.lift.report import explain
    from belated.cli.stores import opened
    from belated.store.state import bandits

    with (
        plain_errors(),
        opened(configure(data_dir=data_dir, database_url=database_url), name) as store,
    ):
        with store.read() as connection:
            chosen = [bandits.get(connection, name)] if name else bandits.every(connection)
        if not chosen:
            typer.echo("There is no bandit yet. The first POST /decide creates one.")
        for bandit in chosen:
            said = explain(lift_cache.renew(store, bandit), bandit)
            typer.secho(f"{bandit.name}: {said['headline']}", bold=True)
            typer.echo("".join(f"  {line}\n" for line in said["details"]))
