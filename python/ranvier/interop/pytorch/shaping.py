"""Rules for what moves values: transposing, reshaping, indexing and joining."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate
from typing import Any

import torch

from ranvier import layers
from ranvier.interop.pytorch.conversion import Conversion, converts
from ranvier.interop.pytorch.values import ROWS, Unsupported, Value, common_order, require


@converts("contiguous", "clone", "to", "type", "type_as", "float", "double", "long", "int", "cpu")
def same_values(conversion: Conversion, input: Value, *options: Any, **more: Any) -> Value:
    return input


@converts("transpose", "swapaxes", "swapdims", "t", "T", "mT")
def transpose(conversion: Conversion, input: Value, dim0: int = -2, dim1: int = -1) -> Value:
    dims = list(range(len(input.axes)))
    dims[dim0], dims[dim1] = dims[dim1], dims[dim0]
    return input.permuted(dims)


@converts("permute")
def permute(conversion: Conversion, input: Value, *listed: Any, dims: Sequence[int] = ()) -> Value:
    return input.permuted(dims or (listed if isinstance(listed[0], int) else listed[0]))


@converts("movedim", "moveaxis")
def move(conversion: Conversion, input: Value, source: int, destination: int) -> Value:
    dims = list(range(len(input.axes)))
    dims.insert(destination % len(dims), dims.pop(source))
    return input.permuted(dims)


@converts("unsqueeze")
def unsqueeze(conversion: Conversion, input: Value, dim: int) -> Value:
    return input.with_dim(dim)


@converts("view", "reshape", "flatten", "unflatten", "squeeze", "view_as", "reshape_as")
def reshape(conversion: Conversion, input: Value, *options: Any, **more: Any) -> Value:
    old, new = input.sizes, tuple(conversion.result.shape)
    if input.folded:
        time = input.tensor.shape[0]
        require(len(new) == 3 and new[2] == old[1] and time in (new[1], None), "rows and time must be parted again")
        return Value(input.tensor, (ROWS, 1, 2), new, input.time)
    if old == new:
        return input
    if [size for size in old if size > 1] == [size for size in new if size > 1]:
        return _with_other_ones(conversion, input, new)

    rows, free = input.axes.index(ROWS), [dim for dim in input.row_dims if input.is_free(dim)]
    arranged = input.arranged(input.row_dims)
    places = [
        dim for dim, size in enumerate(new) if size == old[rows] and math.prod(new[:dim]) == math.prod(old[:rows])
    ]
    if not places:
        require(rows == 0 and len(old) == 3 and new == (old[0] * old[1], old[2]), "it mixes the rows of a batch")
        return Value(arranged.tensor, (ROWS, 2), new, arranged.time, folded=True)
    shape = [size for dim, size in enumerate(new) if dim != places[0]]
    if free:  # the trial length is longer than any other axis is likely to be; the final check would tell otherwise
        shape[shape.index(old[free[0]] if old[free[0]] in shape else max(shape))] = -1
    axes = tuple(ROWS if dim == places[0] else dim + (dim < places[0]) for dim in range(len(new)))
    return Value(layers.Reshape(shape)(arranged.tensor), axes, new)


def _with_other_ones(conversion: Conversion, x: Value, sizes: Sequence[int]) -> Value:
    """Reshape to sizes that differ only in dims of size 1."""
    for dim in reversed(range(len(x.sizes))):
        if x.sizes[dim] == 1:
            x = take(conversion, x, dim, 0)
    for dim, size in enumerate(sizes):
        if size == 1:
            x = x.with_dim(dim)
    return x


def take(conversion: Conversion, x: Value, dim: int, key: int | slice) -> Value:
    """Return `x` at one position of a dim, or in a range of it."""
    size = x.sizes[dim]
    if isinstance(key, slice) and len(range(size)[key]) == size:
        return x
    dim, axis = x.dim(dim), x.axes[dim]
    if axis is None:
        require(isinstance(key, int), "it leaves nothing")
        return x.without_dim(dim, x.tensor)

    def place(position: int | None) -> int | None:
        # Far along a free time axis, a position was worked out from the length, so it counts from the end.
        if position is None or not x.is_free(dim) or position <= size // 2:
            return position
        return position - size if position < size else None

    if isinstance(key, slice):
        kept = len(range(size)[key])
        key = slice(place(key.start), place(key.stop), key.step or 1)
        layer = layers.Slice(key.start, key.stop, key.step, axis)
    else:
        key = place(key) or 0
        layer = layers.Slice(axis=axis, at=key) if len(x.order) > 1 else layers.Slice(key, key + 1 or None)
    shortcut = conversion.shortcuts.get(x.tensor)
    tensor = (shortcut and shortcut(axis, key)) or layer(x.tensor)
    if isinstance(key, int):
        return x.without_dim(dim, tensor)
    return replace(x, tensor=tensor, sizes=(*x.sizes[:dim], kept, *x.sizes[dim + 1 :]))


def gather(conversion: Conversion, x: Value, dim: int, positions: Sequence[int]) -> list[Value]:
    """Return a piece of size 1 for each position of a dim."""
    return [take(conversion, x, dim, slice(position, position + 1 or None)) for position in positions]


@converts("getitem")
def index(conversion: Conversion, input: Value, keys: Any) -> Value:
    keys = [key.tolist() if isinstance(key, torch.Tensor) else key for key in (keys if type(keys) is tuple else [keys])]
    require(sum(isinstance(key, list) for key in keys) < 2, "only one dim can be indexed by a list")
    skipped, dim = len(input.axes) - sum(key is not None and key is not ... for key in keys), 0
    for key in keys:
        if key is None:
            input = input.with_dim(dim)
        elif isinstance(key, list) and all(type(position) is int for position in key):
            input = concatenate(conversion, gather(conversion, input, dim, key), dim)
        elif isinstance(key, slice) or type(key) is int:
            input = take(conversion, input, dim, key)
        elif key is not ...:
            raise Unsupported("only numbers, ranges and lists of numbers can be indices")
        dim += skipped if key is ... else not isinstance(key, int)
    return input


@converts("select")
def select(conversion: Conversion, input: Value, dim: int, index: int) -> Value:
    return take(conversion, input, dim, index)


@converts("narrow")
def narrow(conversion: Conversion, input: Value, dim: int, start: int, length: int) -> Value:
    return take(conversion, input, input.dim(dim), slice(start, start + length or None))


@converts("chunk", "split", "split_with_sizes", "tensor_split")
def split(conversion: Conversion, input: Value, sizes: Any = None, dim: int = 0, **named_sizes: Any) -> list[Value]:
    dim = input.dim(dim)
    ends = list(accumulate(part.shape[dim] for part in conversion.result))
    return [take(conversion, input, dim, slice(start, stop)) for start, stop in zip([0, *ends], ends, strict=False)]


@converts("unbind")
def unbind(conversion: Conversion, input: Value, dim: int = 0) -> list[Value]:
    require(not input.is_free(dim), "a loop over time needs a fixed length in input_shape")
    return [take(conversion, input, dim, position) for position in range(input.sizes[dim])]


def as_value(conversion: Conversion, constant: torch.Tensor, like: Value) -> Value:
    """Return a tensor that does not depend on the input as a value with the dims of `like`."""
    rows, full = like.axes.index(ROWS), constant.reshape((1,) * (len(like.axes) - constant.ndim) + constant.shape)
    require((full == full.narrow(rows, 0, 1)).all(), "a constant differs between the rows of a batch")
    dims = [dim for dim in dict.fromkeys([*like.order, *like.row_dims]) if full.shape[dim] > 1]
    require(not any(map(like.is_free, dims)), "a constant that spans time needs a fixed length in input_shape")
    values = full.narrow(rows, 0, 1).permute(*dims, *(dim for dim in range(full.ndim) if dim not in dims))
    axes = tuple(ROWS if dim == rows else dims.index(dim) + 1 if dim in dims else None for dim in range(full.ndim))
    sizes = tuple(like.sizes[rows] if dim == rows else size for dim, size in enumerate(full.shape))
    return Value(conversion.constant(values.reshape([full.shape[dim] for dim in dims]), constant), axes, sizes)


@converts("cat", "concat", "concatenate")
def concatenate(conversion: Conversion, tensors: Sequence[Value | torch.Tensor], dim: int = 0) -> Value:
    first = next(x for x in tensors if isinstance(x, Value))
    values = [x if isinstance(x, Value) else as_value(conversion, x, first) for x in tensors]
    dim, order = first.dim(dim), common_order(values)
    if dim not in order:
        order.insert(sum(other < dim for other in order), dim)
    parts = [x.arranged(order) for x in values]
    tensor = layers.Concatenate(order.index(dim) + 1)([x.tensor for x in parts]) if parts[1:] else parts[0].tensor
    sizes = (*first.sizes[:dim], sum(x.sizes[dim] for x in values), *first.sizes[dim + 1 :])
    return Value(tensor, parts[0].axes, sizes, next((x.time for x in parts if x.time), None))


@converts("stack")
def stack(conversion: Conversion, tensors: Sequence[Value | torch.Tensor], dim: int = 0) -> Value:
    return concatenate(
        conversion, [x.with_dim(dim) if isinstance(x, Value) else x.unsqueeze(dim) for x in tensors], dim
    )


@converts("repeat_interleave")
def repeat_steps(conversion: Conversion, input: Value, repeats: Any, dim: int | None = None) -> Value:
    require(isinstance(repeats, int) and dim is not None and len(input.axes) == 3, "it must stretch a signal evenly")
    along = input.dim(dim or 0)
    return input.arranged(sorted(input.row_dims, key=lambda other: other != along)).through(layers.UpSample1D(repeats))


@converts("repeat", "expand", "expand_as", "tile", "broadcast_to")
def repeat(conversion: Conversion, input: Value, *options: Any, **more: Any) -> Value:
    sizes = tuple(conversion.result.shape)
    while len(input.axes) < len(sizes):
        input = input.with_dim(0)
    for dim, size in enumerate(sizes):
        if size == input.sizes[dim]:
            continue
        if input.axes[dim] is None and len(input.order) == 1:
            axes = tuple(1 if index == dim else axis and 2 for index, axis in enumerate(input.axes))
            repeated = layers.Repeat(size)(input.tensor)
            conversion.unrepeated[repeated] = input.tensor
            input = Value(repeated, axes, (*sizes[: dim + 1], *input.sizes[dim + 1 :]))
        else:
            input = concatenate(conversion, [input] * (size // input.sizes[dim]), dim)
    return input
