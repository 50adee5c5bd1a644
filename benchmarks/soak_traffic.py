"""What the soak sends: many bandits, an endless stream of users, and a large catalogue."""

import numpy as np

from belated_client import Decision, RewardRequest
from belated_sim.problems import Json

ARMS = 100_000
_USERS = 1_000_000
_OFFERED = 10
_CATEGORIES = 20


class Traffic:
    """The nth bandit gets a share of the decisions that is proportional to 1/n."""

    def __init__(self, bandits: int) -> None:
        self.names = [f"bandit-{rank}" for rank in range(1, bandits + 1)]
        weights = 1 / np.arange(1, bandits + 1)
        self._shares = weights / weights.sum()
        self._rng = np.random.default_rng(0)
        self.offered: set[int] = set()

    def requests(self, count: int) -> list[Json]:
        names = self._rng.choice(self.names, count, p=self._shares).tolist()
        return [
            {"bandit": name, "context": self._context(), "arms": self._arms()} for name in names
        ]

    def rewards(self, answers: list[Decision]) -> list[RewardRequest]:
        """One decision in ten pays, or more once the better half of the categories is found."""
        return [
            {"decision_id": answer["decision_id"], "reward": 1}
            for answer in answers
            if self._rng.random() < (0.15 if int(answer["arm"]) % 2 else 0.05)
        ]

    def _context(self) -> Json:
        user = int(self._rng.integers(_USERS))
        return {
            "user_id": f"user-{user}",
            "device": ("phone", "tablet", "desktop")[user % 3],
            "hour": int(self._rng.integers(24)),
            "basket": round(self._rng.lognormal(3), 2),
        }

    def _arms(self) -> list[Json]:
        arms = self._rng.choice(ARMS, _OFFERED, replace=False).tolist()
        self.offered.update(arms)
        return [
            {"id": str(arm), "features": {"category": f"c{arm % _CATEGORIES}", "price": arm % 97}}
            for arm in arms
        ]
