"""Small worlds, and ways to read an answer."""

import numpy as np
import orjson

from belated.domain.events import Decided, Rewarded
from belated.learning.batches import TrainingBatch
from belated.models.reward_scale import RewardScale
from belated_sim.delays import DelayQueue


def estimates(answer):
    return {ranked["arm"]: ranked["estimate"] for ranked in answer["ranking"]}


def probabilities(answer):
    return {ranked["arm"]: ranked["probability"] for ranked in answer["ranking"]}


def decided(number, arm="a", context=None, time=None):
    spelled = orjson.dumps(context or {}).decode()
    return Decided(number, number if time is None else time, arm, spelled, f'["{arm}"]')


def rewarded(decision, total, time=None, first=True):
    return Rewarded(decision, decision.time if time is None else time, total, first)


def training_batch(rows, head_count):
    """With all of `rows` as its delta."""
    count, scale = len(rows), RewardScale(missing_reward=0, centre=0, unit=1, lowest=0, highest=1)
    ones, zeros = np.ones(count), np.zeros(count)
    return TrainingBatch(
        rows, rows, rows.exposures, ones, zeros, count, head_count, count, count, scale
    )


def simulate(bandit, rounds, request, reward, delay=lambda: 0, start=0, sync_every=25):
    """Runs a replay bandit. `reward(request, arm)` is None for an outcome that goes unreported."""
    pending = DelayQueue()
    for now in range(start, start + rounds):
        asked = request()
        answer = bandit.decide(**asked, timestamp=now)
        if (value := reward(asked, answer["arm"])) is not None:
            due = now + delay()
            pending.put(due, (due, answer["decision_id"], value))
        for due, decision_id, value in pending.pop_due(now):
            bandit.reward(decision_id, value, timestamp=due)
        if (now + 1) % sync_every == 0:
            bandit.sync()


def credit(shop, name, reward=1, **fields):
    answer = shop.call(
        "POST", "/reward", {"bandit": name, "subject": name, "reward": reward, **fields}
    )
    return answer["status"], answer.get("decision_id")


def refusal(shop, path, **body):
    response = shop.client.post(path, json=body)
    return response.status_code, response.json()["detail"]
