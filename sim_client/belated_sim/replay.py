"""One run: a player meets a problem round by round, and hears of its rewards late."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from belated_sim.delays import Delay, DelayQueue
from belated_sim.players import Player
from belated_sim.problems import Json, Problem

START = 1_767_225_600  # Replayed round t happens t seconds after this.


class Step(NamedTuple):
    regret: float
    best: float  # the best arm's mean reward


@dataclass(frozen=True)
class Game:
    problem: Problem
    delay: Delay
    rounds: int
    sync_every: int = 10
    successes_only: bool = False  # whether a reward of zero goes unreported
    live: bool = False  # on the real clock, with no syncs

    def settings(self, policy: str | Json, seed: int) -> Json:
        return {
            "policy": policy,
            "seed": seed,
            "replay": not self.live,
            "missing_reward": 0 if self.successes_only else None,
        }

    def play(self, player: Player, seed: int) -> Iterator[Step]:
        """One seed gives every player the same rounds and delays."""
        problem_rng, delay_rng = np.random.default_rng(seed).spawn(2)
        pending = DelayQueue[Json]()
        for now, this in zip(range(self.rounds), self.problem.rounds(problem_rng), strict=False):
            request = {"context": this.context, "arms": this.arms, "top": 1, **self._at(now)}
            answer = player.decide(request)

            arm = answer["arm"]
            delay, reward = self.delay.draw(delay_rng, now, self.rounds), this.rewards[arm]
            if delay is not None and (reward or not self.successes_only):
                due = now + math.ceil(delay * this.slowness.get(arm, 1))
                report = {"decision_id": answer["decision_id"], "reward": reward, **self._at(due)}
                pending.put(due, report)

            if self.live:
                player.reward(pending.pop_due(now))
            elif (now + 1) % self.sync_every == 0:
                player.reward(pending.pop_due(now))
                player.sync()
            best = max(this.means.values())
            yield Step(best - this.means[arm], best)

    def _at(self, round_number: int) -> Json:
        return {} if self.live else {"timestamp": START + round_number}
