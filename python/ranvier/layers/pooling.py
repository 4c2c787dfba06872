"""Layers that shorten, remove or stretch the time axis of `(time, channels)`."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from ranvier._checks import flag, number, whole
from ranvier.layers.base import Layer
from ranvier.layers.linear import Padding, check_padding


@dataclass(frozen=True, eq=False, repr=False)
class Pool(Layer):
    """What `MaxPool1D` and `AveragePool1D` have in common."""

    pool_size: int = 2
    stride: int | None = None
    padding: Padding = "valid"

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check("pool_size", whole)
        if self.stride is not None:
            self._check("stride", whole)
        self._check("padding", check_padding)

    def core_settings(self) -> dict[str, Any]:
        return super().core_settings() | {"stride": self.stride or self.pool_size}


@dataclass(frozen=True, eq=False, repr=False)
class MaxPool1D(Pool):
    """The largest value in each window of `pool_size` steps; windows are `stride` apart, by default `pool_size`.

    `padding` is as for `Conv1D`, but less than a window, and padded steps never count.

    >>> rv.MaxPool1D(2)(rv.Input((25, 3)))
    Tensor((12, 3))
    """

    operation = "max_pool"


@dataclass(frozen=True, eq=False, repr=False)
class AveragePool1D(Pool):
    """The mean of each window of `pool_size` steps; windows are `stride` apart, by default `pool_size`.

    `padding` is as for `Conv1D`, but less than a window. Padded steps count, as zeros, only with `count_padding`.

    >>> rv.AveragePool1D(3, stride=1, padding="same")(rv.Input((25, 3)))
    Tensor((25, 3))
    """

    operation = "average_pool"

    count_padding: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check("count_padding", flag)


class GlobalAveragePool1D(Layer):
    """The mean over time: `(time, channels)` → `(channels,)`.

    >>> rv.GlobalAveragePool1D()(rv.Input((None, 3)))
    Tensor((3,))
    """

    operation = "global_average_pool"


class GlobalMaxPool1D(Layer):
    """The largest value over time: `(time, channels)` → `(channels,)`.

    >>> rv.GlobalMaxPool1D()(rv.Input((None, 3)))
    Tensor((3,))
    """

    operation = "global_max_pool"


@dataclass(frozen=True, eq=False, repr=False)
class GlobalStdPool1D(Layer):
    """√(variance + epsilon) over time, where the variance divides by the number of steps.

    `(time, channels)` → `(channels,)`. `epsilon` keeps the gradient of a constant channel finite.

    >>> rv.GlobalStdPool1D()(rv.Input((None, 3)))
    Tensor((3,))
    """

    operation = "global_std_pool"

    epsilon: float = 1e-8

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check("epsilon", number, least=1e-30)


@dataclass(frozen=True, eq=False, repr=False)
class UpSample1D(Layer):
    """Repeat each step `factor` times: `(time, channels)` → `(time · factor, channels)`.

    >>> rv.UpSample1D(2)(rv.Input((12, 3)))
    Tensor((24, 3))
    """

    operation = "up_sample"

    factor: int = 2

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check("factor", whole)
