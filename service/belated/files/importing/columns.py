"""What a user says the columns of a table, or the keys of JSON Lines, hold."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from belated.domain.errors import InvalidInput
from belated.domain.requests import MOST_SLOTS
from belated.features.values import SLOT
from belated.files.importing.entries import Document


@dataclass(frozen=True)
class Columns:
    """Each field has the flag of its name. Every other column is context."""

    arm: str | None = None
    reward: str | None = None
    probability: str | None = None
    time: str | None = None
    reward_time: str | None = None
    position: str | None = None
    id: str | None = None
    subject: str | None = None
    arm_feature: Sequence[str] = ()
    ignore: Sequence[str] = ()

    @property
    def roles(self) -> dict[str, str]:
        return {role: name for role, name in vars(self).items() if isinstance(name, str)}

    @property
    def named(self) -> list[str]:
        return [*self.roles.values(), *self.arm_feature, *self.ignore]

    def check(self) -> None:
        if self.arm is None or self.reward is None:
            raise InvalidInput("name the file's columns with --arm COLUMN and --reward COLUMN")
        for flag, name in (("--reward-time", self.reward_time), ("--subject", self.subject)):
            if name and not self.time:
                raise InvalidInput(f"{flag} needs --time, the column with the time of each choice")

    def document(self, values: dict[str, Any], context: Document, features: Document) -> Document:
        """`values` are one row's, by role."""
        for role in ("arm", "time", "id", "position"):
            if role in values and values[role] is None:
                raise InvalidInput(f"{getattr(self, role)}: has no value")
        if (position := values.get("position", 1)) not in range(1, MOST_SLOTS + 1):
            raise InvalidInput(f"{self.position}: must be a whole number from 1 to {MOST_SLOTS}")
        if position > 1:
            context[SLOT] = str(int(position))  # as a slate's later slots are learned

        document = {"arm": values["arm"], "context": context}
        for role, field in _FIELDS:
            if (value := values.get(role)) is not None:
                document[field] = value
        if features:
            document["arms"] = [{"id": values["arm"], "features": features}]
        if self.reward_time:
            document["settled"] = False
            if (earned_at := values["reward_time"]) is not None and "reward" in document:
                if earned_at < values["time"]:
                    raise InvalidInput(f"{self.reward_time}: is before {self.time}")
                document["rewards"] = [{"value": document.pop("reward"), "occurred_at": earned_at}]
        return document


_FIELDS = [
    ("id", "decision_id"),
    ("time", "decided_at"),
    ("subject", "subject"),
    ("probability", "probability"),
    ("reward", "reward"),
]
