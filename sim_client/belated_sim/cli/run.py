"""`belated-sim run`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal

import typer

from belated_sim import experiment, report
from belated_sim.cli import common
from belated_sim.cli.common import RESULTS, DataDir, MeanDelay, Offline, Output, number
from belated_sim.datasets import DATASETS
from belated_sim.delays import Delay, RandomDelay, Shape
from belated_sim.experiment import NewPlayer, Run
from belated_sim.files import Sources
from belated_sim.papers import nonparametric
from belated_sim.papers.setups import CURVES, PaperDelay, Setup
from belated_sim.problems import Problem
from belated_sim.replay import Game

_MOST_DEFAULT_ROUNDS = 10_000
_DEFAULT_POLICIES = ["auto", "lin-ucb", "uniform"]
_SETUPS = {f"setup{number}": number for number in CURVES}
_PROBLEMS = ", ".join([*DATASETS, *_SETUPS])

DelayName = Literal[
    "none", "uniform", "exponential", "pareto", "delay1", "delay2", "delay3", "delay4"
]


def run(
    problem: Annotated[str, typer.Argument(help=f"One of {_PROBLEMS}.")],
    policy: Annotated[
        list[str], typer.Option(help="A name, or a JSON object. Repeat it to compare several.")
    ] = _DEFAULT_POLICIES,
    seeds: Annotated[int, typer.Option(min=1, max=1000, help="Runs of each policy.")] = 1,
    first_seed: Annotated[int, typer.Option(min=0, help="The seed of the first run.")] = 0,
    rounds: Annotated[
        int | None, typer.Option(min=1, help="By default, each row once, up to 10,000.")
    ] = None,
    delay: Annotated[
        DelayName, typer.Option(help="A distribution, or one of Arya and Yang's four.")
    ] = "uniform",
    mean_delay: MeanDelay = 30,
    sync_every: Annotated[int, typer.Option(min=1, help="Rounds between model updates.")] = 10,
    successes_only: Annotated[
        bool, typer.Option("--successes-only", help="Never report a reward of zero.")
    ] = False,
    dimensions: Annotated[int, typer.Option(min=1, max=2, help="Of a setup's contexts.")] = 2,
    url: Annotated[
        str | None, typer.Option(help="A running service. By default, one is started.")
    ] = None,
    in_process: Annotated[
        bool, typer.Option("--in-process", help="Use no service. Faster, with the same results.")
    ] = False,
    live: Annotated[
        bool, typer.Option("--live", help="Use the real clock and no syncs. Ctrl-C ends it.")
    ] = False,
    rate: Annotated[float, number(0.001, 1e6, "Rounds a second, with --live.")] = 50,
    data_dir: DataDir = None,
    offline: Offline = False,
    output: Output = RESULTS,
) -> None:
    """Replay a problem, and report each policy's regret."""
    if in_process and (url or live):
        raise typer.BadParameter("cannot be used with --url or --live", param_hint="--in-process")
    with common.plain_errors():
        name, sources = problem.lower(), Sources(data_dir, offline)
        loaded, length = _load(name, sources, dimensions, successes_only)
        delays = _delay(delay, mean_delay)
        game = Game(loaded, delays, rounds or length, sync_every, successes_only, live)
        runs = [
            Run(each, seed)
            for each in dict.fromkeys(policy)
            for seed in range(first_seed, first_seed + seeds)
        ]
        output.mkdir(parents=True, exist_ok=True)
        with experiment.players(url, in_process=in_process, keep=live) as new_player:
            _play(game, runs, new_player, rate)
        _report(game, runs, output / name)


def _load(name: str, sources: Sources, dimensions: int, noiseless: bool) -> tuple[Problem, int]:
    """The problem, and its usual number of rounds."""
    if name in _SETUPS:
        return Setup(_SETUPS[name], dimensions), nonparametric.ROUNDS
    if name not in DATASETS:
        raise typer.BadParameter(f"use one of {_PROBLEMS}", param_hint="PROBLEM")
    dataset = DATASETS[name](sources, common.notify)
    length = min(len(dataset.labels), _MOST_DEFAULT_ROUNDS)
    return replace(dataset, noise_variance=0) if noiseless else dataset, length


def _delay(name: str, mean: float) -> Delay:
    return PaperDelay(int(name[-1])) if name.startswith("delay") else RandomDelay(Shape(name), mean)


def _play(game: Game, runs: list[Run], new_player: NewPlayer, rate: float) -> None:
    if game.live:
        steps = experiment.play_live(game, runs, new_player, rate)
    else:
        steps = experiment.replay(game, runs, new_player)
    try:
        common.show_progress(steps, game.rounds * len(runs), game.problem.name)
    except KeyboardInterrupt:
        if not (game.live and all(run.steps for run in runs)):
            raise


def _report(game: Game, runs: list[Run], stem: Path) -> None:
    title = f"{game.problem.name}, {min(len(run.steps) for run in runs):,} rounds, {game.delay}"
    csv_path, plot_path = stem.with_suffix(".csv"), stem.with_suffix(".png")
    results = report.by_policy(runs)
    common.out.print(title, report.table(results))
    report.write_csv(runs, csv_path)
    report.plot(results, title, plot_path)
    common.out.print(f"Saved {plot_path} and {csv_path}", soft_wrap=True)
