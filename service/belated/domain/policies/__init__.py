"""The policies a bandit can use, and their parameters. Each is a model plus an exploration rule."""

from typing import Annotated, Any, Literal, get_args

from pydantic import BeforeValidator, Field, PlainSerializer

from belated.domain.policies.base import Learned
from belated.domain.policies.eta import Eta
from belated.domain.policies.linear import Linear
from belated.domain.policies.neural import Neural
from belated.domain.validation import Input, unknown
from belated.exploration.rules import Boltzmann, Thompson


class Auto(Learned):
    """The recommended policy. It has nothing to tune, so that it is free to improve."""

    can_defer_refits = True
    text_columns = 1024

    name: Literal["auto"] = "auto"

    def rule(self) -> Thompson:
        return Thompson(nu=0.35, regularization=1)

    def catalog_rule(self) -> Boltzmann:
        return Boltzmann(optimism=0.5, temperature=0.2, floor=0.02)


class Uniform(Input):
    """Equal probabilities, and no learning."""

    name: Literal["uniform"] = "uniform"


LearningPolicy = Auto | Neural | Linear | Eta
AnyPolicy = LearningPolicy | Uniform
NAMES: list[str] = [policy.model_fields["name"].default for policy in get_args(AnyPolicy)]


def _read(policy: Any) -> Any:
    if isinstance(policy, str):
        policy = {"name": policy}
    if isinstance(policy, Input):
        return policy
    if not isinstance(policy, dict) or not isinstance(policy.get("name"), str):
        raise ValueError('must be a name, or an object with a "name" and parameters')
    if policy["name"] not in NAMES:
        raise ValueError(unknown("policy", policy["name"], NAMES))
    return policy


def _to_json(policy: AnyPolicy) -> str | dict[str, Any]:
    """Only what the user set, so that the other parameters follow the defaults."""
    parameters = policy.model_dump(exclude_unset=True, exclude={"name"})
    return {"name": policy.name, **parameters} if parameters else policy.name


Policy = Annotated[
    AnyPolicy,
    Field(discriminator="name"),
    BeforeValidator(_read, json_schema_input_type=Literal[tuple(NAMES)] | AnyPolicy),
    PlainSerializer(_to_json),
]
