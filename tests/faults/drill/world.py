"""Visitors whose chance of buying each arm is known, and what a model earns from them."""

import random
from dataclasses import dataclass
from statistics import fmean

from belated import Bandit

ARMS = ["mug", "lamp", "book", "tent", "bike"]
REGIONS = ["north", "east", "south", "west"]
CONTEXTS = [{"region": it, "device": on} for it in REGIONS for on in ("phone", "desktop")]
ITEMS = [{"id": arm} for arm in ARMS]
# Both have the default policy. One is told its rewards, and the other gets them from events.
SETTINGS = {
    "offers": {"arms": ARMS},
    "shop": {"catalog": "shop", "event_rewards": {"purchase": 1}},
}

_SHARE_LATE = 0.4
_MEAN_DELAY = 1 / 60  # of the drill's length
_SYNCS = 60  # of the undisturbed bandit
_EPOCH = 1_700_000_000


def chance(context, arm):
    """Each region has a favourite, but on phones the north has another."""
    is_exception = context == {"region": "north", "device": "phone"}
    favourite = ARMS[-1 if is_exception else REGIONS.index(context["region"])]
    return 0.7 if arm == favourite else 0.1 + 0.04 * ARMS.index(arm)


@dataclass(frozen=True)
class Visitor:
    id: str
    bandit: str
    comes_at: float  # in seconds since the start
    context: dict[str, str]
    luck: float
    delay: float  # of the reward, if there is one

    def request(self):
        return {"context": self.context, "decision_id": self.id, "subject": self.id}

    def buys(self, arm):
        return self.luck < chance(self.context, arm)

    def event(self, kind, arm):
        return {"subject": self.id, "item": arm, "kind": kind, "event_id": f"{self.id}-{kind}"}


@dataclass(frozen=True)
class World:
    seed: int
    seconds: float

    def visitor(self, number, now):
        """The west comes only in the second half, so a model that stops learning falls behind."""
        rng = random.Random(f"{self.seed}-{number}")
        contexts = CONTEXTS if now > self.seconds / 2 else CONTEXTS[:-2]
        is_late = rng.random() < _SHARE_LATE
        delay = is_late * rng.expovariate(1 / (_MEAN_DELAY * self.seconds))
        bandit = list(SETTINGS)[number % len(SETTINGS)]
        return Visitor(f"v{number}", bandit, now, rng.choice(contexts), rng.random(), delay)


def earnings(decide):
    """The expected reward of a decision, by the probabilities that the answers give."""

    def of(context):
        ranking = decide(context=context, subject="newcomer", defer=True)["ranking"]
        return sum(each["probability"] * chance(context, each["arm"]) for each in ranking)

    return fmean(map(of, CONTEXTS))


def undisturbed_earnings(name, visitors, seed):
    """Of a bandit in this process that meets these visitors at the same times."""
    bandit, due, now = Bandit(**SETTINGS[name], seed=seed, replay=True), [], _EPOCH
    has_catalog = "catalog" in SETTINGS[name]
    if has_catalog:
        bandit.put_items(ITEMS)

    def reward_until(moment):
        for at, visitor, arm in sorted((it for it in due if it[0] <= moment), key=lambda it: it[0]):
            if has_catalog:
                bandit.send_events([visitor.event("purchase", arm) | {"occurred_at": at}])
            else:
                bandit.reward(visitor.id, 1, timestamp=at)
        due[:] = [it for it in due if it[0] > moment]
        bandit.sync()

    for count, visitor in enumerate(sorted(visitors, key=lambda it: it.comes_at), 1):
        now = _EPOCH + visitor.comes_at
        arm = bandit.decide(**visitor.request(), timestamp=now)["arm"]
        if has_catalog:
            bandit.send_events([visitor.event("view", arm) | {"occurred_at": now}])
        if visitor.buys(arm):
            due.append((now + visitor.delay, visitor, arm))
        if count % (len(visitors) // _SYNCS + 1) == 0:
            reward_until(now)
    reward_until(now)
    return earnings(lambda **request: bandit.decide(**request, timestamp=now))
