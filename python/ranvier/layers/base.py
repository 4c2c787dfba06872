"""What every layer is, and the symbolic tensors that join layers into a graph."""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ranvier._checks import flag, whole
from ranvier._core import core
from ranvier._settings import Settings

Shape = tuple[int | None, ...]
"""The shape of one row. `None` stands for a time axis of any length."""

# The core knows only real sizes. It is asked about two lengths, and whatever differs between them is free.
# This one is longer than any kernel, and a multiple of the usual periods.
PROBE_LENGTH = 2**8 * 3**2 * 5**2 * 7 * 11
MAX_AXES = core.max_axes


class WeightSpec(NamedTuple):
    """One array of a layer's weights. A "statistic" is kept up to date by training, but has no gradient."""

    shape: tuple[int, ...]
    role: str  # "kernel", "table", "vector" or "statistic"


class Signature(NamedTuple):
    """What a layer makes of given input shapes."""

    outputs: list[Shape]
    weights: dict[str, WeightSpec]


class Call(NamedTuple):
    """One use of a layer in a graph; `order` says which came first."""

    layer: Layer
    inputs: tuple[Tensor, ...]
    signature: Signature
    order: int


_call_order = itertools.count()


class Tensor:
    """A place in a graph, as layers take and return it. It holds no numbers, only the `shape` of one row."""

    def __init__(self, shape: Shape, source: Call | None = None, position: int = 0) -> None:
        self.shape, self.source, self.position = shape, source, position

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.shape})"


class Input(Tensor):
    """An input of a graph `Model`. `shape` is that of one row, and `None` in first place allows any length.

    >>> rv.Dense(3)(rv.Input((None, 8)))
    Tensor((None, 3))
    """

    def __init__(self, shape: int | Sequence[int | None]) -> None:
        sizes = tuple(shape) if isinstance(shape, Sequence) else (shape,)
        if not 1 <= len(sizes) <= MAX_AXES:
            raise ValueError(f"an input shape has 1 to {MAX_AXES} axes, not counting the rows; got {shape!r}")
        if None in sizes[1:]:
            raise ValueError(f"only the time axis, the first, can be None; got the input shape {shape!r}")
        super().__init__(tuple(None if size is None else whole("an input's size", size) for size in sizes))


def probed(shape: Shape, length: int = PROBE_LENGTH) -> list[int]:
    """Return the shape with a real length in place of a free one."""
    return [length if size is None else size for size in shape]


@dataclass(frozen=True, eq=False, repr=False)
class Layer(Settings):
    """The settings of one operation. A model owns the weights; a layer called twice in one graph shares them."""

    operation: ClassVar[str]

    _: KW_ONLY
    name: str | None = None

    def __post_init__(self) -> None:
        if self.name is not None and not (isinstance(self.name, str) and self.name.isprintable() and self.name):
            raise ValueError(f"a layer's name must be printable text, got {self.name!r}")

    def __call__(self, x: Tensor | Sequence[Tensor], *more: Tensor) -> Any:
        """Apply the layer in a graph, and return its output, or a tuple if it has several."""
        inputs = (*(x if isinstance(x, (list, tuple)) else (x,)), *more)
        for tensor in inputs:
            if not isinstance(tensor, Tensor):
                raise TypeError(
                    f"{self!r} takes rv.Input or what another layer returned, got {type(tensor).__name__}; "
                    "to compute on arrays, put the layer in a model and call predict"
                )
        try:
            signature = self.signature([tensor.shape for tensor in inputs])
        except ValueError as error:
            raise ValueError(f"{error}{_lost_time(inputs[0]) if '(time' in str(error) else ''}") from None
        call = Call(self, inputs, signature, next(_call_order))
        outputs = tuple(Tensor(shape, call, position) for position, shape in enumerate(signature.outputs))
        return outputs[0] if len(outputs) == 1 else outputs

    def signature(self, shapes: Sequence[Shape]) -> Signature:
        """Return the output shapes and the weights for these input shapes, or raise `ValueError`."""
        settings = self.core_settings()
        lengths = (PROBE_LENGTH, 2 * PROBE_LENGTH) if any(None in shape for shape in shapes) else (PROBE_LENGTH,)
        try:
            answers = [core.describe(self.operation, settings, [probed(s, n) for s in shapes]) for n in lengths]
            if answers[0][1] != answers[-1][1]:
                raise ValueError("the last axis must have a fixed size")
        except ValueError as error:
            cause = str(error).replace(str(PROBE_LENGTH), "None")
            raise ValueError(f"{self!r} cannot take {' and '.join(map(str, shapes))}: {cause}") from None
        outputs = [
            tuple(size if size == other else None for size, other in zip(short, long, strict=True))
            for short, long in zip(answers[0][0], answers[-1][0], strict=True)
        ]
        return Signature(outputs, {name: WeightSpec(tuple(shape), role) for name, shape, role in answers[0][1]})

    def core_settings(self) -> dict[str, Any]:
        """Return what the core's operation reads: numbers, text and lists of whole numbers."""
        return {key: value for key, value in vars(self).items() if isinstance(value, (int, float, str, tuple))}


@dataclass(frozen=True, eq=False, repr=False)
class Weighted(Layer):
    """A layer with weights. With `trainable=False` they stay as they are, and gradients pass through."""

    _: KW_ONLY
    trainable: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check("trainable", flag)

    def initial_weights(
        self, specs: Mapping[str, WeightSpec], random: np.random.Generator, rectified: bool
    ) -> dict[str, NDArray[np.float32]]:
        """Return the weights that do not start at zero. `rectified` says that a ReLU or its like follows."""
        raise NotImplementedError


def _lost_time(tensor: Tensor) -> str:
    """Return the remedy if a recurrent layer gave only its last step to a layer that needs them all."""
    source = tensor.source.layer if tensor.source else None
    if getattr(source, "return_sequences", True):
        return ""
    return f"; give the {type(source).__name__} before it return_sequences=True"
