"""Layers that join several tensors: `layer([a, b])` or `layer(a, b)`."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, ClassVar

from ranvier._checks import whole
from ranvier.layers.base import MAX_AXES, Layer


@dataclass(frozen=True, eq=False, repr=False)
class Concatenate(Layer):
    """Join tensors along `axis`, by default the channels; 1 is time. All their other sizes must agree.

    >>> rv.Concatenate()([rv.Input((24, 3)), rv.Input((24, 5))])
    Tensor((24, 8))
    """

    operation = "concatenate"

    axis: int = -1

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check("axis", whole, -MAX_AXES, MAX_AXES)


class Arithmetic(Layer):
    """What `Add`, `Subtract`, `Multiply` and `Divide` have in common.

    They broadcast within a row as NumPy does: `(time, channels)` goes with `(channels,)`, `(1, channels)` or
    `(time, 1)`. More than two tensors are taken from left to right.
    """

    operation = "arithmetic"
    sign: ClassVar[str]

    def core_settings(self) -> dict[str, Any]:
        return {"sign": self.sign}


class Add(Arithmetic):
    """y = a + b, as in a skip connection.

    >>> x = rv.Input((24, 8))
    >>> rv.Add()([x, rv.Conv1D(8, 3, padding="causal")(x)])
    Tensor((24, 8))
    """

    sign = "+"


class Subtract(Arithmetic):
    """y = a − b.

    >>> x = rv.Input((24, 8))
    >>> rv.Subtract()([x, rv.GlobalAveragePool1D()(x)])
    Tensor((24, 8))
    """

    sign = "-"


class Multiply(Arithmetic):
    """y = a · b, as in a gate.

    >>> x = rv.Input((8,))
    >>> rv.Multiply()([x, rv.Dense(8, activation="sigmoid")(x)])
    Tensor((8,))
    """

    sign = "*"


class Divide(Arithmetic):
    """y = a / b.

    >>> x = rv.Input((24, 8))
    >>> rv.Divide()([x, rv.GlobalStdPool1D()(x)])
    Tensor((24, 8))
    """

    sign = "/"
