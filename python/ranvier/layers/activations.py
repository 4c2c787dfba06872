"""Activation functions. Each is a layer, and can also be given to another layer as its `activation`."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

from ranvier._checks import flag, number, one_of
from ranvier.layers.base import Layer


class Function(NamedTuple):
    """An activation as it is computed. `parameter` is the steepness, the slope or the threshold."""

    name: str
    parameter: float = 0.0
    pass_gradient: bool = False


@dataclass(frozen=True, eq=False, repr=False)
class Elementwise(Layer):
    """What `Activation`, `Sigmoid`, `Threshold` and `LeakyReLU` have in common."""

    operation = "activation"

    @property
    def function(self) -> Function:
        """The function that the layer computes."""
        raise NotImplementedError

    def core_settings(self) -> dict[str, Any]:
        return self.function._asdict()


@dataclass(frozen=True, eq=False, repr=False)
class Sigmoid(Elementwise):
    """y = 1 / (1 + exp(−steepness · x)): nearly linear for a small steepness, nearly a threshold for a large one.

    >>> rv.Dense(1, activation=rv.Sigmoid(steepness=4))
    Dense(units=1, activation=Sigmoid(steepness=4.0))
    """

    steepness: float = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check("steepness", number, above=0)

    @property
    def function(self) -> Function:
        return Function("sigmoid", self.steepness)


@dataclass(frozen=True, eq=False, repr=False)
class Threshold(Elementwise):
    """y = 1 where x > at, else 0.

    Its derivative is zero, so `fit` refuses to train through it. With `pass_gradient` the derivative is taken as 1,
    which is the perceptron's rule.

    >>> rv.Sequential([rv.Threshold(at=0.5)], input_shape=(2,)).predict([[0.4, 0.6]])
    array([[0., 1.]], dtype=float32)
    """

    at: float = 0.0
    pass_gradient: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check("at", number)
        self._check("pass_gradient", flag)

    @property
    def function(self) -> Function:
        return Function("threshold", self.at, self.pass_gradient)


@dataclass(frozen=True, eq=False, repr=False)
class LeakyReLU(Elementwise):
    """y = x where x > 0, else slope · x.

    >>> rv.Sequential([rv.LeakyReLU(0.5)], input_shape=(2,)).predict([[-2, 2]])
    array([[-1.,  2.]], dtype=float32)
    """

    slope: float = 0.01

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check("slope", number)

    @property
    def function(self) -> Function:
        return Function("leaky_relu", self.slope)


FUNCTIONS = {name: Function(name) for name in ("linear", "tanh", "relu", "gelu", "silu", "softplus", "softmax", "abs")}
FUNCTIONS |= {layer.function.name: layer.function for layer in (Sigmoid(), Threshold(), LeakyReLU())}
RECTIFIERS = frozenset({"relu", "leaky_relu", "gelu", "silu", "softplus"})

ActivationLike = str | Sigmoid | Threshold | LeakyReLU | None


def check_activation(name: str, value: Any) -> ActivationLike:
    """Return a valid `activation` setting."""
    if value is None or isinstance(value, (Sigmoid, Threshold, LeakyReLU)):
        return value
    return one_of(name, value, FUNCTIONS)


def function_of(activation: ActivationLike) -> Function:
    """Return the function that an `activation` setting stands for."""
    return activation.function if isinstance(activation, Elementwise) else FUNCTIONS[activation or "linear"]


@dataclass(frozen=True, eq=False, repr=False)
class Activation(Elementwise):
    """Apply an activation function. The shape stays.

    | Name | y |
    |---|---|
    | `"linear"`, `"abs"`, `"tanh"` | x, its magnitude, tanh x |
    | `"sigmoid"`, `"threshold"`, `"leaky_relu"` | as `Sigmoid()`, `Threshold()` and `LeakyReLU()` |
    | `"relu"` | max(x, 0) |
    | `"gelu"` | x · Φ(x), with the exact normal distribution Φ |
    | `"silu"` | x · sigmoid(x) |
    | `"softplus"` | log(1 + exp x) |
    | `"softmax"` | exp x / Σ exp x, along the last axis |

    >>> rv.Sequential([rv.Activation("relu")], input_shape=(2,)).predict([[-1, 3]])
    array([[0., 3.]], dtype=float32)
    """

    activation: ActivationLike

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check("activation", check_activation)

    @property
    def function(self) -> Function:
        return function_of(self.activation)
