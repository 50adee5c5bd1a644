"""What a simulation leaves behind: a table, the curves as CSV, and a plot."""

import csv
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray
from rich.table import Column, Table
from rich.text import Text

from belated_sim.experiment import Run

Curves = dict[str, NDArray[np.float64]]  # for each policy, (seeds, rounds) of cumulative regret


def curves(runs: Sequence[Run]) -> Curves:
    rounds = min(len(run.regrets) for run in runs)
    by_policy = defaultdict(list)
    for run in runs:
        by_policy[run.policy].append(np.cumsum(run.regrets[:rounds]))
    return {policy: np.array(rows) for policy, rows in by_policy.items()}


def table(results: Curves) -> Table:
    numbers = ["Regret", "Std. dev.", "Range", "Seeds", "Per round, last tenth"]
    summary = Table(
        Column("Policy", overflow="fold"), *(Column(title, justify="right") for title in numbers)
    )
    for policy, regrets in sorted(results.items(), key=lambda item: item[1][:, -1].mean()):
        finals, several = regrets[:, -1], len(regrets) > 1
        last_tenth = np.diff(regrets, prepend=0)[:, -max(regrets.shape[1] // 10, 1) :]
        summary.add_row(
            Text(policy),
            f"{finals.mean():,.0f}",
            f"{finals.std(ddof=1):,.0f}" if several else "-",
            f"{finals.min():,.0f} to {finals.max():,.0f}" if several else "-",
            str(len(regrets)),
            f"{last_tenth.mean():.3f}",
        )
    return summary


def write_csv(runs: Sequence[Run], path: Path) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(["policy", "seed", "round", "cumulative_regret"])
        for run in runs:
            for number, regret in enumerate(np.cumsum(run.regrets), 1):
                writer.writerow([run.policy, run.seed, number, f"{regret:.10g}"])


def plot(results: Curves, title: str, path: Path) -> None:
    """Each policy's mean regret, in a band of one standard deviation over the seeds."""
    figure = Figure(figsize=(7.5, 4.5), dpi=120, layout="constrained")
    axes = figure.subplots()
    for policy, regrets in results.items():
        rounds, mean = np.arange(1, regrets.shape[1] + 1), regrets.mean(axis=0)
        [line] = axes.plot(rounds, mean, label=f"{policy}: {mean[-1]:,.0f}")
        if len(regrets) > 1:
            spread = regrets.std(axis=0, ddof=1)
            axes.fill_between(
                rounds, mean - spread, mean + spread, color=line.get_color(), alpha=0.2, linewidth=0
            )
    axes.set(title=title, xlabel="Round", ylabel="Cumulative regret (lower is better)")
    axes.set_xlim(left=0)
    axes.set_ylim(bottom=0)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    axes.legend(frameon=False)
    figure.savefig(path)
