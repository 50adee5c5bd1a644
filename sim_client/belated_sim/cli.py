"""The `belated-sim` command."""

import math
import signal
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import httpx
import typer
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress
from threadpoolctl import threadpool_limits

from belated import BelatedError
from belated_sim import experiment, report
from belated_sim.datasets import DATASETS
from belated_sim.delays import Delay, Shape
from belated_sim.errors import SimulationError
from belated_sim.experiment import NewPlayer, Run
from belated_sim.files import Sources
from belated_sim.replay import Game

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)
out, err = (Console(stderr=stderr, markup=False, highlight=False) for stderr in (False, True))

_DEFAULT_ROUNDS = 10_000
_DEFAULT_POLICIES = ["auto", "lin-ucb", "uniform"]


@app.callback()
def main() -> None:
    """Replays data sets against belated with delayed rewards, and measures regret."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that a local service is stopped
    threadpool_limits(1)


@app.command()
def run(
    dataset: Annotated[str, typer.Argument(help=" or ".join(DATASETS))],
    policy: Annotated[
        list[str], typer.Option(help="A name, or a JSON object. Repeat it to compare several.")
    ] = _DEFAULT_POLICIES,
    seeds: Annotated[int, typer.Option(min=1, max=1000, help="Runs of each policy.")] = 1,
    first_seed: Annotated[int, typer.Option(min=0, help="The seed of the first run.")] = 0,
    rounds: Annotated[
        int | None, typer.Option(min=1, help="By default, each row once, up to 10,000.")
    ] = None,
    delay: Annotated[Shape, typer.Option(help="The distribution of delays.")] = Shape.UNIFORM,
    mean_delay: Annotated[float, typer.Option(min=0, max=1e9, help="In rounds.")] = 30,
    sync_every: Annotated[int, typer.Option(min=1, help="Rounds between model updates.")] = 10,
    successes_only: Annotated[
        bool, typer.Option("--successes-only", help="Never report a reward of zero.")
    ] = False,
    url: Annotated[
        str | None, typer.Option(help="A running service. By default, one is started.")
    ] = None,
    in_process: Annotated[
        bool, typer.Option("--in-process", help="Use no service. Faster, with the same results.")
    ] = False,
    live: Annotated[
        bool, typer.Option("--live", help="Use the real clock and no syncs. Ctrl-C ends it.")
    ] = False,
    rate: Annotated[float, typer.Option(min=0.001, help="Rounds a second, with --live.")] = 50,
    data_dir: Annotated[
        Path | None,
        typer.Option(
            envvar="BELATED_SIM_DATA_DIR",
            exists=True,
            file_okay=False,
            help="A folder with the data set's files. By default, they are downloaded.",
        ),
    ] = None,
    offline: Annotated[bool, typer.Option("--offline", help="Download nothing.")] = False,
    output: Annotated[Path, typer.Option(help="The folder for the plot and the CSV.")] = Path(
        "results"
    ),
) -> None:
    """Replay a data set, and report each policy's regret."""
    dataset = dataset.lower()
    if dataset not in DATASETS:
        raise typer.BadParameter(f"use {' or '.join(DATASETS)}", param_hint="DATASET")
    if in_process and (url or live):
        raise typer.BadParameter("cannot be used with --url or --live", param_hint="--in-process")
    if math.isnan(mean_delay) or math.isnan(rate):
        raise typer.BadParameter("must be a number", param_hint="--mean-delay or --rate")
    try:
        problem = DATASETS[dataset](Sources(data_dir, offline), _notify)
        if successes_only:
            problem = replace(problem, noise_variance=0)
        rounds = rounds or min(len(problem.labels), _DEFAULT_ROUNDS)
        game = Game(problem, Delay(delay, mean_delay), rounds, sync_every, successes_only, live)
        runs = [
            Run(name, seed)
            for name in dict.fromkeys(policy)
            for seed in range(first_seed, first_seed + seeds)
        ]
        output.mkdir(parents=True, exist_ok=True)
        with experiment.players(url, in_process=in_process, keep=live) as new_player:
            _play(game, runs, new_player, rate)
        _report(game, runs, output / dataset)
    except (SimulationError, BelatedError, OSError, httpx.InvalidURL) as error:
        _notify(f"Error: {error}")
        raise typer.Exit(1) from None


def _play(game: Game, runs: list[Run], new_player: NewPlayer, rate: float) -> None:
    if game.live:
        steps = experiment.play_live(game, runs, new_player, rate)
    else:
        steps = experiment.replay(game, runs, new_player)
    with Progress(*Progress.get_default_columns(), MofNCompleteColumn(), console=err) as progress:
        task = progress.add_task(game.problem.name, total=game.rounds * len(runs))
        try:
            for _ in steps:
                progress.advance(task)
        except KeyboardInterrupt:
            if not (game.live and all(run.regrets for run in runs)):
                raise


def _report(game: Game, runs: list[Run], stem: Path) -> None:
    curves = report.curves(runs)
    title = f"{game.problem.name}, {min(len(run.regrets) for run in runs):,} rounds, {game.delay}"
    csv_path, plot_path = stem.with_suffix(".csv"), stem.with_suffix(".png")
    out.print(title, report.table(curves))
    report.write_csv(runs, csv_path)
    report.plot(curves, title, plot_path)
    out.print(f"Saved {plot_path} and {csv_path}", soft_wrap=True)


def _notify(message: str) -> None:
    err.print(message, soft_wrap=True)
