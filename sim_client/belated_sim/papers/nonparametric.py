"""The experiments of Arya and Yang, "To update or not to update?"."""

from collections.abc import Iterable

from belated_sim.papers.setups import CURVES, PaperDelay, Setup
from belated_sim.papers.study import Claim, Figure, Panel, Series, Study, beats
from belated_sim.simulation import Simulation
from belated_sim.trials import Trial

ROUNDS = 8000
REPLICATIONS = 60
_FORCED_ROUNDS = 30
SEQUENCES = {  # each figure's h and π
    1: ("log^-1 n", "log^-1 n"),
    2: ("log^-1 n", "log^-2 n"),
    3: ("n^-1/4", "n^-1/4"),
    4: ("n^-1/4", "log^-1 n"),
}
_DELAYS = (3, 4)

Cells = dict[tuple[int, int], dict[str, Series]]  # by setup and delay, and then by policy


def study(figures: Iterable[int], replications: int, rounds: int, sync_every: int) -> Study:
    drawn, claims = [], []
    for number in figures:
        cells = _cells(number, replications, rounds, sync_every)
        rows = [
            [
                Panel(f"Setup {setup}", functions=CURVES[setup]),
                *(Panel(f"Setup {setup}, Delay {delay}", cells[setup, delay]) for delay in _DELAYS),
            ]
            for setup in CURVES
        ]
        bandwidth, pi = SEQUENCES[number]
        title = f"Arya and Yang, Figure {number}: h = {bandwidth}, π = {pi}, {replications} runs"
        drawn.append(Figure(f"nonparametric-{number}", title, rows))
        claims += _claims(number, cells)
    return Study("per-round", drawn, claims)


def _cells(figure: int, replications: int, rounds: int, sync_every: int) -> Cells:
    bandwidth, pi = SEQUENCES[figure]
    parameters = {"bandwidth": bandwidth, "pi": pi, "forced_rounds": _FORCED_ROUNDS}
    policies = ["eta1", "eta2", "eta-adaptive"] if figure == 1 else ["eta1", "eta2"]

    def series(setup: int, delay: int, policy: str) -> Series:
        sim = Simulation(Setup(setup), PaperDelay(delay), rounds, sync_every)
        return [Trial(sim, {"name": policy, **parameters}, seed) for seed in range(replications)]

    return {
        (setup, delay): {policy: series(setup, delay, policy) for policy in policies}
        for setup in CURVES
        for delay in _DELAYS
    }


def _claims(figure: int, cells: Cells) -> list[Claim]:
    claims = []
    for setup in CURVES:
        winner, loser = ("eta1", "eta2") if setup <= 2 else ("eta2", "eta1")
        gaps = {d: beats(cells[setup, d][winner], cells[setup, d][loser]) for d in _DELAYS}
        where = f"Figure {figure}, Setup {setup}"
        claims += [Claim(f"{where}, Delay {d}: {winner} wins", [gaps[d]]) for d in _DELAYS]
        if figure == 1:
            wider, narrower = (4, 3) if setup <= 2 else (3, 4)
            growth = [*gaps[wider], *((-weight, series) for weight, series in gaps[narrower])]
            claims.append(Claim(f"{where}: its lead is larger under Delay {wider}", [growth]))
    for (setup, delay), cell in cells.items():
        if "eta-adaptive" in cell:
            contrasts = [beats(cell["eta-adaptive"], cell[other]) for other in ("eta1", "eta2")]
            text = f"Ours, Setup {setup}, Delay {delay}: eta-adaptive beats both"
            claims.append(Claim(text, contrasts))
    return claims
