"""A commit loads a few rows of a long history. It must credit as if it had them all."""

import random
import time
from dataclasses import replace

import pytest

from belated.domain.errors import InvalidInput
from belated.domain.requests import RewardBatch, RewardRequest
from belated.domain.rewards import DecisionRewards
from belated.engine.credit import RewardCandidates
from belated.store.log import rewards
from tests.store.helpers import current, decide, new_bandit, proposal


def random_decision(rng, bandit, number, start):
    arms = rng.sample("abc", rng.choice([1, 1, 2]))
    shown = [{"arm": arm, "probability": 1.0, "estimate": None} for arm in arms]
    new = proposal(bandit, f"d{number}", start + rng.uniform(0, 100), arms[0])
    options = {"subject": rng.choice("st"), "deferred": rng.random() < 0.3, "slots": shown}
    new.decision = replace(new.decision, arms='["a","b","c"]', **options)
    return new


def random_reward(rng, decisions, start):
    target = {"decision_id": f"d{rng.randrange(decisions)}"}
    return RewardRequest(
        **(target if rng.random() < 0.5 else {"subject": rng.choice("st")}),
        arm=rng.choice([None, *"abc"]),
        reward_id=rng.choice([None, "x", "y", f"z{rng.randrange(20)}"]),
        reward=rng.choice([0, 0.1, 0.2, 1e9]),
        **{"occurred_at" if start else "timestamp": start + rng.randrange(15) * 10},
    )


@pytest.mark.parametrize(("seed", "replay", "group"), [(0, True, 1), (1, True, 5), (2, False, 5)])
def test_the_store_credits_as_the_engine_does_with_everything_in_memory(
    database, seed, replay, group
):
    rng, start = random.Random(seed), 0 if replay else int(time.time()) - 200
    bandit = new_bandit(database, replay=replay, reward_window_seconds=30)
    everything, totals = RewardCandidates(bandit.settings), []
    for number in range(12):
        [new] = decide(database, random_decision(rng, bandit, number, start))
        unpaid = DecisionRewards(new.id, new.decided_at, new.shown_arms, subject=new.subject)
        everything.add(unpaid, seen=not new.deferred)
        requests, results = [random_reward(rng, number + 1, start) for _ in range(15)], []
        calls = [RewardBatch(bandit="b", rewards=[request]) for request in requests]
        for first in range(0, len(calls), group):
            with database.write() as connection:
                results += rewards.append(connection, calls[first : first + group])
        for request, result in zip(requests, results, strict=True):
            if isinstance(result, InvalidInput):
                with pytest.raises(InvalidInput, match=str(result)):
                    everything.credit(request, time.time())
                continue
            credit = everything.credit(request, time.time())
            if credit is None:
                assert result[0].status == "unattributed"
                continue
            update = credit.update
            assert result == [(credit.decision.decision_id, update.status, update.replaced)]
            totals += [(update.total, update.previous_total)] if update.reward else []

    with database.read() as connection:
        query = "SELECT total, previous_total FROM rewards ORDER BY position"
        assert connection.exec_driver_sql(query).all() == totals
    assert len(totals) > 40
    rewarded = sum(each.total is not None for each in everything.by_id.values())
    assert current(database).rewarded_decisions == rewarded
