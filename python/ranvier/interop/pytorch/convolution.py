"""Rules for convolution, pooling and padding, which in PyTorch take `(rows, channels, time)`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from ranvier import layers
from ranvier.interop.pytorch.conversion import Conversion, converts
from ranvier.interop.pytorch.shaping import concatenate, gather
from ranvier.interop.pytorch.values import ROWS, Value, require
from ranvier.interop.pytorch.weighted import Weight, require_weights
from ranvier.layers import Tensor
from ranvier.layers.linear import Padding


def _signal(conversion: Conversion, x: Value) -> Value:
    """Return the value as `(time, channels)`."""
    conversion.runs_along(x, -1)
    require(len(x.axes) == 3 and x.axes[0] == ROWS, "it needs (rows, channels, time)")
    return replace(x.arranged([2, 1]), time=1)


def _one(size: Any) -> Any:
    """PyTorch takes a size as a number, or as a list of one."""
    return (size[0] if size else None) if isinstance(size, (list, tuple)) else size


@converts("conv1d")
def convolution(
    conversion: Conversion,
    input: Value,
    weight: torch.Tensor,
    bias: Weight = None,
    stride: Any = 1,
    padding: Any = 0,
    dilation: Any = 1,
    groups: int = 1,
) -> Value:
    require_weights(input, weight, bias)
    require(groups == 1, "ranvier's Conv1D has no groups")
    x, (filters, _, taps), stride, dilation = _signal(conversion, input), weight.shape, _one(stride), _one(dilation)
    reach = (taps - 1) * dilation
    own = {"valid": (0, 0), "same": (reach // 2, reach - reach // 2)}.get(_one(padding), (_one(padding),) * 2)
    source, before, after = conversion.unpadded.get(x.tensor, (x.tensor, 0, 0))
    before, after = before + own[0], after + own[1]

    def convolved(after: int) -> Tensor:
        named = {(reach, 0): "causal", (0, 0): "valid"}.get((before, after), (before, after))
        layer = layers.Conv1D(filters, taps, stride, dilation, named, bias=bias is not None)
        y: Tensor = conversion.weighted(layer, [weight, bias], {"kernel": weight.permute(2, 1, 0), "bias": bias})(
            source
        )
        return y

    def cut_short(axis: int, key: int | slice) -> Tensor | None:
        # Padding both sides and cutting off the end is how a causal convolution is written. Padding less also streams.
        if axis != 1 or stride != 1 or not isinstance(key, slice) or key.start or key.step != 1 or not key.stop:
            return None
        cut = -key.stop if key.stop < 0 else (y.shape[0] or 0) - key.stop
        return convolved(after - cut) if 0 < cut <= after else None

    y = convolved(after)
    conversion.shortcuts[y] = cut_short
    return replace(x, tensor=y)


@converts("conv_transpose1d")
def transposed_convolution(
    conversion: Conversion,
    input: Value,
    weight: torch.Tensor,
    bias: Weight = None,
    stride: Any = 1,
    padding: Any = 0,
    output_padding: Any = 0,
    groups: int = 1,
    dilation: Any = 1,
) -> Value:
    """It is a convolution with the reversed kernel, over the signal with stride − 1 zeros after each step."""
    require_weights(input, weight, bias)
    require(groups == 1, "ranvier's Conv1D has no groups")
    x, (channels, filters, taps), stride = _signal(conversion, input), weight.shape, _one(stride)
    if stride > 1:
        zeros = [layers.Subtract()(x.tensor, x.tensor)] * (stride - 1)
        x = replace(x, tensor=layers.Reshape((-1, channels))(layers.Concatenate()(x.tensor, *zeros)))
    before = (taps - 1) * _one(dilation) - _one(padding)
    after = before + _one(output_padding) - (stride - 1)
    layer = layers.Conv1D(filters, taps, 1, _one(dilation), (max(before, 0), max(after, 0)), bias=bias is not None)
    x = x.through(conversion.weighted(layer, [weight, bias], {"kernel": weight.flip(2).permute(2, 0, 1), "bias": bias}))
    return x.through(layers.Slice(max(-before, 0), min(after, 0) or None)) if min(before, after) < 0 else x


@converts("pad")
def pad(conversion: Conversion, input: Value, pad: Sequence[int], mode: str = "constant", value: Any = None) -> Value:
    sides = {-1 - index: (pad[2 * index], pad[2 * index + 1]) for index in range(len(pad) // 2)}
    require(min(pad) >= 0 and not value, "only zeros or copies of the signal can be added")
    for dim, (before, after) in sides.items():
        if not before + after:
            continue
        dim = input.dim(dim)
        if mode != "constant":
            ahead, behind = {
                "replicate": ([0] * before, [-1] * after),
                "reflect": (range(before, 0, -1), range(-2, -2 - after, -1)),
                "circular": (range(-before, 0), range(after)),
            }[mode]
            pieces = [*gather(conversion, input, dim, ahead), input, *gather(conversion, input, dim, behind)]
            input = concatenate(conversion, pieces, dim)
            continue
        require(len(input.axes) == 3, "zeros can be added only to a signal with channels")
        x = input.arranged([dim, *(other for other in input.row_dims if other != dim)])
        channels = x.tensor.shape[1] or 0
        copy = layers.Conv1D(channels, 1, padding=(before, after), bias=False, trainable=False)
        input = x.through(conversion.weighted(copy, [], {"kernel": np.eye(channels)[None]}, "padding"))
        conversion.unpadded[input.tensor] = x.tensor, before, after  # a convolution adds the zeros itself
    return input


def _whole(conversion: Conversion, x: Value, layer: layers.Layer) -> Value:
    """Pool over all of time, which leaves a dim of size 1."""
    x = _signal(conversion, x)
    return x.without_dim(2, layer(x.tensor)).with_dim(2)


def _window(x: Value, size: Any, stride: Any, padding: Any, ceil_mode: bool) -> tuple[int, int, Padding]:
    size, stride, padding = _one(size), _one(stride) or _one(size), _one(padding)
    even = stride == 1 or (not x.is_free(-1) and (x.sizes[-1] + 2 * padding - size) % stride == 0)
    require(not ceil_mode or even, "ranvier's pools have no ceil_mode")
    return size, stride, padding or "valid"


@converts("max_pool1d")
def max_pool(
    conversion: Conversion,
    input: Value,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    dilation: Any = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Value:
    require(_one(dilation) == 1, "ranvier's pools have no dilation")
    if _one(kernel_size) == input.sizes[-1] and not _one(padding):
        return _whole(conversion, input, layers.GlobalMaxPool1D())
    return _signal(conversion, input).through(
        layers.MaxPool1D(*_window(input, kernel_size, stride, padding, ceil_mode))
    )


@converts("avg_pool1d")
def average_pool(
    conversion: Conversion,
    input: Value,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
) -> Value:
    if _one(kernel_size) == input.sizes[-1] and not _one(padding):
        return _whole(conversion, input, layers.GlobalAveragePool1D())
    window = _window(input, kernel_size, stride, padding, ceil_mode)
    return _signal(conversion, input).through(layers.AveragePool1D(*window, bool(count_include_pad and _one(padding))))


def _adaptive_window(x: Value, output_size: Any) -> int:
    size, spare = divmod(x.sizes[-1], _one(output_size))
    require(
        _one(output_size) == 1 or not (spare or x.is_free(-1)), "its output size must be 1 or divide a fixed length"
    )
    return int(size)


@converts("adaptive_avg_pool1d")
def adaptive_average_pool(conversion: Conversion, input: Value, output_size: Any) -> Value:
    return average_pool(conversion, input, _adaptive_window(input, output_size))


@converts("adaptive_max_pool1d")
def adaptive_max_pool(conversion: Conversion, input: Value, output_size: Any, return_indices: bool = False) -> Value:
    return max_pool(conversion, input, _adaptive_window(input, output_size))


@converts("interpolate")
def interpolate(
    conversion: Conversion, input: Value, size: Any = None, scale_factor: Any = None, mode: str = "nearest", **_: Any
) -> Value:
    factor, spare = divmod(conversion.result.shape[-1], input.sizes[-1])
    require(
        mode.startswith("nearest") and not spare, "only repeating each step a whole number of times can be converted"
    )
    return _signal(conversion, input).through(layers.UpSample1D(factor))
