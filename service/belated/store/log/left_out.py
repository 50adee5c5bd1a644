"""Takes out of a bandit's events all that happened in the periods that a rebuild leaves out."""

from dataclasses import replace

from sqlalchemy import Connection, select

from belated.domain.events import Decided, Event, Rewarded
from belated.domain.rewards import Reward, RewardUpdate, SlotRewards
from belated.domain.settings import Settings
from belated.store.db.tables import OF_ITS_DECISION, decisions, rewards
from belated.store.state.damage import is_sound_reward

_NOT_COUNTED = RewardUpdate("late", None)


class PeriodFilter:
    """One serves a whole rebuild, so that a decision's rewards are added up once."""

    def __init__(self, bandit_id: int, settings: Settings, periods: list[list[float]]) -> None:
        self._bandit_id, self._window = bandit_id, settings.reward_window_seconds
        self._periods = periods
        self._updates: dict[int, RewardUpdate] = {}  # of rewards yet to be read, by position

    def apply(self, connection: Connection, position: int, event: Event) -> Event | None:
        """None if it is left out. A logged total can include such rewards, so it is made again."""
        if not (self._periods and isinstance(event, Decided | Rewarded)):
            return event
        decision = event if isinstance(event, Decided) else event.decision
        if self._is_left_out(decision.time) or self._is_left_out(event.time):
            return None
        if isinstance(event, Decided) or event.first:
            return event
        if all(end <= decision.time for _, end in self._periods):
            return event
        if position not in self._updates:
            self._add_up_slot_of(connection, position)
        update = self._updates.pop(position, _NOT_COUNTED)
        return replace(event, total=update.total, first=update.previous_total is None)

    def _is_left_out(self, time: float) -> bool:
        return any(start <= time < end for start, end in self._periods)

    def _add_up_slot_of(self, connection: Connection, position: int) -> None:
        this = rewards.alias()
        query = (
            select(rewards, decisions.c.decided_at)
            .join(decisions, OF_ITS_DECISION)
            .where(this.c.bandit_id == self._bandit_id, this.c.position == position)
            .where(*(rewards.c[n] == this.c[n] for n in ("bandit_id", "decision_position", "slot")))
            .order_by(rewards.c.position)
        )
        slot = None
        for row in connection.execute(query).all():
            slot, times = slot or SlotRewards(row.decided_at), (row.occurred_at, row.received_at)
            is_sound = is_sound_reward(row.reward_id, row.value, *times)
            if is_sound and not self._is_left_out(row.received_at):
                late = row.late or slot.is_late(row.reward_id, row.occurred_at, self._window)
                update = slot.add(Reward(row.reward_id, row.value, *times, late))
                if row.position >= position:
                    self._updates[row.position] = update
