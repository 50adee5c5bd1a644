"""belated, untuned, beside Vowpal Wabbit and LinUCB at their best; and exposure beside windows."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean
from typing import Annotated

import typer
from matplotlib.figure import Figure
from rich.box import MARKDOWN
from rich.table import Table

from belated.cli.options import plain_errors
from belated_sim import report, trials
from belated_sim.cli import common
from belated_sim.files import Sources
from belated_sim.presets import SCENARIOS, preset
from belated_sim.problems import Json
from belated_sim.simulation import RegretCurves, Simulation
from benchmarks.comparison import BELATED, LINUCB, VW, ComparisonTrial, settings_to_try, windows

_PROBLEMS = ["mnist", "mushroom", *SCENARIOS]
_FINALISTS = 3  # A baseline's best settings on the first seed go on to all the seeds.


@dataclass(frozen=True)
class Result:
    policy: Json
    curves: RegretCurves

    @property
    def regret(self) -> float:
        return float(self.curves.regret[:, -1].mean())

    def __str__(self) -> str:
        finals = self.curves.regret[:, -1]
        return f"{self.regret:,.0f} ± {finals.std(ddof=1):,.0f}"

    def settings(self) -> str:
        return ", ".join(f"{key} {value}" for key, value in self.policy.items() if key != "name")


@dataclass(frozen=True)
class Comparison:
    folder: Path
    seeds: int
    jobs: int | None

    def run(self, sim: Simulation, policies: Sequence[Json], seeds: int) -> list[Result]:
        series = [
            [ComparisonTrial(sim, policy, seed) for seed in range(seeds)] for policy in policies
        ]
        entries = [entry for each in series for entry in each]
        label = f"{sim.problem.name}, {policies[0]['name']}"
        common.show_progress(trials.run_all(entries, self.folder, self.jobs), len(entries), label)
        return [Result(each[0].policy, trials.load(each, self.folder)) for each in series]

    def best(self, sim: Simulation, policies: Sequence[Json]) -> Result:
        if len(policies) > _FINALISTS:
            screened = sorted(self.run(sim, policies, 1), key=lambda result: result.regret)
            policies = [result.policy for result in screened[:_FINALISTS]]
        return min(self.run(sim, policies, self.seeds), key=lambda result: result.regret)

    def compare(self, sim: Simulation) -> list[Result]:
        fields = [[{"name": BELATED}], settings_to_try(VW, sim), settings_to_try(LINUCB, sim)]
        return [self.best(sim, policies) for policies in fields]


def main(
    problems: Annotated[list[str] | None, typer.Argument(help="By default, six.")] = None,
    seeds: Annotated[int, typer.Option(min=2, max=1000)] = 3,
    jobs: Annotated[int | None, typer.Option(min=1, help="By default, one a core.")] = None,
    data_dir: common.DataDir = None,
    offline: common.Offline = False,
    output: common.Output = common.RESULTS,
) -> None:
    """Compare regret. Finished runs are kept, so the same command resumes after a stop."""
    with plain_errors():
        sources, comparison = Sources(data_dir, offline), Comparison(output / "trials", seeds, jobs)
        simulations = [preset(name, sources, common.notify) for name in problems or _PROBLEMS]
        results = {sim.problem.name: comparison.compare(sim) for sim in simulations}
        common.out.print(_regrets(results), _settings(results))
        if (slow := SCENARIOS["conversions"]) in simulations:
            joins: list[Json] = [{}, *({"window": length} for length in windows(slow))]
            ablation = comparison.run(slow, [{"name": BELATED, **join} for join in joins], seeds)
            common.out.print(_ablation(ablation))
        _plot(results, output / "regret.png")
        common.out.print(f"Saved {output / 'regret.png'}", soft_wrap=True)


def _regrets(results: dict[str, list[Result]]) -> Table:
    table, ratios = Table("Problem", BELATED, VW, LINUCB, "Ratio", box=MARKDOWN), []
    for name, (ours, *baselines) in results.items():
        ratios.append(ours.regret / min(baseline.regret for baseline in baselines))
        table.add_row(name, *map(str, [ours, *baselines]), f"{ratios[-1]:.2f}")
    table.add_row("Geometric mean", "", "", "", f"{geometric_mean(ratios):.2f}")
    return table


def _settings(results: dict[str, list[Result]]) -> Table:
    table = Table("Best settings", VW, LINUCB, box=MARKDOWN)
    for name, (_, *baselines) in results.items():
        table.add_row(name, *(baseline.settings() for baseline in baselines))
    return table


def _ablation(results: list[Result]) -> Table:
    table = Table("belated on Conversions, with", "Regret", box=MARKDOWN)
    for result in results:
        table.add_row(result.settings() or "exposure", str(result))
    return table


def _plot(results: dict[str, list[Result]], path: Path) -> None:
    columns = min(len(results), 3)
    rows = -(-len(results) // columns)
    figure = Figure(figsize=(3.6 * columns + 0.5, 2.8 * rows + 0.4), dpi=110, layout="constrained")
    for place, (name, contenders) in enumerate(results.items(), 1):
        axes = figure.add_subplot(rows, columns, place, title=name)
        for each in contenders:
            regret, label = each.curves.regret, f"{each.policy['name']}: {each.regret:,.0f}"
            report.draw_band(axes, each.curves.rounds, regret.mean(0), regret.std(0, ddof=1), label)
        axes.set(xlim=(0, None), ylim=(0, None))
        axes.locator_params(nbins=5)
        report.style_axes(axes)
    figure.supxlabel("Round")
    figure.supylabel("Regret (lower is better)")
    figure.savefig(path)


if __name__ == "__main__":
    typer.run(main)
