"""Recurrent layers, with PyTorch's equations and gate order."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ranvier._checks import flag, one_of, whole
from ranvier.layers import initial
from ranvier.layers.base import Tensor, Weighted, WeightSpec


@dataclass(frozen=True, eq=False, repr=False)
class Recurrent(Weighted):
    """What `RNN`, `GRU` and `LSTM` have in common.

    `(time, channels)` → `(units,)`, the last step's h, or `(time, units)` with `return_sequences`. With `return_state`
    the final states follow the output: `y, h = GRU(...)(x)` and `y, h, c = LSTM(...)(x)`. They start at zero, or at
    `layer(x, initial_state=h)` or `initial_state=(h, c)`.

    With `bidirectional` a second set of weights, named with the suffix `_reverse`, runs from the last step to the
    first. Outputs and states are then `2 · units` wide, the forward half first.

    Weights: `kernel (channels, gates · units)`, `recurrent_kernel (units, gates · units)`, `bias (gates · units,)`.
    """

    units: int
    return_sequences: bool = False
    return_state: bool = False
    bidirectional: bool = False
    bias: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check("units", whole)
        for name in ("return_sequences", "return_state", "bidirectional", "bias"):
            self._check(name, flag)

    def __call__(
        self, x: Tensor | Sequence[Tensor], *more: Tensor, initial_state: Tensor | Sequence[Tensor] | None = None
    ) -> Any:
        """Apply the layer in a graph, from `initial_state` if one is given."""
        if initial_state is None:
            return super().__call__(x, *more)
        return super().__call__(x, *more, *(initial_state if isinstance(initial_state, Sequence) else [initial_state]))

    def initial_weights(
        self, specs: Mapping[str, WeightSpec], random: np.random.Generator, rectified: bool
    ) -> dict[str, NDArray[np.float32]]:
        # Glorot's for each gate's input. The feedback starts at a gain below 1, so that no state grows without bound.
        variances = {"kernel": 2 / (specs["kernel"].shape[0] + self.units), "recurrent_kernel": 1 / (3 * self.units)}
        return {
            name: initial.uniform(spec.shape, variances[name.removesuffix("_reverse")], random)
            for name, spec in specs.items()
            if spec.role == "kernel"
        }


@dataclass(frozen=True, eq=False, repr=False)
class RNN(Recurrent):
    """Elman's network: hₜ = activation(xₜ · kernel + hₜ₋₁ · recurrent_kernel + bias).

    `activation` is `"tanh"`, `"relu"` or `"sigmoid"`. See `Recurrent` for shapes, states and directions.

    >>> rv.RNN(8, return_sequences=True)(rv.Input((None, 2)))
    Tensor((None, 8))
    """

    operation = "rnn"

    activation: str = "tanh"

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check("activation", one_of, ("tanh", "relu", "sigmoid"))


@dataclass(frozen=True, eq=False, repr=False)
class GRU(Recurrent):
    """A gated recurrent unit. With a = xₜ · kernel + bias and b = hₜ₋₁ · recurrent_kernel, each in blocks r, z, n:

        r = σ(a_r + b_r)      z = σ(a_z + b_z)      n = tanh(a_n + r · (b_n + candidate_bias))
        hₜ = (1 − z) · n + z · hₜ₋₁

    See `Recurrent` for shapes, states and directions. One more weight: `candidate_bias (units,)`.

    >>> rv.GRU(8, return_state=True)(rv.Input((24, 2)))
    (Tensor((8,)), Tensor((8,)))
    """

    operation = "gru"


@dataclass(frozen=True, eq=False, repr=False)
class LSTM(Recurrent):
    """Long short-term memory. With xₜ · kernel + hₜ₋₁ · recurrent_kernel + bias in blocks i, f, g, o:

        cₜ = σ(f) · cₜ₋₁ + σ(i) · tanh(g)      hₜ = σ(o) · tanh(cₜ)

    The forget gate's bias starts at 1, so that a new layer remembers.
    See `Recurrent` for shapes, states and directions.

    >>> rv.LSTM(8, bidirectional=True)(rv.Input((24, 2)))
    Tensor((16,))
    """

    operation = "lstm"

    def initial_weights(
        self, specs: Mapping[str, WeightSpec], random: np.random.Generator, rectified: bool
    ) -> dict[str, NDArray[np.float32]]:
        bias = np.repeat(np.array([0, 1, 0, 0], np.float32), self.units)
        biases = {name: bias for name, spec in specs.items() if spec.role == "vector"}
        return super().initial_weights(specs, random, rectified) | biases
