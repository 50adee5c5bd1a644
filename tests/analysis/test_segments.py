"""`python -m benchmarks.segments` runs these worlds many times, and with the default policy too."""

import numpy as np
import orjson
import pytest
from scipy.stats import multivariate_normal

from belated.analysis.segments import search
from belated.analysis.segments.statistics import _SIZES, Likelihood
from belated.analysis.segments.trials import trials_of
from belated.domain.settings import Settings
from belated.store.reports.samples import SampledDecision
from benchmarks.segments import WORLDS, segments, winners


@pytest.mark.parametrize("name", [name for name in WORLDS if not WORLDS[name].feature])
def test_none_is_claimed_where_one_arm_is_best_for_all(name):
    assert segments(WORLDS[name], rounds=3000, seed=1) == []


@pytest.mark.parametrize("name", [name for name in WORLDS if WORLDS[name].feature])
def test_the_true_groups_and_their_arms_are_found(name):
    [found] = segments(WORLDS[name], rounds=6000, seed=1)
    assert (found["feature"], winners(found)) == (WORLDS[name].feature, WORLDS[name].best)


def found_in(contexts, likes_a, probability=0.5):
    """An arm pays 1 to those who like it, and nothing to the others."""
    rng, decisions = np.random.default_rng(0), []
    for time, context in enumerate(contexts):
        arm, other = rng.permutation(["a", "b"]).tolist()
        ranking = orjson.dumps([[arm, probability, None], [other, 1 - probability, None]])
        reward = float((arm == "a") == likes_a(context))
        asked = orjson.dumps(context), '["a","b"]', ranking
        decisions.append(SampledDecision(time, time, *asked, [arm], False, reward, 0))
    trials = trials_of(decisions, Settings(missing_reward=None), len(contexts))
    return {each["feature"]: winners(each) for each in search.find(trials)}


@pytest.mark.parametrize(
    ("context", "likes_a", "expected"),
    [
        (
            lambda n: {"price": n % 97 / 7 - 5, "cents": n % 97 // 10},
            lambda c: c["price"] < -2.5,
            {"price": {"under -2.5": "a", "-2.5 and over": "b"}},
        ),
        (lambda n: {"flag": n % 2}, lambda c: c["flag"], {"flag": {"0": "b", "1": "a"}}),
        (
            lambda n: {"age": n % 50} if n % 3 else {},
            lambda c: "age" in c,
            {"age": {"present": "a", "(missing)": "b"}},
        ),
        (
            lambda n: {"tags": ["new", "sale" if n % 3 else "gift", f"t{n % 2}"][: 3 - n % 2]},
            lambda c: "t0" in c["tags"],
            {"tags: t0": {"yes": "a", "no": "b"}},
        ),
        (
            lambda n: {"town": "Bern" if n % 2 else f"village-{n}"},
            lambda c: c["town"] == "Bern",
            {"town": {"Bern": "a", "(other)": "b"}},
        ),
    ],
    ids=["a proxy", "a flag", "a missing number", "tags", "rare values"],
)
def test_each_kind_of_feature(context, likes_a, expected):
    assert found_in(list(map(context, range(600))), likes_a) == expected


def test_a_policy_that_draws_nothing_at_random_shows_nothing():
    assert found_in([{"flag": n % 2} for n in range(600)], lambda c: c["flag"], probability=1) == {}


def test_the_evidence_is_the_ratio_of_two_normal_densities():
    rng, groups, arms = np.random.default_rng(0), 3, 2
    estimates, precisions = rng.normal(0, 0.3, (groups, arms)), rng.uniform(20, 90, (groups, arms))
    likelihood = Likelihood(precisions[..., None] * np.eye(arms), precisions * estimates)

    def density(own_size):
        shared = _SIZES.max() ** 2 * np.tile(np.eye(arms), (groups, groups))
        covariance = shared + np.diag(own_size**2 + 1 / precisions.ravel())
        return multivariate_normal(cov=covariance).pdf(estimates.ravel())

    ratio = np.mean([density(size) for size in _SIZES.ravel()]) / density(0)
    assert likelihood.evidence_of_difference() == pytest.approx(np.log(ratio))
