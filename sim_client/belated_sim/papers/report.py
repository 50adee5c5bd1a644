"""A study's figures, its final regrets, and the verdict on each claim."""

import csv
from pathlib import Path

import matplotlib.figure
import numpy as np
from matplotlib.axes import Axes
from rich.table import Column, Table

from belated_sim.papers.study import Figure, Panel, Study, interval
from belated_sim.report import draw_band, style_axes
from belated_sim.trials import Load

_WARM_UP = 0.025  # of the rounds, in which a per-round regret is too wild to draw


def draw(study: Study, figure: Figure, load: Load, path: Path) -> None:
    """Means over the seeds, each in its 95% confidence band."""
    rows, columns = len(figure.rows), len(figure.rows[0])
    size = 11, 0.5 + 7.5 / columns * rows
    canvas = matplotlib.figure.Figure(figsize=size, dpi=90, layout="constrained")
    canvas.suptitle(figure.title)
    for panels, row in zip(figure.rows, canvas.subplots(rows, columns, squeeze=False), strict=True):
        for panel, axes in zip(panels, row, strict=True):
            if panel.functions:
                _draw_functions(panel, axes)
            else:
                _draw_results(study, panel, load, axes)
            axes.set_title(panel.title, fontsize="medium")
            style_axes(axes)
    canvas.savefig(path)


def verdicts(study: Study, load: Load) -> Table:
    digits = _digits(study)
    table = Table("Claim", Column("Lead (95%)", justify="right", no_wrap=True))
    table.add_column("Verdict", no_wrap=True)
    for claim in study.claims:
        verdict, mean, margin = study.judge(claim, load)
        table.add_row(claim.text, f"{mean:+.{digits}f} ± {margin:.{digits}f}", verdict)
    return table


def write_csv(study: Study, load: Load, path: Path) -> None:
    """The end of every curve."""
    digits = _digits(study)
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(["figure", "panel", "series", "runs", "regret", "margin", "reward_ratio"])
        for figure, panel in study.panels():
            for label, series in panel.series.items():
                curves = load(series)
                regret = [f"{x:.{digits}f}" for x in interval(study.measured(curves)[:, -1])]
                ratio = f"{curves.reward_ratio[:, -1].mean():.3f}"
                writer.writerow([figure.name, panel.title, label, len(series), *regret, ratio])


def _draw_functions(panel: Panel, axes: Axes) -> None:
    x = np.linspace(0, 1, 2001)
    for number, (g, style) in enumerate(zip(panel.functions, ["-", "--", ":"], strict=False), 1):
        axes.plot(x, g(x), style, color="0.25", linewidth=1, label=f"g{number}")
    axes.set_xlabel("x")


def _draw_results(study: Study, panel: Panel, load: Load, axes: Axes) -> None:
    for label, series in panel.series.items():
        curves = load(series)
        rounds, (mean, margin) = curves.rounds, interval(study.measured(curves))
        shown = rounds >= (_WARM_UP * rounds[-1] if study.measure == "per-round" else 0)
        final = f"{label}: {mean[-1]:.{min(_digits(study), 3)}f}"
        draw_band(axes, rounds[shown], mean[shown], margin[shown], final)
    axes.set(xlabel="Round", ylabel=f"{study.measure.capitalize()} regret")


def _digits(study: Study) -> int:
    return 4 if study.measure == "per-round" else 0
