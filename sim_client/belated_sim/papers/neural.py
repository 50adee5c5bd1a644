"""The experiments of Moghimi, Jose and Moothedath, with our defaults and with their settings."""

from dataclasses import dataclass

from belated_sim.delays import RandomDelay, Shape
from belated_sim.papers.study import Claim, Figure, Panel, Series, Study, beats
from belated_sim.problems import Problem
from belated_sim.simulation import Simulation
from belated_sim.trials import Trial

REPLICATIONS = 5
ROUNDS = 2500
PRESET_ROUNDS = 100  # on MNIST
_MUSHROOM_FACTOR = 3  # Its steps are cheap, so the preset gets this many times the rounds.
_MEAN_DELAY = 30
_CLOSE = 1.2  # The paper says "close" without a number.

_RULES = ("ucb", "ts")
_DELAYS = (Shape.UNIFORM, Shape.EXPONENTIAL, Shape.PARETO)


@dataclass(frozen=True)
class _Variant:
    """One data set under one choice of settings."""

    problem: Problem
    featured_rule: str  # the one whose delays the paper compares on this data set
    preset: bool
    rounds: int
    replications: int

    def series(self, policy: str, delay: Shape = Shape.NONE) -> Series:
        sim = Simulation(self.problem, RandomDelay(delay, _MEAN_DELAY), self.rounds, sync_every=1)
        preset = {"preset": "paper"} if self.preset and policy.startswith("neural") else {}
        return [Trial(sim, {"name": policy, **preset}, seed) for seed in range(self.replications)]

    def algorithms(self) -> Panel:
        series = {f"{m}-{r}": self.series(f"{m}-{r}") for m in ("lin", "neural") for r in _RULES}
        series |= {f"delayed neural-{r}": self.series(f"neural-{r}", Shape.UNIFORM) for r in _RULES}
        return Panel(f"Figure 1: {self.problem.name}", series)

    def delays(self) -> Panel:
        policy = f"neural-{self.featured_rule}"
        series = {str(shape): self.series(policy, shape) for shape in _DELAYS}
        return Panel(f"Figure 2: {policy} on {self.problem.name}", series)

    def claims(self) -> list[Claim]:
        runs, by_delay, rule = self.algorithms().series, self.delays().series, self.featured_rule
        contrasts = {
            "without delay, neural beats linear": [
                beats(runs[f"neural-{r}"], runs[f"lin-{r}"]) for r in _RULES
            ],
            f"delayed neural-{rule} is within {_CLOSE - 1:.0%} of undelayed lin-{rule}": [
                beats(runs[f"delayed neural-{rule}"], runs[f"lin-{rule}"], _CLOSE)
            ],
            **{
                f"{model}-ts beats {model}-ucb": [beats(runs[f"{model}-ts"], runs[f"{model}-ucb"])]
                for model in ("lin", "neural", "delayed neural")
            },
            "Pareto delays cost least": [
                beats(by_delay["pareto"], by_delay[other]) for other in ("uniform", "exponential")
            ],
        }
        where = f"{'Preset' if self.preset else 'Defaults'}, {self.problem.name}"
        return [Claim(f"{where}: {text}", each) for text, each in contrasts.items()]


def study(
    mnist: Problem, mushroom: Problem, replications: int, rounds: int, preset_rounds: int
) -> Study:
    figures, claims = [], []
    for name, preset in [("defaults", False), ("preset", True)]:
        on_mnist = preset_rounds if preset else rounds
        on_mushroom = _MUSHROOM_FACTOR * preset_rounds if preset else rounds
        variants = [
            _Variant(mnist, "ts", preset, on_mnist, replications),
            _Variant(mushroom, "ucb", preset, on_mushroom, replications),
        ]
        rows = [[each.algorithms() for each in variants], [each.delays() for each in variants]]
        settings = "the paper's settings" if preset else "belated's defaults"
        title = f"Moghimi et al., with {settings}: mean delay {_MEAN_DELAY}, {replications} runs"
        figures.append(Figure(f"neural-{name}", title, rows))
        claims += [claim for each in variants for claim in each.claims()]
    return Study("cumulative", figures, claims)
