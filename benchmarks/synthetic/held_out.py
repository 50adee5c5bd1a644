"""The four problems that the default policy is reported on, and never tuned on."""

import itertools
from collections.abc import Iterator

import numpy as np
from numpy.random import Generator

from belated_sim.problems import Json, Round
from benchmarks.synthetic.outcomes import bernoulli, named, numbered


def sounds(rng: Generator) -> Iterator[Round]:
    """30 classes of uneven frequency. One arm is right, and the context is a spectrum of 48 bands.

    A class has four peaks. Each of five speakers shifts, widens and tilts them.
    """
    arms, bands = numbered("sound", 30), np.linspace(0, 1, 48)
    shares = rng.dirichlet(np.full(len(arms), 4))
    peaks, heights = rng.uniform(0.05, 0.95, (len(arms), 4)), rng.uniform(0.4, 1, (len(arms), 4))
    speakers = rng.normal([0, 0.045, 0], [0.02, 0.005, 0.2], (5, 3))
    while True:
        label = rng.choice(len(arms), p=shares)
        shift, width, tilt = speakers[rng.integers(len(speakers))]
        places = peaks[label] + shift + rng.normal(0, 0.015, 4)
        curves = np.exp(-0.5 * ((bands[:, None] - places) / width) ** 2)
        spectrum = curves @ (heights[label] * rng.lognormal(0, 0.25, 4)) + tilt * bands
        spectrum = spectrum * rng.lognormal(0, 0.2) + rng.normal(0, 0.08, len(bands))
        right = named(arms, (np.arange(len(arms)) == label).astype(float))
        yield Round({"spectrum": spectrum.round(3).tolist()}, arms, right, right)


def questions(rng: Generator) -> Iterator[Round]:
    """A question's embedding, of length 1, and 36 articles that have no features.

    A question mixes two of 20 topics, whose frequencies follow Zipf's law. Three articles help
    with each topic, to different degrees. As in text, all embeddings share a direction.
    """
    arms, topics, size = numbered("article", 36), 20, 64
    shares = 1 / np.arange(1, topics + 1)
    shares /= shares.sum()
    directions = rng.normal(size=(5, size))[np.arange(topics) % 5] + rng.normal(size=(topics, size))
    common = rng.normal(0, 1.5, size)
    helps = np.tile(rng.uniform(0.02, 0.12, len(arms)), (topics, 1))
    for row in helps:
        row[rng.choice(len(arms), 3, replace=False)] = rng.uniform(0.25, 0.85, 3)
    while True:
        pair, main = rng.choice(topics, 2, p=shares), rng.beta(5, 1)
        mix = np.array([main, 1 - main])
        vector = common + mix @ directions[pair] + rng.normal(size=size)
        context = {"question": (vector / np.linalg.norm(vector)).round(4).tolist()}
        yield Round(context, arms, *bernoulli(arms, mix @ helps[pair], rng))


def banners(rng: Generator) -> Iterator[Round]:
    """150 arms, of which a random 50 are on offer. A few are far better, whatever the context."""
    ids, browsers = numbered("banner", 150), ["chrome", "safari", "firefox", "edge"]
    rates = rng.beta(1.5, 20, len(ids))
    while True:
        offered = np.sort(rng.permutation(len(ids))[:50])
        arms = [ids[place] for place in offered]
        context = {"browser": browsers[rng.integers(len(browsers))], "hour": int(rng.integers(24))}
        yield Round(context, arms, *bernoulli(arms, rates[offered], rng))


def renewals(rng: Generator) -> Iterator[Round]:
    """About 2% renew. The nine arms pair a channel with a pitch, and slow channels report later.

    The channel that works depends on the plan and the tenure together. The pitch depends on
    usage, and its effect rises and then falls. Many customers are gone, whatever is sent.
    """
    channels, pitches = ["push", "email", "post"], ["discount", "upgrade", "reminder"]
    pairs, plans = list(itertools.product(channels, pitches)), ["monthly", "yearly"]
    ids = [f"{channel}-{pitch}" for channel, pitch in pairs]
    arms: list[str | Json] = [
        {"id": name, "features": {"channel": channel, "pitch": pitch}}
        for name, (channel, pitch) in zip(ids, pairs, strict=True)
    ]
    delay_factors = named(ids, np.repeat([0.2, 1, 2.5], len(pitches)))
    reach = rng.lognormal(0, 0.3, len(channels)) * rng.lognormal(0, 0.45, (2, 2, len(channels)))
    best_usage, pull = rng.permutation([-1, 0, 1]), rng.uniform(0.8, 2.5, len(pitches))
    loyal_after, gone_after = rng.uniform(10, 24), rng.uniform(30, 60)
    while True:
        plan, months = rng.integers(len(plans)), int(rng.exponential(24))
        usage, idle = rng.normal(), int(rng.exponential(35))
        appeal = 1 + pull * np.exp(-((usage - best_usage) ** 2))
        rates = np.outer(reach[plan, int(months > loyal_after)], appeal).ravel()
        rates *= 0.002 if idle > gone_after else 0.014
        context = {
            "plan": plans[plan],
            "months": months,
            "minutes_used": round(120 * 2**usage),
            "days_idle": idle,
            "country": f"country-{rng.integers(12)}",
        }
        yield Round(context, arms, *bernoulli(ids, rates, rng), delay_factors)
