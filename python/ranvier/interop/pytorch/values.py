"""What stands in a ranvier graph for a PyTorch tensor.

A PyTorch tensor has *dims* and a ranvier tensor has *axes*. Transposing and adding dims of size 1 only changes the
table between the two. Values move when a layer needs them in another order, so the transposes that users put around
convolutions cost nothing.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from ranvier import layers
from ranvier.layers import Tensor

ROWS = 0


class Unsupported(Exception):
    """Why an operation cannot be converted."""


def require(holds: object, reason: str) -> None:
    """Raise `Unsupported` unless the condition holds."""
    if not holds:
        raise Unsupported(reason)


@dataclass(frozen=True)
class Value:
    """A ranvier tensor with the axis that each PyTorch dim stands for: `ROWS`, a number, or None for an added dim.

    With one number per row the tensor has shape `(1,)`, and no dim need stand for that axis.
    """

    tensor: Tensor
    axes: tuple[int | None, ...]
    sizes: tuple[int, ...]  # by dim, in the trial run
    time: int | None = None  # the axis that is known to be time
    folded: bool = False  # dim 0 holds both the rows and axis 1, as after `x.reshape(-1, channels)`

    @property
    def order(self) -> list[int]:
        """The dims that stand for the axes from 1 on."""
        return [dim for _, dim in sorted((axis, dim) for dim, axis in enumerate(self.axes) if axis)]

    @property
    def row_dims(self) -> list[int]:
        """All dims within a row, in PyTorch's order."""
        return [dim for dim, axis in enumerate(self.axes) if axis != ROWS]

    def dim(self, dim: int) -> int:
        """Return a dim as counted from the front. It must lie within a row."""
        require(self.axes[dim] != ROWS, "it mixes the rows of a batch")
        return dim % len(self.axes)

    def is_free(self, dim: int) -> bool:
        """Return whether the dim is a time axis of any length."""
        axis = self.axes[dim]
        return bool(axis and self.tensor.shape[axis - 1] is None)

    def through(self, layer: layers.Layer) -> Value:
        """Apply a layer that leaves the axes where they are."""
        return replace(self, tensor=layer(self.tensor))

    def permuted(self, dims: Sequence[int]) -> Value:
        """Put the dims in another order."""
        return replace(self, axes=tuple(self.axes[dim] for dim in dims), sizes=tuple(self.sizes[dim] for dim in dims))

    def with_dim(self, dim: int) -> Value:
        """Add a dim of size 1."""
        dim %= len(self.axes) + 1
        return replace(
            self, axes=(*self.axes[:dim], None, *self.axes[dim:]), sizes=(*self.sizes[:dim], 1, *self.sizes[dim:])
        )

    def without_dim(self, dim: int, tensor: Tensor) -> Value:
        """Return the value for `tensor`, which is this one's without the axis of `dim`."""
        gone = self.axes[dim]

        def moved(axis: int | None) -> int | None:
            return axis if not (axis and gone) or axis < gone else None if axis == gone else axis - 1

        axes = tuple(moved(axis) for index, axis in enumerate(self.axes) if index != dim)
        return Value(tensor, axes, self.sizes[:dim] + self.sizes[dim + 1 :], moved(self.time))

    def arranged(self, dims: Sequence[int]) -> Value:
        """Return the value with exactly these dims as its axes, in this order. They include all that have an axis."""
        tensor, present = self.tensor, [axis for dim in dims if (axis := self.axes[dim])]
        if present != sorted(present):
            tensor = layers.Transpose(present)(tensor)
        shape = tuple(self.tensor.shape[axis - 1] if (axis := self.axes[dim]) else 1 for dim in dims)
        if shape and shape != tensor.shape:
            tensor = layers.Reshape([size or -1 for size in shape])(tensor)
        axes = tuple(dims.index(dim) + 1 if dim in dims else axis for dim, axis in enumerate(self.axes))
        return Value(tensor, axes, self.sizes, axes[self.axes.index(self.time)] if self.time else None)

    def with_last(self, dim: int) -> Value:
        """Return the value with `dim` as its last axis."""
        dim = self.dim(dim)
        return self if self.folded else self.arranged([other for other in self.order if other != dim] + [dim])


def common_order(values: Sequence[Value]) -> list[int]:
    """Return an order of axes for values of equal rank that are to be joined: the fullest one's, then the rest."""
    require(len({value.axes.index(ROWS) for value in values}) == 1, "it mixes the rows of a batch")
    fullest_first = sorted(values, key=lambda value: -len(value.order))
    return list(dict.fromkeys(dim for value in fullest_first for dim in value.order))
