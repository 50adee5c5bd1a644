"""Judges stored rewards again by the present window, as the first part of a rebuild."""

from sqlalchemy import Connection, bindparam, select, update

from belated.domain.rewards import Reward, SlotRewards
from belated.store.db.database import Database
from belated.store.db.tables import OF_ITS_DECISION, decisions, rewards
from belated.store.log import activations
from belated.store.state import bandits
from belated.store.state.bandits import StoredBandit
from belated.store.state.damage import are_numbers, is_sound_reward

_POSITIONS_A_STEP = 2_000
_DECISIONS_A_COMMIT = 200
_UPDATE = update(rewards).filter_by(bandit_id=bindparam("bandit"), position=bindparam("at"))


def recount_a_step(database: Database, bandit: StoredBandit, after: int) -> int:
    """Returns the position that it has reached. Doing a step twice changes nothing."""
    until, window = after + _POSITIONS_A_STEP, bandit.settings.reward_window_seconds
    query = (
        select(rewards.c.decision_position)
        .join(decisions, OF_ITS_DECISION)
        .where(rewards.c.bandit_id == bandit.id, rewards.c.position.between(after + 1, until))
        .where(rewards.c.late != (rewards.c.occurred_at - decisions.c.decided_at > window))
    )
    with database.read() as connection:
        doubtful = sorted(set(connection.scalars(query)))
    for start in range(0, len(doubtful), _DECISIONS_A_COMMIT):
        with database.write() as connection:
            for locked in bandits.lock(connection, [bandit.id]).values():
                _recount(connection, locked, doubtful[start : start + _DECISIONS_A_COMMIT])
        database.let_others_write()
    return until


def _recount(connection: Connection, bandit: StoredBandit, positions: list[int]) -> None:
    query = (
        select(rewards, *decisions.c["id", "decided_at", "number"])
        .join(decisions, OF_ITS_DECISION)
        .where(rewards.c.bandit_id == bandit.id, rewards.c.decision_position.in_(positions))
        .order_by(rewards.c.position)
    )
    slots: dict[tuple[str, int], SlotRewards] = {}
    changes, seen, rewarded_before, rewarded_now = [], [], set(), set()
    for row in connection.execute(query).all():
        reported = row.reward_id, row.value, row.occurred_at, row.received_at
        if not (is_sound_reward(*reported) and are_numbers(row.decided_at)):
            continue
        slot = slots.setdefault((row.id, row.slot), SlotRewards(row.decided_at))
        late = slot.is_late(row.reward_id, row.occurred_at, bandit.settings.reward_window_seconds)
        done = slot.add(Reward(*reported, late))
        new = {"late": late, "total": done.total, "previous_total": done.previous_total}
        if any(getattr(row, name) != value for name, value in new.items()):
            changes.append(
                {"bandit": bandit.id, "at": row.position, "remainder": done.remainder, **new}
            )
        if not row.late:
            rewarded_before.add(row.id)
        if not late:
            rewarded_now.add(row.id)
            if row.number is None:
                seen.append((row.id, row.received_at))
    activations.activate(connection, seen)
    if changes:
        connection.execute(_UPDATE, changes)
        gained = len(rewarded_now) - len(rewarded_before)
        bandits.advance(connection, [bandits.Growth(bandit.id, rows=0, rewarded=gained)])
