"""`belated-sim bound`."""

from typing import Annotated, Literal

import numpy as np
import typer
from rich.table import Column, Table
from typer import Option

from belated_sim.cli import common
from belated_sim.cli.common import DataDir, Offline, number
from belated_sim.datasets import DATASETS
from belated_sim.delays import RandomDelay, Shape
from belated_sim.files import Sources
from belated_sim.papers.theory import guarantee

_MAX_CONTEXTS = 5000  # The NTK matrix has the square of this many entries.


def bound(
    dataset: Annotated[Literal["mnist", "mushroom-ordinal"], typer.Argument()],
    rounds: Annotated[int, Option(min=1, help="T: the contexts to sample.")] = 200,
    delay: Annotated[Shape, Option(help="The distribution of delays.")] = Shape.UNIFORM,
    mean_delay: Annotated[float, number(0, 1e9, "In rounds.")] = 30,
    depth: Annotated[int, Option(min=2, max=32, help="L.")] = 2,
    nu: Annotated[float, number(0, 1e6, "ν.")] = 1,
    delta: Annotated[float, number(1e-12, 0.999, "δ.")] = 0.05,
    seed: Annotated[int, Option(min=0, help="Fixes the sample.")] = 0,
    data_dir: DataDir = None,
    offline: Offline = False,
) -> None:
    """Compute the regret bound of Delayed NeuralUCB (Theorem 1) for a sample of contexts."""
    problem = DATASETS[dataset](Sources(data_dir, offline), common.notify)
    if rounds > (most := _MAX_CONTEXTS // len(set(problem.labels))):
        raise typer.BadParameter(f"at most {most:,} for this data set", param_hint="--rounds")
    supply = problem.rounds(np.random.default_rng(seed))
    sample = [next(supply) for _ in range(rounds)]
    contexts = np.array([np.concatenate(list(each.context.values())) for each in sample], float)
    means = np.array([list(each.means.values()) for each in sample])
    found = guarantee(contexts, means, RandomDelay(delay, mean_delay), depth, nu, delta)

    table = Table("Quantity", Column("Value", justify="right"))
    table.add_row("Smallest eigenvalue of the NTK matrix, λ₀", f"{found.smallest_eigenvalue:.3g}")
    table.add_row("Effective dimension (Eq. 6)", f"{found.effective_dimension:,.1f}")
    table.add_row("Norm of the rewards, S", f"{found.norm:,.1f}")
    table.add_row("Regularization, λ", f"{found.regularization:.3g}")
    table.add_row("Delay term, D₊ (Eq. 8)", f"{found.delay_term:,.1f}")
    table.add_row("Regret bound (Eq. 7)", f"{found.regret_bound:,.0f}")
    table.add_row("Regret of always being wrong", f"{rounds:,}")
    common.out.print(f"{problem.name}, {rounds:,} rounds, {RandomDelay(delay, mean_delay)}", table)
