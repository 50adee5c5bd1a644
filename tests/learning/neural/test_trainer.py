import pytest

from belated import Bandit
from belated.learning.neural.designs import DenseDesign, DiagonalDesign


def test_the_preset_keeps_all_of_z_while_that_fits_and_then_its_diagonal():
    policy = {"name": "neural-ucb", "preset": "paper", "width": 32, "steps": 1}
    bandit, kinds = Bandit(policy=policy, missing_reward=None, seed=0), []
    for arm in ["a"] * 20 + ["b"]:
        answer = bandit.decide(context={"x": list(range(1, 71))}, arms=[arm])
        bandit.reward(answer["decision_id"], 1)
        bandit.sync()
        kinds.append(type(bandit._learner.trainer.design))
    assert kinds == [DenseDesign] * 20 + [DiagonalDesign]
    own_sums = bandit._learner.trainer.design.sums[-1].sum(axis=(1, 2))
    assert own_sums[2] / own_sums[3] == pytest.approx(20, rel=0.7), "it covers the earlier rewards"
