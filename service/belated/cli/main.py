"""The command line. Heavy imports wait until a command runs, so that `--help` is quick."""

import logging
import os
from pathlib import Path
from typing import Annotated

import typer

from belated.domain.errors import BelatedError

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)


@app.callback()
def main() -> None:
    """Picks what to show, and learns from rewards that come late, or never."""
    # Each process would size its pools for the whole host, and these matrices are small.
    for library in ("OMP", "OPENBLAS", "MKL"):
        os.environ.setdefault(f"{library}_NUM_THREADS", "1")


@app.command()
def serve(
    host: Annotated[
        str, typer.Option(envvar="BELATED_HOST", help="The address to listen on.")
    ] = "127.0.0.1",
    port: Annotated[
        int, typer.Option(envvar="BELATED_PORT", min=1, max=65535, help="The port to listen on.")
    ] = 8000,
    data_dir: Annotated[
        Path, typer.Option(envvar="BELATED_DATA_DIR", help="Where the log and the models are kept.")
    ] = Path("belated-data"),
    quiet: Annotated[
        bool, typer.Option("--quiet", envvar="BELATED_QUIET", help="Log only warnings and errors.")
    ] = False,
) -> None:
    """Start the API and a learner. Ctrl-C stops both."""
    from belated.cli import serving
    from belated.config import read_config

    logging.basicConfig(format="%(asctime)s %(levelname)s api: %(message)s")
    logging.getLogger("belated").setLevel(logging.WARNING if quiet else logging.INFO)
    try:
        serving.serve(read_config(data_dir=data_dir), host, port)
    except BelatedError as error:
        typer.echo(f"Error: {error}", err=True)
        raise typer.Exit(1) from None
