"""Layers that move values without changing them. Axes are numbered as in the arrays: 0 is the rows, 1 is time."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

from ranvier._checks import MAX_SIZE, whole
from ranvier.layers.base import MAX_AXES, Layer


def _wholes(name: str, value: Any, least: int) -> tuple[int, ...]:
    items = tuple(value) if isinstance(value, Sequence) else (value,)
    if not 1 <= len(items) <= MAX_AXES:
        raise ValueError(f"{name} must have 1 to {MAX_AXES} entries, got {value!r}")
    return tuple(whole(name, item, least) for item in items)


class Flatten(Layer):
    """Join all axes of a row into one, time first: `(time, channels)` → `(time · channels,)`.

    >>> rv.Flatten()(rv.Input((24, 3)))
    Tensor((72,))
    """

    operation = "reshape"

    def core_settings(self) -> dict[str, Any]:
        return {"shape": (-1,)}


@dataclass(frozen=True, eq=False, repr=False)
class Reshape(Layer):
    """Give each row another `shape`; one size may be −1, for whatever is left.

    >>> rv.Reshape((-1, 3))(rv.Input((72,)))
    Tensor((24, 3))
    """

    operation = "reshape"

    shape: Sequence[int]

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check("shape", _wholes, -1)


@dataclass(frozen=True, eq=False, repr=False)
class Slice(Layer):
    """`x[:, start:stop:step]` along `axis`, by default time; or with `at`, the one position `x[:, at]`.

    Negative positions count from the end, which with `lengths` is each row's own end.

    >>> x = rv.Input((168, 3))
    >>> rv.Slice(-24)(x), rv.Slice(at=-1)(x), rv.Slice(0, 1, axis=-1)(x)
    (Tensor((24, 3)), Tensor((3,)), Tensor((168, 1)))
    """

    operation = "slice"

    start: int | None = None
    stop: int | None = None
    step: int = 1
    axis: int = 1
    _: KW_ONLY
    at: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("start", "stop", "at"):
            if getattr(self, name) is not None:
                self._check(name, whole, -MAX_SIZE)
        self._check("step", whole)
        self._check("axis", whole, -MAX_AXES, MAX_AXES)
        if self.at is not None and (self.start, self.stop, self.step) != (None, None, 1):
            raise ValueError("Slice takes either `at` or a range, not both")

    def core_settings(self) -> dict[str, Any]:
        return {"start": 0, "stop": MAX_SIZE} | super().core_settings()


@dataclass(frozen=True, eq=False, repr=False)
class Transpose(Layer):
    """Put the axes of a row in the order `axes`; by default time and channels change places.

    >>> rv.Transpose()(rv.Input((24, 3)))
    Tensor((3, 24))
    """

    operation = "transpose"

    axes: Sequence[int] = (2, 1)

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check("axes", _wholes, 1)


@dataclass(frozen=True, eq=False, repr=False)
class Repeat(Layer):
    """Repeat a row along a new time axis: `(channels,)` → `(times, channels)`.

    >>> rv.Repeat(24)(rv.Input((8,)))
    Tensor((24, 8))
    """

    operation = "repeat"

    times: int

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check("times", whole)
