"""How soon the default policy finds an arm that it has dropped, once that arm is the best."""

import math
from functools import partial
from typing import Annotated

import numpy as np
import typer
from rich.box import MARKDOWN
from rich.table import Table

from belated_sim.cli import common
from belated_sim.delays import RandomDelay, Shape
from belated_sim.simulation import Floats
from benchmarks.batched import BatchedSimulation
from benchmarks.comparison import BELATED
from benchmarks.regret import CACHE, Comparison, Jobs, Result, Seeds
from benchmarks.synthetic import Synthetic, long

_SYNC_EVERY = 200  # rounds
_DELAY = RandomDelay(Shape.EXPONENTIAL, 100)
_CHANGE = 0.3  # of the way through the run


def found_after(rounds: Floats, regret: Floats, change: float) -> float | None:
    """The rounds from the change to the end of the first stretch that was mostly the best arm's.

    Every other arm loses at least the lead, so to lose under half of it takes a majority.
    """
    is_found = (np.diff(regret) < np.diff(rounds) * long.LEAD / 2) & (rounds[:-1] >= change)
    return float(rounds[1:][is_found][0] - change) if is_found.any() else None


def main(
    rounds: Annotated[int, typer.Option(min=1000)] = 100_000, seeds: Seeds = 3, jobs: Jobs = None
) -> None:
    """Play a problem whose worst arm becomes the best, and its twin in which nothing changes."""
    change = round(_CHANGE * rounds)

    def play(name: str, at: float) -> Result:
        problem = Synthetic(name, partial(long.comeback, at=at))
        sim = BatchedSimulation(problem, _DELAY, rounds, _SYNC_EVERY, successes_only=True)
        return Comparison(CACHE, seeds, jobs).run(sim, [{"name": BELATED}], seeds)[0]

    changed, steady = play("Comeback", change), play("Steady", math.inf)
    table = Table("Seed", "Found after", "Regret", "Regret with no change", box=MARKDOWN)
    for seed, regret in enumerate(changed.curves.regret):
        after = found_after(changed.curves.rounds, regret, change)
        figures = f"{regret[-1]:,.0f}", f"{steady.by_seed[seed]:,.0f}"
        table.add_row(str(seed), "never" if after is None else f"{after:,.0f}", *figures)
    table.add_row("Mean", "", str(changed), str(steady))
    common.out.print(table)
    common.out.print(f"Never to find it costs {long.LEAD * (rounds - change):,.0f} or more.")


if __name__ == "__main__":
    typer.run(main)
