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

from belated_sim import report, trials
from belated_sim.cli import common
from belated_sim.files import Sources
from belated_sim.games import SCENARIOS, usual_game
from belated_sim.outcomes import Outcomes
from belated_sim.problems import Json
from belated_sim.replay import Game
from benchmarks.contenders import BELATED, LINUCB, VW, Entry, choices, windows

_PROBLEMS = ["mnist", "mushroom", *SCENARIOS]
_FINALISTS = 3  # A peer's best settings on the first seed go on to all the seeds.


@dataclass(frozen=True)
class Result:
    policy: Json
    outcomes: Outcomes

    @property
    def regret(self) -> float:
        return float(self.outcomes.regret[:, -1].mean())

    def __str__(self) -> str:
        finals = self.outcomes.regret[:, -1]
        return f"{self.regret:,.0f} ± {finals.std(ddof=1):,.0f}"

    def settings(self) -> str:
        return ", ".join(f"{key} {value}" for key, value in self.policy.items() if key != "name")


@dataclass(frozen=True)
class Arena:
    folder: Path
    seeds: int
    jobs: int | None

    def play(self, game: Game, policies: Sequence[Json], seeds: int) -> list[Result]:
        series = [[Entry(game, policy, seed) for seed in range(seeds)] for policy in policies]
        entries = [entry for each in series for entry in each]
        label = f"{game.problem.name}, {policies[0]['name']}"
        common.show_progress(trials.run_all(entries, self.folder, self.jobs), len(entries), label)
        return [Result(each[0].policy, trials.load(each, self.folder)) for each in series]

    def best(self, game: Game, policies: Sequence[Json]) -> Result:
        if len(policies) > _FINALISTS:
            heat = sorted(self.play(game, policies, 1), key=lambda result: result.regret)
            policies = [result.policy for result in heat[:_FINALISTS]]
        return min(self.play(game, policies, self.seeds), key=lambda result: result.regret)

    def compare(self, game: Game) -> list[Result]:
        fields = [[{"name": BELATED}], choices(VW, game), choices(LINUCB, game)]
        return [self.best(game, policies) for policies in fields]


def main(
    problems: Annotated[list[str] | None, typer.Argument(help="By default, six.")] = None,
    seeds: Annotated[int, typer.Option(min=2, max=1000)] = 3,
    jobs: Annotated[int | None, typer.Option(min=1, help="By default, one a core.")] = None,
    data_dir: common.DataDir = None,
    offline: common.Offline = False,
    output: common.Output = common.RESULTS,
) -> None:
    """Compare regret. Finished runs are kept, so the same command resumes after a stop."""
    with common.plain_errors():
        sources, arena = Sources(data_dir, offline), Arena(output / "trials", seeds, jobs)
        games = [usual_game(name, sources, common.notify) for name in problems or _PROBLEMS]
        results = {game.problem.name: arena.compare(game) for game in games}
        common.out.print(_regrets(results), _settings(results))
        if (slow := SCENARIOS["conversions"]) in games:
            joins: list[Json] = [{}, *({"window": length} for length in windows(slow))]
            ablation = arena.play(slow, [{"name": BELATED, **join} for join in joins], seeds)
            common.out.print(_ablation(ablation))
        _plot(results, output / "regret.png")
        common.out.print(f"Saved {output / 'regret.png'}", soft_wrap=True)


def _regrets(results: dict[str, list[Result]]) -> Table:
    table, ratios = Table("Problem", BELATED, VW, LINUCB, "Ratio", box=MARKDOWN), []
    for name, (ours, *peers) in results.items():
        ratios.append(ours.regret / min(peer.regret for peer in peers))
        table.add_row(name, *map(str, [ours, *peers]), f"{ratios[-1]:.2f}")
    table.add_row("Geometric mean", "", "", "", f"{geometric_mean(ratios):.2f}")
    return table


def _settings(results: dict[str, list[Result]]) -> Table:
    table = Table("Best settings", VW, LINUCB, box=MARKDOWN)
    for name, (_, *peers) in results.items():
        table.add_row(name, *(peer.settings() for peer in peers))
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
            regret, label = each.outcomes.regret, f"{each.policy['name']}: {each.regret:,.0f}"
            report.draw_band(
                axes, each.outcomes.rounds, regret.mean(0), regret.std(0, ddof=1), label
            )
        axes.set(xlim=(0, None), ylim=(0, None))
        axes.locator_params(nbins=5)
        report.tidy(axes)
    figure.supxlabel("Round")
    figure.supylabel("Regret (lower is better)")
    figure.savefig(path)


if __name__ == "__main__":
    typer.run(main)
