"""Holds requests to their bandit's settings and to the limits, and reads their features."""

from collections.abc import Sequence
from dataclasses import dataclass

from belated.domain.arms import Arm, arms_to_json
from belated.domain.decisions import canonical_json
from belated.domain.errors import InvalidInput
from belated.domain.limits import Limits, enforce
from belated.domain.policies.base import Learned
from belated.domain.requests import DecideRequest
from belated.domain.settings import Settings
from belated.features.reading import FeatureReader
from belated.features.values import Features


@dataclass(slots=True)
class ValidRequest:
    """A request that has passed every check, with its features read."""

    request: DecideRequest
    settings: Settings
    time: float
    context: Features
    context_json: str
    arm_features: dict[str, Features]
    arms_json: str


class RequestValidator:
    """Checks the requests of one call. They share its limits."""

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._reader = FeatureReader(limits)
        self._arms = self._arm_bytes = 0

    def examine(self, request: DecideRequest, settings: Settings, clock: float) -> ValidRequest:
        time = settings.arrival_time(request.timestamp, clock)
        arms = request.arms or settings.arms
        if not arms:
            raise InvalidInput("arms: list them here, or in the bandit's settings")
        if (slots := request.slots or 1) > len(arms):
            raise InvalidInput(f"slots: {slots} need as many arms, and there are {len(arms)}")
        context = self._reader.read(request.context, "context")
        features = self.read_arms(arms, slots)
        if isinstance(settings.policy, Learned):
            columns = context.size + max(arm.size for arm in features.values())
            settings.policy.check_size(columns, len(arms))
        spelled = arms_to_json(arms)
        # The settings' arms are logged with every decision, so a small batch could be vast.
        self._arm_bytes += len(spelled)
        enforce(8 * self._limits.max_body_bytes, self._arm_bytes, "arms", "bytes in one call")
        context_json = canonical_json(request.context or {})
        return ValidRequest(request, settings, time, context, context_json, features, spelled)

    def read_arms(self, arms: Sequence[Arm], slots: int = 1) -> dict[str, Features]:
        """They are scored for each slot, and count as often."""
        enforce(self._limits.max_arms, len(arms), "arms", "arms in a decision")
        self._arms += len(arms) * slots
        enforce(self._limits.max_arms_per_call, self._arms, "arms", "arms in one call")
        return self._reader.read_arms(arms)
