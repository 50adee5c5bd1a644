"""Invented problems with a known truth. A seed draws a problem's parameters as well as its rounds.

Change the default policy by what TUNING shows. HELD_OUT is for reporting only.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from numpy.random import Generator

from belated_sim.delays import RandomDelay, Shape
from belated_sim.problems import Round
from belated_sim.simulation import Simulation
from benchmarks.synthetic import held_out, tuning

_SHORT = RandomDelay(Shape.UNIFORM, 30)


@dataclass(frozen=True)
class Synthetic:
    name: str
    generate: Callable[[Generator], Iterator[Round]]

    def rounds(self, rng: Generator) -> Iterator[Round]:
        return self.generate(rng)


def _group(*simulations: Simulation) -> dict[str, Simulation]:
    return {sim.problem.name.lower(): sim for sim in simulations}


TUNING = _group(
    Simulation(Synthetic("Letters", tuning.letters), _SHORT, 4000),
    Simulation(Synthetic("Ratings", tuning.ratings), _SHORT, 3000),
    Simulation(Synthetic("Coupons", tuning.coupons), _SHORT, 8000, successes_only=True),
    Simulation(
        Synthetic("Donations", tuning.donations),
        RandomDelay(Shape.EXPONENTIAL, 500),
        20_000,
        successes_only=True,
    ),
)
HELD_OUT = _group(
    Simulation(Synthetic("Sounds", held_out.sounds), RandomDelay(Shape.NONE, 0), 3000),
    Simulation(Synthetic("Questions", held_out.questions), _SHORT, 5000),
    Simulation(Synthetic("Banners", held_out.banners), _SHORT, 8000, successes_only=True),
    Simulation(
        Synthetic("Renewals", held_out.renewals),
        RandomDelay(Shape.UNIFORM, 800),
        20_000,
        successes_only=True,
    ),
)
