"""Optimizers, with PyTorch's update rules. They are only settings: their state belongs to the model."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar

from ranvier._checks import flag, number
from ranvier._core import core
from ranvier._settings import Settings, rebuild
from ranvier.schedules import Cosine, OneCycle, Schedule, StepDecay


@dataclass(frozen=True, eq=False, repr=False)
class Optimizer(Settings):
    """What all optimizers have in common. Below, w is a weight and g its gradient.

    `learning_rate` is a number or a schedule. With `clip_norm`, the gradients are first scaled down together until
    their joint Euclidean norm is at most that. Then `weight_decay` · w is added to g. Biases and the scales of
    normalization layers decay too, as in PyTorch, unless `decay_biases=False`.
    """

    slots: ClassVar[tuple[str, ...]]  # what it keeps for each weight

    learning_rate: float | Schedule = 1e-3
    _: KW_ONLY
    weight_decay: float = 0.0
    clip_norm: float | None = None
    decay_biases: bool = True

    def __post_init__(self) -> None:
        if not isinstance(self.learning_rate, Schedule):
            self._check("learning_rate", number, least=0)
        self._check("weight_decay", number, least=0)
        if self.clip_norm is not None:
            self._check("clip_norm", number, above=0)
        self._check("decay_biases", flag)

    def to_core(self) -> core.Optimizer:
        """Return the update rule as the core takes it."""
        numbers = {key: value for key, value in vars(self).items() if isinstance(value, (int, float))}
        return core.Optimizer(type(self).__name__, {"clip_norm": 0.0} | numbers)


@dataclass(frozen=True, eq=False, repr=False)
class SGD(Optimizer):
    """Gradient descent: v = momentum · v + g, then w −= rate · v, or with `nesterov` w −= rate · (g + momentum · v).

    >>> rv.SGD(0.1, momentum=0.9)
    SGD(learning_rate=0.1, momentum=0.9)
    """

    slots = ("velocity",)

    learning_rate: float | Schedule = 1e-2
    momentum: float = 0.0
    nesterov: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check("momentum", number, least=0, below=1 + 1e-9)
        self._check("nesterov", flag)


@dataclass(frozen=True, eq=False, repr=False)
class RMSprop(Optimizer):
    """s = alpha · s + (1 − alpha) · g², v = momentum · v + g / (√s + epsilon), then w −= rate · v.

    >>> rv.RMSprop(1e-2, alpha=0.9)
    RMSprop(learning_rate=0.01, alpha=0.9)
    """

    slots = ("velocity", "square")

    alpha: float = 0.99
    epsilon: float = 1e-8
    momentum: float = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check("alpha", number, least=0, below=1)
        self._check("epsilon", number, least=1e-30)
        self._check("momentum", number, least=0, below=1)


@dataclass(frozen=True, eq=False, repr=False)
class Adam(Optimizer):
    """m and s are moving averages of g and g², with decays `beta1` and `beta2`; then w −= rate · m / (√s + epsilon).

    Both averages are corrected for having started at zero.

    >>> rv.Adam(3e-4, clip_norm=1)
    Adam(learning_rate=0.0003, clip_norm=1.0)
    """

    slots = ("mean", "square")

    beta1: float = 0.9
    beta2: float = 0.999
    epsilon: float = 1e-8

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check("beta1", number, least=0, below=1)
        self._check("beta2", number, least=0, below=1)
        self._check("epsilon", number, least=1e-30)


@dataclass(frozen=True, eq=False, repr=False)
class AdamW(Adam):
    """`Adam`, except that `weight_decay` is not added to the gradient: each step does w −= rate · weight_decay · w.

    >>> rv.AdamW(weight_decay=0.1)
    AdamW(weight_decay=0.1)
    """

    _: KW_ONLY
    weight_decay: float = 1e-2


KINDS = (SGD, RMSprop, Adam, AdamW)


def resolve(optimizer: Optimizer | str) -> Optimizer:
    """Return the optimizer itself, or for a name such as "adam" that kind with its defaults."""
    for kind in KINDS:
        if type(optimizer) is kind:
            return optimizer
        if isinstance(optimizer, str) and optimizer.lower() == kind.__name__.lower():
            return kind()
    raise TypeError(f"optimizer must be rv.SGD(...), rv.RMSprop(...), rv.Adam(...) or rv.AdamW(...), got {optimizer!r}")


def from_config(config: Mapping[str, Any]) -> Optimizer:
    """Return an optimizer with the settings that `optimizer.config()` gave."""
    return rebuild(config, KINDS, (Cosine, OneCycle, StepDecay))
