import itertools

import numpy as np
import pytest

from belated_sim.presets import SCENARIOS
from belated_sim.scenarios import Offers
from belated_sim.simulation import START


def rounds(problem, count, seed=0):
    return list(itertools.islice(problem.rounds(np.random.default_rng(seed)), count))


@pytest.mark.parametrize("name", SCENARIOS)
def test_rewards_are_rare_and_have_the_stated_means(name):
    played = rounds(SCENARIOS[name].problem, 4000)
    means = np.mean([list(each.means.values()) for each in played])
    assert 0.03 < means < 0.09
    assert np.mean([list(each.rewards.values()) for each in played]) == pytest.approx(
        means, abs=0.01
    )
    assert played[:5] == rounds(SCENARIOS[name].problem, 5)


def test_the_catalogue_turns_over_and_a_product_keeps_its_features():
    arms = [arm for each in rounds(SCENARIOS["catalogue"].problem, 1500) for arm in each.arms]
    assert len({arm["id"] for arm in arms}) == len({str(arm) for arm in arms}) == 15 + 9


def test_tastes_change_when_they_are_due():
    steady, drifting = rounds(Offers(""), 101), rounds(Offers("", drift_every=100), 101)
    assert steady[:100] == drifting[:100]
    assert steady[100].means != drifting[100].means


def test_each_arms_rewards_come_at_its_own_pace():
    sim, made, delays = SCENARIOS["conversions"], {}, {}

    class Timer:
        """Takes the arms in turn."""

        def decide(self, request):
            number, arms = len(made), request["arms"]
            made[number] = arms[number % len(arms)], request["timestamp"]
            return {"decision_id": number, "arm": made[number][0]}

        def sync(self):
            pass

        def reward(self, reports):
            for report in reports:
                arm, decided_at = made[report["decision_id"]]
                if decided_at < START + sim.rounds / 2:
                    delays.setdefault(arm, []).append(report["timestamp"] - decided_at)

    list(sim.run(Timer(), seed=0))
    means = [np.mean(each) for each in delays.values()]
    assert max(means) > 2.5 * min(means)
