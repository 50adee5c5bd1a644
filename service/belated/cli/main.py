"""The `belated` command."""

import io
import os
import sys
from typing import Any

import typer
from typer.core import TyperGroup

from belated.cli.commands import evaluate, files, operations, serve, status
from belated.cli.options import Version, plain_errors


class _Group(TyperGroup):
    def invoke(self, ctx: Any) -> Any:
        with plain_errors():
            return super().invoke(ctx)


app = typer.Typer(
    cls=_Group, add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False
)


@app.callback()
def main(version: Version = False) -> None:
    """Picks what to show, and learns from rewards that come late, or never."""
    # Each process would size its pools for the whole host, and these matrices are small.
    for library in ("OMP", "OPENBLAS", "MKL"):
        os.environ.setdefault(f"{library}_NUM_THREADS", "1")
    if isinstance(sys.stdout, io.TextIOWrapper):  # Users' text may not fit the terminal's encoding.
        sys.stdout.reconfigure(errors="backslashreplace")


for group in (serve, status, evaluate, files, operations):
    app.add_typer(group.commands)
