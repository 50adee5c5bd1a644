"""Takes out of a bandit's events all that happened in the periods that a rebuild leaves out."""

from dataclasses import replace

from sqlalchemy import Connection, select

from belated.domain.events import Decided, Event, Rewarded
from belated.domain.rewards import Reward, RewardUpdate, SlotRewards
from belated.store.db.tables import OF_ITS_DECISION, decisions, rewards
from belated.store.state.bandits import StoredBandit
from belated.store.state.damage import is_sound_reward

_NOT_COUNTED = RewardUpdate("late", None)


class PeriodFilter:
    def __init__(self, connection: Connection, bandit: StoredBandit) -> None:
        self._connection, self._bandit = connection, bandit
        self._updates: dict[int, RewardUpdate] = {}  # by the reward's position

    def apply(self, position: int, event: Event) -> Event | None:
        """None if it is left out. A logged total can include such rewards, so it is made again."""
        if not (self._bandit.left_out and isinstance(event, Decided | Rewarded)):
            return event
        decision = event if isinstance(event, Decided) else event.decision
        if self._is_left_out(decision.time) or self._is_left_out(event.time):
            return None
        if isinstance(event, Decided) or event.first:
            return event
        if all(end <= decision.time for _, end in self._bandit.left_out):
            return event
        if position not in self._updates:
            self._add_up_slot_of(position)
        update = self._updates.get(position, _NOT_COUNTED)
        return replace(event, total=update.total, first=update.previous_total is None)

    def _is_left_out(self, time: float) -> bool:
        return any(start <= time < end for start, end in self._bandit.left_out)

    def _add_up_slot_of(self, position: int) -> None:
        this, window = rewards.alias(), self._bandit.settings.reward_window_seconds
        query = (
            select(rewards, decisions.c.decided_at)
            .join(decisions, OF_ITS_DECISION)
            .where(this.c.bandit_id == self._bandit.id, this.c.position == position)
            .where(*(rewards.c[n] == this.c[n] for n in ("bandit_id", "decision_position", "slot")))
            .order_by(rewards.c.position)
        )
        slot = None
        for row in self._connection.execute(query).all():
            slot, times = slot or SlotRewards(row.decided_at), (row.occurred_at, row.received_at)
            is_sound = is_sound_reward(row.reward_id, row.value, *times)
            if is_sound and not self._is_left_out(row.received_at):
                late = row.late or slot.is_late(row.reward_id, row.occurred_at, window)
                self._updates[row.position] = slot.add(
                    Reward(row.reward_id, row.value, *times, late)
                )
