"""Who plays in the comparison, and every setting that the peers may choose from."""

import itertools
from dataclasses import dataclass

from belated_sim.delays import RandomDelay
from belated_sim.players import InProcessPlayer, Player
from belated_sim.problems import Json
from belated_sim.replay import Game
from belated_sim.trials import Trial
from benchmarks.peers import LinUcb, VowpalWabbit
from benchmarks.windows import FixedWindow

BELATED, VW, LINUCB = "belated", "Vowpal Wabbit", "LinUCB"

_PEERS: dict[str, list[Json]] = {
    VW: [
        {"flags": flags}
        for flags in [
            "--epsilon 0.05",
            "--bag 5",
            "--squarecb",
            "--squarecb --gamma_scale 100",
            "--squarecb --gamma_scale 1000",
            "--squarecb --gamma_scale 100 -l 0.1",
            "--squarecb --gamma_scale 100 -l 0.02",
            "--squarecb --gamma_scale 30 -l 0.003 --power_t 0",
        ]
    ],
    LINUCB: [
        {"alpha": alpha, "ridge": ridge}
        for alpha, ridge in itertools.product([0.1, 0.3, 1], [1, 30, 300, 3000])
    ],
}
_WINDOWS = [0.25, 1, 4]  # in mean delays
_LONG_DELAY = 100  # rounds. Below it, waiting is so cheap that only the longest window is tried.


@dataclass(frozen=True)
class Entry(Trial):
    """Its policy has a contender's name, that one's settings, and perhaps a fixed window."""

    def player(self) -> Player:
        settings = dict(self.policy)
        name, window = settings.pop("name"), settings.pop("window", None)
        player: Player
        if name == BELATED:
            joined = {"missing_reward": None} if window else {}
            player = InProcessPlayer(self.game.settings("auto", self.seed) | joined)
        else:
            peer = VowpalWabbit if name == VW else LinUcb
            player = peer(self.game.problem, self.seed, **settings)
        return FixedWindow(player, window) if window else player


def windows(game: Game) -> list[int]:
    assert isinstance(game.delay, RandomDelay)
    multiples = _WINDOWS if game.delay.mean > _LONG_DELAY else _WINDOWS[-1:]
    return [round(multiple * game.delay.mean) for multiple in multiples]


def choices(peer: str, game: Game) -> list[Json]:
    joins = [{"window": length} for length in windows(game)] if game.successes_only else [{}]
    return [{"name": peer, **settings, **join} for settings in _PEERS[peer] for join in joins]
