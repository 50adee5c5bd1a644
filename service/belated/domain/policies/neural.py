"""Delayed NeuralUCB and NeuralTS (Moghimi, Jose and Moothedath)."""

import math
from collections.abc import Callable
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, Self

from pydantic import Field, model_validator

from belated.domain.errors import InvalidInput
from belated.domain.policies.base import NonNegative, Regularized, Scaling
from belated.exploration.rules import Thompson, Ucb

MAX_PARAMETERS_FOR_FULL = 4096  # Z then takes 128 MiB.
_MAX_INNER_PARAMETERS = 2**22
MAX_STEPS = 20_000

_PAPER: dict[str, Any] = {
    "network": "paper",
    "width": 128,
    "depth": 2,
    "design": "auto",
    "regularization": 1.0,
    "nu": 1.0,
    "optimizer": "sgd",
    "learning_rate": 0.001,
    "batch_size": 64,
    "steps": "t",
}


class Progress(NamedTuple):
    revealed: float  # |I_t|
    steps: int  # J, in the latest update
    log_growth: Callable[[], float]  # log det Z_t − log det λI, which can be costly


class _Neural(Regularized):
    _preset: ClassVar[dict[str, Any]] = _PAPER

    preset: Literal["paper"] | None = None
    """The settings of the paper's experiments, for every parameter that is not given."""
    network: Literal["shared", "paper"] = "shared"
    """Hidden layers that all arms share; or Eq. 3 on the disjoint encoding, at unit length."""
    width: Annotated[int, Field(ge=2, le=1024)] = 128
    """m: the units in a hidden layer."""
    depth: Annotated[int, Field(ge=2, le=32)] = 2
    """L: the layers, counting the output."""
    design: Literal["last-layer", "diagonal", "full", "auto"] = "last-layer"
    """The part of Z that is kept. `auto` is `full` while that fits, and then `diagonal`."""
    optimizer: Literal["adam", "sgd"] = "adam"
    """Adam, whose weights are averaged for serving; or the plain steps of Algorithm 2."""
    learning_rate: Annotated[float, Field(gt=0, le=1)] = 0.005
    """η."""
    batch_size: Annotated[int, Field(ge=1, le=4096)] = 64
    """Rows in one gradient step. With `sgd`, a revealed set this small is used whole."""
    loss: Literal["mean", "sum"] = "mean"
    """Whether Algorithm 2's loss is divided by the number of rewards."""
    start: Literal["previous", "initial"] = "previous"
    """The weights that TrainNN starts from."""
    steps: Annotated[int, Field(ge=1, le=MAX_STEPS)] | Literal["t"] | None = None
    """J: gradient steps in every update, or "t" for the number of decisions so far."""
    steps_per_reward: Annotated[float, Field(gt=0, le=100)] = 1.0
    """Gradient steps for each reward revealed, unless `steps` is given."""
    nu: NonNegative = 0.35
    """ν: the factor on the spread of Thompson's draws, and the noise level in Eq. 5."""

    @model_validator(mode="before")
    @classmethod
    def _apply_preset(cls, data: Any) -> Any:
        wanted = isinstance(data, dict) and data.get("preset") == "paper"
        return cls._preset | data if wanted else data

    @model_validator(mode="after")
    def _check_shape(self) -> Self:
        if self.network == "paper" and self.width % 2:
            raise ValueError("width must be even, for the symmetric initialisation")
        if (self.depth - 2) * self.width**2 > _MAX_INNER_PARAMETERS:
            raise ValueError(f"(depth − 2)·width² may be at most {_MAX_INNER_PARAMETERS:,}")
        if self.start == "initial" and self.steps is None:
            raise ValueError("start 'initial' needs steps, since every update begins afresh")
        if self.design == "full" and not self.full_fits(columns=1, arms=2):
            raise ValueError(self._too_large(columns=1, arms=2))
        return self

    @property
    def scaling(self) -> Scaling:
        return "unit-length" if self.network == "paper" else "standard"

    @property
    def counts_rounds(self) -> bool:
        return self.steps is not None

    def takes_literally(self, largest_reward: float) -> bool:
        # The paper has means in [0, 1], plus noise. Its step size suits nothing else.
        return self.network == "paper" and 1e-4 < largest_reward < 4

    def warnings(self, columns: int) -> list[str]:
        if self.network == "paper" and columns == 1:
            return ["at unit length, a single feature keeps only its sign. Add a constant one"]
        return []

    def parameters(self, columns: int, arms: int) -> int:
        inner = (self.depth - 2) * self.width**2
        if self.network == "paper":
            return arms * columns * self.width + inner + self.width
        return (columns + 1) * self.width + inner + (arms + 1) * (self.width + 1)

    def full_fits(self, columns: int, arms: int) -> bool:
        return self.parameters(columns, arms) <= MAX_PARAMETERS_FOR_FULL

    def check_size(self, columns: int, arms: int) -> None:
        if self.design == "full" and not self.full_fits(columns, arms):
            raise InvalidInput(f"context: {self._too_large(columns, arms)}")

    def _too_large(self, columns: int, arms: int) -> str:
        return (
            f"design 'full' takes at most {MAX_PARAMETERS_FOR_FULL:,} parameters, and with "
            f"{columns:,} features and {arms:,} arms this network has "
            f"{self.parameters(columns, arms):,}. Lower its width, or choose another design"
        )


class NeuralTs(_Neural):
    name: Literal["neural-ts"] = "neural-ts"

    def rule(self, progress: Progress) -> Thompson:
        return Thompson(self.nu, self.regularization)


class NeuralUcb(_Neural):
    _preset: ClassVar[dict[str, Any]] = _PAPER | {"gamma": "theory"}

    name: Literal["neural-ucb"] = "neural-ucb"
    gamma: NonNegative | Literal["theory"] = 1.0
    """γ: how many spreads are added to an estimate, or "theory" for Eq. 5."""
    delta: Annotated[float, Field(gt=0, lt=1)] = 0.05
    """δ in Eq. 5."""
    norm: NonNegative = 1e-4
    """S in Eq. 5."""
    constants: list[NonNegative] = Field(default=[1, 1, 1], min_length=3, max_length=3)
    """C₁, C₂ and C₃ in Eq. 5."""

    def rule(self, progress: Progress) -> Ucb:
        return Ucb(self._theoretical_gamma(progress) if self.gamma == "theory" else self.gamma)

    def _theoretical_gamma(self, progress: Progress) -> float:
        """Eq. 5: the γ for which the paper's confidence bound holds."""
        n, steps, log_growth = progress.revealed, progress.steps, progress.log_growth()
        m, depth, lam = self.width, self.depth, self.regularization
        c1, c2, c3 = self.constants
        narrowness = m ** (-1 / 6) * math.sqrt(math.log(m))
        contraction = max(1 - self.learning_rate * m * lam, 0) ** (steps / 2)

        inflation = math.sqrt(1 + c1 * narrowness * depth**4 * (n / lam) ** (7 / 6))
        drift = c2 * narrowness * depth**4 * n ** (5 / 3) * lam ** (-1 / 6)
        radius = self.nu * math.sqrt(log_growth + drift - 2 * math.log(self.delta))
        unconverged = contraction * math.sqrt(n / lam)
        nonlinear = narrowness * depth**3.5 * (n / lam) ** (5 / 3) * (1 + math.sqrt(n / lam))
        confidence = inflation * (radius + math.sqrt(lam) * self.norm)
        return confidence + (lam + c3 * n * depth) * (unconverged + nonlinear)


Neural = NeuralUcb | NeuralTs
