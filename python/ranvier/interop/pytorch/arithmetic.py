"""Rules for activations, arithmetic and reductions."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import torch

from ranvier import layers
from ranvier.interop.pytorch.conversion import RULES, Conversion, converts
from ranvier.interop.pytorch.shaping import as_value, take
from ranvier.interop.pytorch.values import Value, common_order, require
from ranvier.layers.merging import Arithmetic

Operand = Value | torch.Tensor | float
_TINY = 1e-30  # the least epsilon that a layer takes


def activation(name: str, conversion: Conversion, input: Value, inplace: bool = False) -> Value:
    return input.through(layers.Activation(name))


RULES.update({name: partial(activation, name) for name in ("relu", "tanh", "sigmoid", "silu", "abs")})


@converts("leaky_relu")
def leaky_relu(conversion: Conversion, input: Value, negative_slope: float = 0.01, inplace: bool = False) -> Value:
    return input.through(layers.LeakyReLU(negative_slope))


@converts("gelu")
def gelu(conversion: Conversion, input: Value, approximate: str = "none") -> Value:
    require(approximate == "none", "ranvier has only the exact GELU")
    return input.through(layers.Activation("gelu"))


@converts("softplus")
def softplus(conversion: Conversion, input: Value, beta: float = 1, threshold: float = 20) -> Value:
    require(beta == 1 and threshold >= 20, "ranvier has only the softplus with the default beta and threshold")
    return input.through(layers.Activation("softplus"))


@converts("softmax")
def softmax(conversion: Conversion, input: Value, dim: int | None = None, dtype: Any = None, **_: Any) -> Value:
    if dim is None:  # PyTorch's old default
        dim = 0 if len(input.axes) in (1, 3) else 1
    return input.with_last(dim).through(layers.Activation("softmax"))


@converts("dropout")
def dropout(conversion: Conversion, input: Value, p: float = 0.5, training: bool = False, **options: bool) -> Value:
    require(not (p and (training or options.get("train"))), "it drops values even in eval mode: pass training=")
    return input.through(layers.Dropout(p)) if p else input


def affine(conversion: Conversion, x: Value, scale: Any = 1.0, shift: Any = 0.0) -> Value:
    """Return x · scale + shift, with fixed numbers for each channel or for all: a frozen BatchNorm does just that."""
    ones = np.ones(x.tensor.shape[-1] or 1)
    layer = layers.BatchNorm(_TINY, trainable=False)
    return x.through(conversion.weighted(layer, [], {"scale": scale * ones, "bias": shift * ones}, "constant"))


def combine(conversion: Conversion, kind: type[Arithmetic], a: Operand, b: Operand) -> Value:
    """Return a ∘ b, where one of them may be a constant."""
    sizes = np.broadcast_shapes(*(x.sizes if isinstance(x, Value) else np.shape(x) for x in (a, b)))
    a, b = (_with_rank(x, len(sizes)) if isinstance(x, Value) else x for x in (a, b))
    if not (isinstance(a, Value) and isinstance(b, Value)):
        x, constant = (a, b) if isinstance(a, Value) else (b, a)
        assert isinstance(x, Value) and not isinstance(constant, Value)  # noqa: PT018
        constant = constant if isinstance(constant, torch.Tensor) else torch.tensor(constant, dtype=torch.float64)
        if _is_per_channel(constant, x) and (kind is not layers.Divide or x is a):
            c, sign = constant.cpu().double().numpy().ravel(), 1 if x is a else -1
            if kind in (layers.Multiply, layers.Divide):
                return affine(conversion, x, scale=c if kind is layers.Multiply else 1 / c)
            return affine(conversion, x, shift=c) if kind is layers.Add else affine(conversion, x, sign, -sign * c)
        a, b = (x, as_value(conversion, constant, x)) if x is a else (as_value(conversion, constant, x), x)
    b = _unrepeated(conversion, b, a)
    a = _unrepeated(conversion, a, b)
    order = common_order([a, b])
    # Axes that an operand lacks at the front come from broadcasting.
    parts = [x.arranged(order[min(map(order.index, x.order), default=len(order)) :]) for x in (a, b)]
    full = max(parts, key=lambda x: (len(x.order), x.time is not None))
    return replace(full, tensor=kind()([x.tensor for x in parts]), sizes=sizes)


def _unrepeated(conversion: Conversion, x: Value, other: Value) -> Value:
    """Undo an `expand` that broadcasting does as well, and for any length."""
    if x.tensor not in conversion.unrepeated or other.sizes[dim := x.order[0]] != x.sizes[dim]:
        return x
    return x.without_dim(dim, conversion.unrepeated[x.tensor]).with_dim(dim)


def _with_rank(x: Value, rank: int) -> Value:
    while len(x.axes) < rank:
        x = x.with_dim(0)
    return x


def _is_per_channel(constant: torch.Tensor, x: Value) -> bool:
    """Return whether a constant is fixed, and varies along the last axis of `x` at most."""
    long = {dim: size for dim, size in enumerate(constant.shape, len(x.axes) - constant.ndim) if size > 1}
    along_last = not long or (x.order and long == {x.order[-1]: x.tensor.shape[-1]})
    return bool(along_last and x.tensor.shape[-1] and not constant.requires_grad)


def binary(kind: type[Arithmetic], swap: bool, conversion: Conversion, input: Operand, other: Operand) -> Value:
    return combine(conversion, kind, *((other, input) if swap else (input, other)))


for _kind, _names in (
    (layers.Add, ["add"]),
    (layers.Subtract, ["sub", "subtract"]),
    (layers.Multiply, ["mul", "multiply"]),
    (layers.Divide, ["div", "divide", "truediv", "true_divide"]),
):
    RULES.update({prefix + name: partial(binary, _kind, prefix == "r") for name in _names for prefix in ("", "i", "r")})


@converts("glu")
def gated(conversion: Conversion, input: Value, dim: int = -1) -> Value:
    dim, half = input.dim(dim), input.sizes[dim] // 2
    signal, gate = take(conversion, input, dim, slice(half)), take(conversion, input, dim, slice(half, None))
    return combine(conversion, layers.Multiply, signal, gate.through(layers.Sigmoid()))


@converts("neg", "negative")
def negative(conversion: Conversion, input: Value) -> Value:
    return affine(conversion, input, scale=-1.0)


@converts("pow", "square")
def power(conversion: Conversion, input: Value, exponent: Any = 2) -> Value:
    require(isinstance(exponent, (int, float)) and exponent in (2, 3, 4), "only the powers 2, 3 and 4 can be converted")
    return replace(input, tensor=layers.Multiply()([input.tensor] * int(exponent)))


def pooled(x: Value, dims: int | Sequence[int] | None, keepdim: bool, layer: layers.Layer) -> Value:
    """Reduce `dims`, one after the other, with a global pool."""
    require(dims is not None, "it mixes the rows of a batch")
    for dim in sorted(map(x.dim, dims if isinstance(dims, Sequence) else [dims or 0]), reverse=True):
        others = [other for other in x.order if other != dim]
        x = x.arranged([dim, *others])
        shape, tensor = [size or -1 for size in x.tensor.shape], x.tensor
        if len(others) != 1:
            tensor = layers.Reshape((shape[0], max(math.prod(shape[1:]), -1)))(tensor)
        tensor = layer(tensor)
        x = x.without_dim(dim, layers.Reshape(shape[1:])(tensor) if len(others) > 1 else tensor)
        x = x.with_dim(dim) if keepdim else x
    return x


def _count(x: Value, dims: int | Sequence[int]) -> int:
    dims = dims if isinstance(dims, Sequence) else [dims]
    require(not any(map(x.is_free, dims)), "it depends on the number of steps, so input_shape must fix it")
    return math.prod(x.sizes[dim] for dim in dims)


@converts("mean")
def mean(conversion: Conversion, input: Value, dim: Any = None, keepdim: bool = False) -> Value:
    return pooled(input, dim, keepdim, layers.GlobalAveragePool1D())


@converts("sum")
def total(conversion: Conversion, input: Value, dim: Any = None, keepdim: bool = False) -> Value:
    return affine(conversion, mean(conversion, input, dim, keepdim), scale=_count(input, dim))


@converts("bmm")
def weighted_sum(conversion: Conversion, input: Value, mat2: Value) -> Value:
    """A product of each row's vector with its matrix, as in attention pooling."""
    require(isinstance(input, Value) and isinstance(mat2, Value), "both factors must depend on the input")
    require(1 in (input.sizes[1], mat2.sizes[2]), "one of its factors must be a vector for each row")
    if input.sizes[1] > 1:
        return weighted_sum(conversion, mat2.permuted([0, 2, 1]), input.permuted([0, 2, 1])).permuted([0, 2, 1])
    return total(conversion, combine(conversion, layers.Multiply, input.permuted([0, 2, 1]), mat2), 1, keepdim=True)


@converts("amax", "max")
def largest(conversion: Conversion, input: Value, dim: Any = None, keepdim: bool = False) -> Any:
    require(not isinstance(dim, (Value, torch.Tensor)), "only the maximum along a dim can be converted")
    values = pooled(input, dim, keepdim, layers.GlobalMaxPool1D())
    return values if isinstance(conversion.result, torch.Tensor) else (values, None)


@converts("std")
def deviation(
    conversion: Conversion,
    input: Value,
    dim: Any = None,
    unbiased: bool = True,
    keepdim: bool = False,
    correction: Any = None,
) -> Value:
    require(not isinstance(dim, Sequence) or len(dim) == 1, "only the deviation along one dim can be converted")
    result, lost = (
        pooled(input, dim, keepdim, layers.GlobalStdPool1D(_TINY)),
        unbiased if correction is None else correction,
    )
    return affine(conversion, result, math.sqrt(_count(input, dim) / (_count(input, dim) - lost))) if lost else result
