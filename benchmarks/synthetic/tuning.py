"""The four problems that the default policy may be tuned on."""

import string
from collections.abc import Iterator

import numpy as np
from numpy.random import Generator
from scipy.special import expit

from belated_sim.problems import Json, Round
from benchmarks.synthetic.outcomes import bernoulli, gaussian, named, numbered


def letters(rng: Generator) -> Iterator[Round]:
    """26 classes of three overlapping clusters each, in 16 correlated columns. One arm is right."""
    arms, columns = list(string.ascii_lowercase), numbered("measure", 16)
    centres = rng.normal(size=(len(arms), 1, 16)) + rng.normal(0, 1.2, (len(arms), 3, 16))
    mixing = rng.normal(size=(16, 16)) * 0.8 ** np.arange(16)
    offsets = rng.uniform(4, 10, 16)
    while True:
        label = rng.integers(len(arms))
        shape = centres[label, rng.integers(3)] + rng.normal(0, 0.7, 16)
        row = offsets + mixing @ shape + rng.normal(0, 0.1, 16)
        right = (np.arange(len(arms)) == label).astype(float)
        yield Round(named(columns, row.round(2)), arms, *gaussian(arms, right, 0.03, rng))


def ratings(rng: Generator) -> Iterator[Round]:
    """A user's vector and 40 films' vectors. Ratings are linear, with little noise.

    The films come in five genres, so several are nearly as good as the best.
    """
    ids, size = numbered("film", 40), 8
    films = rng.normal(size=(5, size))[rng.integers(5, size=len(ids))]
    films = ((films + rng.normal(0, 0.35, films.shape)) / size**0.5).round(3)
    taste = np.eye(size) + rng.normal(0, 0.2, (size, size))
    quality = 3 + films @ rng.normal(0, 0.2, size) + rng.normal(0, 0.05, len(ids))
    arms: list[str | Json] = [
        {"id": name, "features": {"embedding": film}}
        for name, film in zip(ids, films.tolist(), strict=True)
    ]
    while True:
        user = rng.normal(0, size**-0.5, size).round(3)
        means = quality + 1.5 * films @ taste @ user
        yield Round({"embedding": user.tolist()}, arms, *gaussian(ids, means, 0.1, rng))


def coupons(rng: Generator) -> Iterator[Round]:
    """60 arms and three features. Each arm works for one band of ages on some of the devices."""
    arms, devices = numbered("coupon", 60), ["phone", "tablet", "desktop"]
    base, gain = rng.uniform(0.02, 0.1, len(arms)), rng.uniform(0.05, 0.4, len(arms))
    middle, reach = rng.uniform(18, 75, len(arms)), rng.uniform(6, 18, len(arms))
    suits = rng.random((len(devices), len(arms))) < 0.6
    while True:
        age, device = int(rng.triangular(18, 32, 80)), rng.integers(len(devices))
        returning = bool(rng.random() < 0.4)
        rates = base + gain * (abs(age - middle) < reach) * suits[device]
        context = {"age": age, "device": devices[device], "returning": returning}
        yield Round(context, arms, *bernoulli(arms, rates * (1.3 if returning else 1), rng))


def donations(rng: Generator) -> Iterator[Round]:
    """About 3% give, late, and the amounts are log-normal. A larger request gets fewer gifts."""
    arms, sources = numbered("appeal", 6), ["search", "social", "email", "direct"]
    request = rng.permutation(np.linspace(-1, 1, len(arms)))
    log_odds = -3.7 - 0.5 * request + rng.normal(0, 0.3, len(arms))
    by_source = rng.normal(0, 0.45, (len(sources), len(arms)))
    spread = 1.2  # of an amount's logarithm
    while True:
        source, wealth = rng.integers(len(sources)), rng.normal()
        rates = expit(log_odds + by_source[source] + 0.35 * wealth * request)
        amounts = 25 * np.exp(0.5 * request + 0.3 * wealth)
        paid = (rng.random() < rates) * amounts * rng.lognormal(-(spread**2) / 2, spread)
        context = {
            "source": sources[source],
            "income": round(45_000 * 1.6**wealth),
            "hour": int(rng.integers(24)),
            "pages": int(rng.geometric(0.3)),
        }
        yield Round(context, arms, named(arms, rates * amounts), named(arms, paid))
