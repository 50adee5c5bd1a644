"""Whether the default policy's memory and time level off as a bandit's log grows."""

import time
from typing import Annotated

import numpy as np
import orjson
import psutil
import typer
from rich.box import MARKDOWN
from rich.table import Table

from belated.domain.events import Decided, Rewarded
from belated.domain.settings import Settings
from belated.learning.learner import Learner
from belated.models.snapshot import Snapshot
from belated.snapshots.archive import pack
from belated_sim.cli import common
from belated_sim.presets import SCENARIOS

_REPORTS = 8
_ROUNDS_BETWEEN_UPDATES = 100


def main(rounds: Annotated[int, typer.Option(min=8000)] = 400_000) -> None:
    """Feed a learner the catalogue scenario's log, with arms chosen at random."""
    learner, rng = Learner.start(Settings(seed=0, replay=True)), np.random.default_rng(0)
    assert learner is not None
    titles = "Decisions", "ms a reward", "Rows", "Process, MiB", "Checkpoint, MiB", "Snapshot, MiB"
    table, spent, rewards = Table(*titles, box=MARKDOWN), 0.0, 0
    log = zip(range(1, rounds + 1), SCENARIOS["catalogue"].problem.rounds(rng), strict=False)
    for now, round_ in log:
        arm, paid = list(round_.rewards.items())[rng.integers(len(round_.arms))]
        context, arms = (orjson.dumps(part).decode() for part in (round_.context, round_.arms))
        decision = Decided(now, now, arm, context, arms)

        began = time.process_time()
        learner.observe(decision)
        if paid:
            learner.observe(Rewarded(decision, now, paid, first=True))
            rewards += 1
        if now % _ROUNDS_BETWEEN_UPDATES == 0 and learner.update():
            snapshot = Snapshot(now, learner.scorer())
        spent += time.process_time() - began

        if now % (rounds // _REPORTS) == 0:
            sizes = psutil.Process().memory_info().rss, len(pack(learner)), len(pack(snapshot))
            figures = f"{now:,}", f"{1000 * spent / rewards:.1f}", f"{len(learner.memory):,}"
            table.add_row(*figures, *(f"{size / 2**20:.1f}" for size in sizes))
            spent, rewards = 0, 0
    common.out.print(table)


if __name__ == "__main__":
    typer.run(main)
