"""A slow, literal transcription of Algorithms 1 and 2, run beside the service's version."""

from math import log, sqrt

import numpy as np
import pytest
import torch
from scipy.stats import norm

from belated import Bandit
from belated_sim.delays import DelayQueue
from tests.helpers import estimates, probabilities

ARMS, D, M, ROUNDS = ["a", "b"], 3, 6, 40
LAMBDA, ETA, NU, DELTA, S = 0.8, 0.002, 0.7, 0.05, 1e-4


class Transcription:
    def __init__(self, layers, policy):
        self.shapes, self.L, self.policy = [w.shape for w in layers], len(layers), policy
        self.theta = self.theta_0 = torch.tensor(np.concatenate([w.ravel() for w in layers]))
        self.Z = LAMBDA * torch.eye(len(self.theta), dtype=torch.float64)
        self.revealed, self.gamma = [], None

    def f(self, x, theta):
        """Eq. 3."""
        parts = theta.split([rows * columns for rows, columns in self.shapes])
        *hidden, last = [part.reshape(s) for part, s in zip(parts, self.shapes, strict=True)]
        for w in hidden:
            x = torch.relu(x @ w.T)
        return sqrt(M) * (x @ last.T).squeeze(-1)

    def g(self, x):
        return torch.func.grad(lambda theta: self.f(x, theta))(self.theta)

    def score(self, x):
        """f and the root in line 6."""
        g = self.g(x)
        return float(self.f(x, self.theta)), sqrt(g @ torch.linalg.inv(self.Z) @ g / M)

    def end_round(self, t, arrived):
        """Lines 10 to 13."""
        self.revealed += arrived
        for x, _ in arrived:
            self.Z = self.Z + torch.outer(self.g(x), self.g(x)) / M
        if self.revealed:
            steps = t if self.policy["steps"] == "t" else self.policy["steps"]
            self.theta = self.train_nn(steps)
            self.gamma = self.equation_5(steps)

    def train_nn(self, steps):
        """Algorithm 2."""
        x = torch.stack([x for x, _ in self.revealed])
        r = torch.tensor([r for _, r in self.revealed], dtype=torch.float64)

        def loss(theta):
            pull = M * LAMBDA * ((theta - self.theta_0) ** 2).sum() / 2
            total = ((self.f(x, theta) - r) ** 2).sum() / 2 + pull
            return total if self.policy["loss"] == "sum" else total / len(r)

        theta = self.theta_0 if self.policy["start"] == "initial" else self.theta
        for _ in range(steps):
            theta = theta - ETA * torch.func.grad(loss)(theta)
        return theta

    def equation_5(self, steps):
        n, depth, lam = len(self.revealed), self.L, LAMBDA
        c1, c2, c3 = self.policy.get("constants", [1, 1, 1])
        ratio = float(torch.logdet(self.Z)) - len(self.Z) * log(lam)
        k = M ** (-1 / 6) * sqrt(log(M))
        return sqrt(1 + c1 * k * depth**4 * n ** (7 / 6) * lam ** (-7 / 6)) * (
            NU * sqrt(ratio + c2 * k * depth**4 * n ** (5 / 3) * lam ** (-1 / 6) - 2 * log(DELTA))
            + sqrt(lam) * S
        ) + (lam + c3 * n * depth) * (
            (1 - ETA * M * lam) ** (steps / 2) * sqrt(n / lam)
            + k * depth ** (7 / 2) * n ** (5 / 3) * lam ** (-5 / 3) * (1 + sqrt(n / lam))
        )


def encode(context, arm):
    """The disjoint encoding, twice over, at unit length."""
    x = np.kron(np.eye(len(ARMS))[ARMS.index(arm)], context)
    return torch.tensor(np.concatenate([x, x]) / (sqrt(2) * np.linalg.norm(x)))


def initial_layers(learner):
    """The service's θ₀ as the paper lays it out, with W₁ = (W, 0; 0, W)."""
    *later, blocks = (array.astype(float) for array in learner.trainer.training.weights.initial)
    w = sqrt(2) * np.vstack([blocks[learner.layout.heads[arm]][:, : M // 2] for arm in ARMS]).T
    return [np.kron(np.eye(2), w), *(layer.T for layer in later)]


def play(policy):
    """What the service did in each round: its context, answer, γ, and the rewards revealed."""
    bandit = Bandit(policy=policy, arms=ARMS, missing_reward=None, replay=True, seed=2)
    rng, rounds, pending = np.random.default_rng(0), [], DelayQueue()
    for t in range(1, ROUNDS + 1):
        context, scorer = rng.normal(size=D), bandit._snapshot.scorer
        answer = bandit.decide(context={"x": context.tolist()}, decision_id=t, timestamp=t)
        reward = ((context[0] > 0) == (answer["arm"] == "a")) + rng.normal(0, 0.03)
        pending.put(t + rng.integers(5), (t, encode(context, answer["arm"]), reward))
        revealed = pending.pop_due(t)
        for s, _, reward in revealed:
            bandit.reward(s, reward, timestamp=t)
        bandit.sync()
        rounds.append((context, answer, scorer, [(x, r) for _, x, r in revealed]))
    return rounds, initial_layers(bandit._learner)


@pytest.mark.parametrize(
    "variant",
    [
        {"name": "neural-ucb", "steps": "t", "start": "previous", "loss": "sum"},
        {
            "name": "neural-ucb",
            "steps": 9,
            "start": "initial",
            "loss": "sum",
            "constants": [2, 0, 3],
        },
        {
            "name": "neural-ucb",
            "steps": 9,
            "start": "previous",
            "loss": "sum",
            "gamma": 0.3,
            "depth": 3,
        },
        {"name": "neural-ts", "steps": "t", "start": "previous", "loss": "mean"},
    ],
    ids=str,
)
def test_the_service_agrees_with_the_transcription_round_for_round(variant):
    policy = {
        "preset": "paper",
        "width": M,
        "regularization": LAMBDA,
        "learning_rate": ETA,
        "nu": NU,
    }
    rounds, layers = play(policy | variant)
    paper, compared = Transcription(layers, variant), 0
    for t, (context, answer, scorer, arrived) in enumerate(rounds, 1):
        # An arm gets its block of W₁ with its first reward. Until then a stand-in scores it.
        if scorer and len(scorer.heads) == len(ARMS):
            f, root = np.array([paper.score(encode(context, arm)) for arm in ARMS]).T
            shown = f.clip(scorer.reward_scale.lowest, scorer.reward_scale.highest)
            assert [estimates(answer)[arm] for arm in ARMS] == pytest.approx(shown, abs=1e-4)
            if variant["name"] == "neural-ts":
                first_wins = norm.cdf((f[0] - f[1]) / (NU * sqrt(LAMBDA) * np.hypot(*root)))
                assert probabilities(answer)["a"] == pytest.approx(first_wins, abs=0.003)
            else:
                gamma = variant.get("gamma", paper.gamma)
                assert scorer.rule.gamma == pytest.approx(gamma, rel=1e-5)
                assert answer["arm"] == ARMS[np.argmax(f + gamma * root)]
            compared += 1
        paper.end_round(t, arrived)
    assert compared >= ROUNDS - 12
    assert (paper.theta - paper.theta_0).abs().max() > 0.02
