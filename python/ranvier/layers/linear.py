"""Layers that are linear in their weights: dense, convolutional and embedding."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ranvier._checks import flag, one_of, whole
from ranvier.layers import initial
from ranvier.layers.activations import ActivationLike, check_activation
from ranvier.layers.base import Weighted, WeightSpec

Padding = str | int | tuple[int, int]


def check_padding(name: str, value: Any) -> Padding:
    """Return a valid `padding` setting."""
    if isinstance(value, str):
        return one_of(name, value, ("valid", "same", "causal"))
    if not isinstance(value, (tuple, list)):
        return whole(name, value, 0)
    if len(value) != 2:
        raise ValueError(f"{name} must be a name, a number or a pair (before, after); got {value!r}")
    return whole(name, value[0], 0), whole(name, value[1], 0)


@dataclass(frozen=True, eq=False, repr=False)
class Dense(Weighted):
    """y = activation(x · kernel + bias), on the last axis.

    `(..., features)` → `(..., units)`. Weights: `kernel (features, units)`, `bias (units,)`.

    >>> rv.Dense(16, activation="relu")(rv.Input((24, 3)))
    Tensor((24, 16))
    """

    operation = "dense"

    units: int
    activation: ActivationLike = None
    bias: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check("units", whole)
        self._check("activation", check_activation)
        self._check("bias", flag)

    def initial_weights(
        self, specs: Mapping[str, WeightSpec], random: np.random.Generator, rectified: bool
    ) -> dict[str, NDArray[np.float32]]:
        return {"kernel": initial.kernel(specs["kernel"].shape, random, rectified)}


@dataclass(frozen=True, eq=False, repr=False)
class Conv1D(Weighted):
    """y[t] = activation(Σₖ x[t · stride + k · dilation − before] · kernel[k] + bias), with zeros outside x.

    `(time, channels)` → `(new time, filters)`. Weights: `kernel (kernel_size, channels, filters)`, `bias (filters,)`.

    | `padding` | Zeros before and after |
    |---|---|
    | `"valid"` | none |
    | `"same"` | as many as give ⌈time / stride⌉ steps; an odd one goes after |
    | `"causal"` | (kernel_size − 1) · dilation before, so that no output sees the future |
    | a number, or a pair | that many on both sides, or (before, after) |

    >>> rv.Conv1D(32, 5, stride=2, padding="same")(rv.Input((100, 3)))
    Tensor((50, 32))
    """

    operation = "convolution"

    filters: int
    kernel_size: int
    stride: int = 1
    dilation: int = 1
    padding: Padding = "valid"
    activation: ActivationLike = None
    bias: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("filters", "kernel_size", "stride", "dilation"):
            self._check(name, whole)
        self._check("padding", check_padding)
        self._check("activation", check_activation)
        self._check("bias", flag)

    def initial_weights(
        self, specs: Mapping[str, WeightSpec], random: np.random.Generator, rectified: bool
    ) -> dict[str, NDArray[np.float32]]:
        return {"kernel": initial.kernel(specs["kernel"].shape, random, rectified)}


@dataclass(frozen=True, eq=False, repr=False)
class Embedding(Weighted):
    """y = table[x], for whole numbers x from 0 to `entries` − 1, such as the hour or the weekday.

    `(...)` → `(..., units)`. Weights: `table (entries, units)`.

    >>> rv.Embedding(7, 4)(rv.Input((24,)))
    Tensor((24, 4))
    """

    operation = "embedding"

    entries: int
    units: int

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check("entries", whole, 1, 2**24)  # float32 counts exactly this far
        self._check("units", whole)

    def initial_weights(
        self, specs: Mapping[str, WeightSpec], random: np.random.Generator, rectified: bool
    ) -> dict[str, NDArray[np.float32]]:
        return {"table": initial.uniform(specs["table"].shape, 1 / self.units, random)}
