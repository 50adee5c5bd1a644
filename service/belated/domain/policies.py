"""The policies a bandit can use, and their parameters. Each is a model plus an exploration rule."""

from typing import Annotated, Any, Literal, get_args

from pydantic import BeforeValidator, Field, PlainSerializer

from belated.domain.validation import Input, unknown

Positive = Annotated[float, Field(ge=1e-4, le=1e6)]
NonNegative = Annotated[float, Field(ge=0, le=1e6)]


class Learned(Input):
    memory_rows: Annotated[int, Field(ge=100, le=1_000_000)] = 50_000
    """How many decisions replay memory holds. Beyond that it keeps a weighted sample."""
    regularization: Positive = 0.25
    """The paper's λ: where Z starts, and the pull of the weights towards their initial values."""


class Linear(Learned):
    """Ridge regression."""


class Neural(Learned):
    width: Annotated[int, Field(ge=2, le=1024)] = 128
    """The paper's m: the units in a hidden layer."""
    depth: Annotated[int, Field(ge=2, le=8)] = 2
    """The paper's L: the layers, counting the output."""
    design: Literal["last-layer", "diagonal"] = "last-layer"
    """The part of Z that is kept: all of it for the last layer, or its diagonal for every layer."""
    learning_rate: Annotated[float, Field(gt=0, le=1)] = 0.005
    """The paper's η."""
    batch_size: Annotated[int, Field(ge=1, le=4096)] = 64
    """Rows in one gradient step."""
    steps_per_reward: Annotated[float, Field(gt=0, le=100)] = 1.0
    """Gradient steps for each reward revealed."""


class Ucb(Input):
    gamma: NonNegative = 1.0
    """The paper's γ: how many spreads are added to an estimate."""


class Thompson(Input):
    nu: NonNegative = 0.35
    """The paper's ν: the factor on the spread of each arm's draw."""


class Auto(Input):
    """The recommended policy. It has no parameters, so that it is free to improve."""

    name: Literal["auto"] = "auto"


class Uniform(Input):
    """Equal chances, and no learning."""

    name: Literal["uniform"] = "uniform"


class LinUcb(Linear, Ucb):
    name: Literal["lin-ucb"] = "lin-ucb"


class LinTs(Linear, Thompson):
    name: Literal["lin-ts"] = "lin-ts"
    nu: NonNegative = 0.5


class NeuralUcb(Neural, Ucb):
    name: Literal["neural-ucb"] = "neural-ucb"


class NeuralTs(Neural, Thompson):
    name: Literal["neural-ts"] = "neural-ts"


LearningPolicy = NeuralUcb | NeuralTs | LinUcb | LinTs
AnyPolicy = Auto | LearningPolicy | Uniform
NAMES: list[str] = [policy.model_fields["name"].default for policy in get_args(AnyPolicy)]


def resolve(policy: AnyPolicy) -> LearningPolicy | None:
    """The policy that does the learning, if any does."""
    match policy:
        case Auto():
            return NeuralTs()
        case Uniform():
            return None
    return policy


def _read(policy: Any) -> Any:
    if isinstance(policy, str):
        policy = {"name": policy}
    if isinstance(policy, Input):
        return policy
    if not isinstance(policy, dict) or "name" not in policy:
        raise ValueError('must be a name, or an object with a "name" and parameters')
    if policy["name"] not in NAMES:
        raise ValueError(unknown("policy", policy["name"], NAMES))
    return policy


def _spell(policy: AnyPolicy) -> str | dict[str, Any]:
    """Only what the user set, so that the other parameters follow the defaults."""
    parameters = policy.model_dump(exclude_unset=True, exclude={"name"})
    return {"name": policy.name, **parameters} if parameters else policy.name


Policy = Annotated[
    AnyPolicy,
    Field(discriminator="name"),
    BeforeValidator(_read, json_schema_input_type=Literal[tuple(NAMES)] | AnyPolicy),
    PlainSerializer(_spell),
]
