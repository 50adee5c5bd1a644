"""The flags that commands share, and how they report an error."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer.core import TyperGroup

from belated.domain.errors import BelatedError

if TYPE_CHECKING:
    from belated.config import Config

DEFAULT_DATA_DIR = Path("belated-data")


def _print_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"belated {version('belated')}")
        raise typer.Exit


Version = Annotated[
    bool,
    typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
]
Bandit = Annotated[str, typer.Argument(metavar="BANDIT", help="The bandit's name.")]
BanditOrAll = Annotated[
    str | None, typer.Argument(metavar="BANDIT", help="A bandit's name. By default, all.")
]
DataDir = Annotated[
    Path, typer.Option(envvar="BELATED_DATA_DIR", help="Where the log and the models are kept.")
]
DatabaseUrl = Annotated[
    str | None,
    typer.Option(
        envvar="BELATED_DATABASE_URL",
        metavar="URL",
        help="A postgresql:// database for the log, in place of SQLite.",
    ),
]
RedisUrl = Annotated[
    str | None,
    typer.Option(
        envvar="BELATED_REDIS_URL",
        metavar="URL",
        help="A redis:// server that carries models between hosts.",
    ),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Quiet = Annotated[
    bool, typer.Option("--quiet", envvar="BELATED_QUIET", help="Log only warnings and errors.")
]


def configure(**flags: object) -> "Config":
    """The flags become variables, so that child processes have them too."""
    from belated.config import read_config

    os.environ.update({f"BELATED_{k.upper()}": str(v) for k, v in flags.items() if v is not None})
    return read_config()


@contextmanager
def plain_errors(*others: type[Exception]) -> Iterator[None]:
    expected: tuple[type[Exception], ...] = (BelatedError, OSError, *others)
    try:
        yield
    except expected as error:
        typer.echo(f"Error: {error}", err=True)
        raise typer.Exit(1) from None


def new_app(*others: type[Exception]) -> typer.Typer:
    """All of its commands run under `plain_errors`."""

    class Group(TyperGroup):
        def invoke(self, ctx: Any) -> Any:
            with plain_errors(*others):
                return super().invoke(ctx)

    return typer.Typer(
        cls=Group, add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False
    )
