"""`belated-sim reproduce`."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from belated_sim import datasets, trials
from belated_sim.cli import common
from belated_sim.cli.common import RESULTS, DataDir, Offline, Output
from belated_sim.files import Sources
from belated_sim.papers import neural, nonparametric, report
from belated_sim.papers.study import Study

app = typer.Typer(
    no_args_is_help=True,
    help="Redraw a paper's figures and judge its claims. Run it again to resume after a stop.",
)

_QUICK_REPLICATIONS = 3

Quick = Annotated[bool, Option("--quick", help="Fewer or shorter runs: a few minutes.")]
Replications = Annotated[
    int | None, Option(min=2, max=10_000, help="Runs of each curve. By default, the paper's.")
]
Jobs = Annotated[int | None, Option(min=1, help="Processes. By default, one for each core.")]


@app.command("nonparametric")
def reproduce_nonparametric(
    quick: Quick = False,
    figure: Annotated[
        list[int] | None, Option(min=1, max=4, help="Only this figure. May be repeated.")
    ] = None,
    replications: Replications = None,
    rounds: Annotated[int, Option(min=100, help="The horizon, N.")] = nonparametric.ROUNDS,
    sync_every: Annotated[int, Option(min=1, help="Rounds between model updates.")] = 10,
    jobs: Jobs = None,
    output: Output = RESULTS,
) -> None:
    """Arya and Yang: η1 against η2, and eta-adaptive beside them."""
    figures = sorted(set(figure or ([1] if quick else nonparametric.SEQUENCES)))
    replications = replications or (_QUICK_REPLICATIONS if quick else nonparametric.REPLICATIONS)
    study = nonparametric.study(figures, replications, rounds, sync_every)
    _run_study(study, "nonparametric", jobs, output)


@app.command("neural")
def reproduce_neural(
    quick: Quick = False,
    replications: Replications = None,
    rounds: Annotated[
        int | None, Option(min=10, help=f"With our defaults. By default, {neural.ROUNDS:,}.")
    ] = None,
    preset_rounds: Annotated[
        int | None,
        Option(min=10, help=f"With the paper's, on MNIST. By default, {neural.PRESET_ROUNDS}."),
    ] = None,
    jobs: Jobs = None,
    data_dir: DataDir = None,
    offline: Offline = False,
    output: Output = RESULTS,
) -> None:
    """Moghimi, Jose and Moothedath: neural against linear, with and without delay."""
    sources = Sources(data_dir, offline)
    study = neural.study(
        datasets.mnist(sources, common.notify),
        datasets.ordinal_mushroom(sources, common.notify),
        replications or (_QUICK_REPLICATIONS if quick else neural.REPLICATIONS),
        rounds or (400 if quick else neural.ROUNDS),
        preset_rounds or (40 if quick else neural.PRESET_ROUNDS),
    )
    _run_study(study, "neural", jobs, output)


def _run_study(study: Study, name: str, jobs: int | None, output: Path) -> None:
    folder, planned = output / "trials", study.trials()
    common.show_progress(trials.run_all(planned, folder, jobs), len(planned), "Runs")
    load = partial(trials.load, folder=folder)
    common.out.print(report.verdicts(study, load))
    for figure in study.figures:
        report.draw(study, figure, load, path := output / f"{figure.name}.png")
        common.out.print(f"Saved {path}", soft_wrap=True)
    report.write_csv(study, load, path := output / f"{name}.csv")
    common.out.print(f"Saved {path}", soft_wrap=True)
