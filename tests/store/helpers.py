"""Short ways to fill a store."""

from sqlalchemy import func, select

from belated.config import Config
from belated.domain.decisions import Decision
from belated.domain.requests import RewardBatch, RewardRequest
from belated.domain.settings import Settings
from belated.store.log import decisions, rewards
from belated.store.log.decisions import Proposal
from belated.store.state import bandits, learners, leases
from belated.store.state.snapshots import transport_for
from belated.worker.bandit_learner import BanditLearner, WorkerContext


def new_bandit(database, name="b", **settings):
    return database.transact(
        lambda db: bandits.create(db, name, Settings(**settings), 100), alone=True
    )


def new_lease(database, bandit, learner="learner"):
    with database.write() as connection:
        return leases.acquire(
            connection, bandit.id, learners.join(connection, learner, replacing=True)
        )


def new_learner(database, bandit, folder):
    transport = transport_for(database, Config(data_dir=folder))
    me = database.transact(lambda db: learners.join(db, "me", replacing=True))
    return BanditLearner.take_over(WorkerContext(database, transport, 60), bandit.id, me)


def proposal(bandit, decision_id, time=0.0, arm="a"):
    ranking = [{"arm": arm, "probability": 1.0, "estimate": None}]
    asked = decision_id, bandit.name, time, "{}", f'["{arm}"]', False, None, None
    return Proposal(bandit, Decision(*asked, arm, 1.0, 0, ranking))


def decide(database, *proposals):
    return database.transact(lambda db: decisions.append(db, proposals))


def reward(database, decision_id, value, **fields):
    report = RewardRequest(decision_id=decision_id, reward=value, **fields)
    [[receipt]] = database.transact(lambda db: rewards.append(db, [RewardBatch(rewards=[report])]))
    return receipt.status


def current(database, name="b"):
    with database.read() as connection:
        return bandits.get(connection, name)


def count(database, table):
    with database.read() as connection:
        return connection.scalar(select(func.count()).select_from(table))
