"""An invented shop, where about one decision in twenty succeeds and only successes are reported."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.special import expit

from belated_sim.problems import Json, Round

_BASE_LOG_ODDS = -3.1
_PLATFORMS = ["android", "ios", "web", "kiosk"]
_PLATFORM_SHARES = [0.4, 0.3, 0.25, 0.05]
_CATEGORIES = ["books", "garden", "kitchen", "outdoors", "tools", "toys"]
_SEGMENTS = 6


class _Shopper(NamedTuple):
    platform: int
    segment: int
    spending: float  # in standard deviations of the basket's logarithm
    favourite: int

    @classmethod
    def draw(cls, rng: Generator) -> "_Shopper":
        platform = int(rng.choice(len(_PLATFORMS), p=_PLATFORM_SHARES))
        segment = int(rng.binomial(_SEGMENTS - 1, 0.35))
        return cls(platform, segment, rng.normal(), int(rng.integers(len(_CATEGORIES))))

    def context(self, rng: Generator) -> Json:
        """The last four features are noise, and only the catalogue heeds the favourite."""
        return {
            "platform": _PLATFORMS[self.platform],
            "segment": f"segment-{self.segment}",
            "basket": round(40 * 2**self.spending, 2),
            "favourite": _CATEGORIES[self.favourite],
            "campaign": f"campaign-{rng.integers(15)}",
            "weekday": int(rng.integers(7)),
            "days_away": int(rng.exponential(20)),
            "member": bool(rng.random() < 0.3),
        }


class _Preferences:
    """How each offer appeals by platform, by segment, and past some size of basket."""

    def __init__(self, offers: int, rng: Generator) -> None:
        self._quality = rng.normal(0, 0.25, offers)
        self._by_platform = rng.normal(0, 0.4, (len(_PLATFORMS), offers))
        self._by_segment = rng.normal(0, 0.35, (_SEGMENTS, offers))
        self._steps, self._thresholds = rng.normal(0, 0.45, offers), rng.normal(0, 0.7, offers)

    def appeal(self, shopper: _Shopper) -> NDArray[np.float64]:
        by_basket = self._steps * np.tanh(2 * (shopper.spending - self._thresholds))
        by_kind = self._by_platform[shopper.platform] + self._by_segment[shopper.segment]
        return self._quality + by_kind + by_basket


@dataclass(frozen=True)
class Offers:
    """The same eight arms in every round."""

    name: str
    drift_every: int | None = None  # rounds
    slowest: float = 1  # Each arm's delays are up to this many times longer, or shorter.

    def rounds(self, rng: Generator) -> Iterator[Round]:
        arms = [f"offer-{number}" for number in range(8)]
        delay_factors = {arm: self.slowest ** rng.uniform(-1, 1) for arm in arms}
        while True:
            preferences = _Preferences(len(arms), rng)
            for _ in itertools.islice(itertools.count(), self.drift_every):
                shopper = _Shopper.draw(rng)
                outcomes = _outcomes(arms, preferences.appeal(shopper), rng)
                yield Round(shopper.context(rng), arms, *outcomes, delay_factors)


@dataclass(frozen=True)
class Catalogue:
    """Fifteen products with a category, a price and a hidden quality. The oldest makes way."""

    name: str
    new_product_every: int = 150  # rounds

    def rounds(self, rng: Generator) -> Iterator[Round]:
        by_platform = rng.normal(0, 0.35, (len(_PLATFORMS), len(_CATEGORIES)))
        shelf = rng.normal(size=(15, 2))  # how dear each is, and its quality
        categories = rng.integers(len(_CATEGORIES), size=len(shelf))
        for oldest in itertools.count():
            ids = [f"product-{oldest + place}" for place in range(len(shelf))]
            log_price, quality = shelf.T
            arms: list[str | Json] = [
                {"id": name, "features": {"category": _CATEGORIES[kind], "price": price}}
                for name, kind, price in zip(
                    ids, categories, np.round(25 * 1.6**log_price, 2).tolist(), strict=True
                )
            ]
            for _ in range(self.new_product_every):
                shopper = _Shopper.draw(rng)
                appeal = 0.35 * quality + by_platform[shopper.platform, categories]
                appeal += 0.8 * (categories == shopper.favourite)
                appeal += 0.25 * shopper.spending * log_price
                yield Round(shopper.context(rng), arms, *_outcomes(ids, appeal, rng))
            shelf = np.vstack([shelf[1:], rng.normal(size=2)])
            categories = np.append(categories[1:], rng.integers(len(_CATEGORIES)))


def _outcomes(arms: list[str], appeal: NDArray[np.float64], rng: Generator) -> tuple[Json, Json]:
    """Each arm's mean, and what it would pay this time."""
    means = dict(zip(arms, expit(_BASE_LOG_ODDS + appeal).tolist(), strict=True))
    luck = rng.random()
    return means, {arm: float(luck < mean) for arm, mean in means.items()}
