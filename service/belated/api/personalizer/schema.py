"""What Personalizer's clients send."""

from collections.abc import Iterable
from typing import Annotated, Any, Self

from pydantic import AfterValidator, ConfigDict, Field, ValidationInfo, model_validator
from pydantic.alias_generators import to_camel

from belated.domain.fields import Id, JsonObject, RewardValue
from belated.domain.limits import Limits
from belated.domain.validation import ForeignInput, shorten


class _Message(ForeignInput):
    model_config = ConfigDict(alias_generator=to_camel)

    @model_validator(mode="before")
    @classmethod
    def _match_names_in_any_case(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        names = {name.replace("_", ""): field.alias for name, field in cls.model_fields.items()}
        return {names.get(name.lower(), name): value for name, value in data.items()}


def _drop_private_names(objects: list[JsonObject], info: ValidationInfo) -> list[JsonObject]:
    deepest = (info.context or Limits()).max_nesting

    def public(value: Any, depth: int) -> Any:
        if not isinstance(value, dict | list):
            return value
        if depth > deepest:
            raise ValueError(f"nested more than {deepest} deep")
        if isinstance(value, list):
            return [public(item, depth + 1) for item in value]
        return {name: public(item, depth + 1) for name, item in value.items() if name[:1] != "_"}

    return public(objects, depth=2)  # The list is logged inside an object.


def _refuse_repeats(field: str, ids: Iterable[str]) -> None:
    seen: set[str] = set()
    for each in ids:
        if each in seen:
            raise ValueError(f"{field}: '{shorten(each)}' appears twice")
        seen.add(each)


Features = Annotated[list[JsonObject], Field(fail_fast=True), AfterValidator(_drop_private_names)]
Excluded = Annotated[list[str], Field(fail_fast=True)]


class Action(_Message):
    id: Id
    features: Features


class Event(_Message):
    actions: Annotated[list[Action], Field(min_length=1, fail_fast=True)]
    context_features: Features | None = None
    event_id: Id | None = None
    defer_activation: bool | None = None

    @model_validator(mode="after")
    def _check_actions(self) -> Self:
        _refuse_repeats("actions", (action.id for action in self.actions))
        return self

    def without(self, excluded: Iterable[str]) -> list[Action]:
        unwanted = set(excluded)
        return [action for action in self.actions if action.id not in unwanted]


class Rank(Event):
    excluded_actions: Excluded | None = None

    @model_validator(mode="after")
    def _check_exclusions(self) -> Self:
        if not self.without(self.excluded_actions or ()):
            raise ValueError("excludedActions: leaves no action to choose")
        return self


class Slot(_Message):
    id: Id
    baseline_action: Id
    features: Features | None = None
    excluded_actions: Excluded | None = None


class MultiSlotRank(Event):
    slots: Annotated[list[Slot], Field(min_length=1, fail_fast=True)]

    @model_validator(mode="after")
    def _check_slots(self) -> Self:
        _refuse_repeats("slots", (slot.id for slot in self.slots))
        _refuse_repeats("slots.baselineAction", (slot.baseline_action for slot in self.slots))
        listed = {action.id for action in self.actions}
        for index, slot in enumerate(self.slots):
            if slot.baseline_action not in listed:
                raise ValueError(f"slots.{index}.baselineAction: must be one of the actions")
            if slot.baseline_action in (slot.excluded_actions or ()):
                raise ValueError(f"slots.{index}.baselineAction: is excluded from its own slot")
        return self


class Reward(_Message):
    value: RewardValue


class SlotReward(Reward):
    slot_id: Id


class MultiSlotReward(_Message):
    reward: Annotated[list[SlotReward], Field(fail_fast=True)]
