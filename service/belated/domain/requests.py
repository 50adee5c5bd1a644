"""What callers send."""

from typing import Annotated

from pydantic import Field

from belated.domain.fields import Arms, BanditName, Id, JsonObject, RewardValue, Time
from belated.domain.validation import Input


class DecideRequest(Input):
    bandit: BanditName = "default"
    """Created with default settings on first use."""
    context: JsonObject | None = None
    """Any JSON that describes the situation."""
    arms: Arms | None = None
    """What to choose from. May be left out if the bandit's settings list arms."""
    decision_id: Id | None = None
    """Your own id for this decision, unique across the service. It makes a retry safe."""
    top: Annotated[int, Field(ge=1, lt=2**31)] | None = None
    """Shortens the ranking to this many arms."""
    timestamp: Time | None = None
    """When the request arrives. Only for bandits with replay set."""


class RewardRequest(Input):
    decision_id: Id
    reward: RewardValue
    """In any unit. Higher is better."""
    reward_id: Id | None = None
    """Rewards with different ids add up. The same id again replaces its value."""
    occurred_at: Time | None = None
    """When it happened, as Unix seconds or RFC 3339. By default, when it arrives."""
    timestamp: Time | None = None
    """When the request arrives. Only for bandits with replay set."""
