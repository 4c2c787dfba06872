"""Rules for dense, embedding and normalization layers."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import torch

from ranvier import layers
from ranvier.interop.pytorch.conversion import Conversion, converts
from ranvier.interop.pytorch.values import Value, require

Weight = torch.Tensor | None


def require_weights(x: Any, *weights: Any) -> None:
    """Refuse weights that depend on the input."""
    fixed = not any(isinstance(weight, Value) for weight in weights)
    require(isinstance(x, Value) and fixed, "both of its factors depend on the input, or only the second does")


@converts("linear")
def linear(conversion: Conversion, input: Value, weight: torch.Tensor, bias: Weight = None) -> Value:
    require_weights(input, weight, bias)
    layer = layers.Dense(len(weight), bias=bias is not None)
    return input.with_last(-1).through(conversion.weighted(layer, [weight, bias], {"kernel": weight.T, "bias": bias}))


@converts("matmul", "mm")
def product(conversion: Conversion, input: Value, other: torch.Tensor) -> Value:
    require_weights(input, other)
    require(other.ndim == 2, "the second factor must be a matrix")
    layer = conversion.weighted(layers.Dense(other.shape[1], bias=False), [other], {"kernel": other})
    return input.with_last(-1).through(layer)


@converts("embedding")
def embedding(conversion: Conversion, input: Value, weight: torch.Tensor, **options: Any) -> Value:
    require(options.get("max_norm") is None, "ranvier's Embedding has no max_norm")
    y = conversion.weighted(layers.Embedding(*weight.shape), [weight], {"table": weight})(input.tensor)
    if not input.order:  # one number per row gives (1, units)
        y = layers.Flatten()(y)
    return replace(input, tensor=y, axes=(*input.axes, len(y.shape)))


@converts("batch_norm")
def batch_norm(
    conversion: Conversion,
    input: Value,
    running_mean: Weight,
    running_var: Weight,
    weight: Weight = None,
    bias: Weight = None,
    training: bool = False,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Value:
    require(not training, "without running statistics, each row's result depends on the other rows")
    if len(input.axes) == 3:
        conversion.runs_along(input, 2)
    weights = {"scale": weight, "bias": bias, "mean": running_mean, "variance": running_var}
    layer = layers.BatchNorm(eps, momentum or 0.1)  # 0 stands for PyTorch's momentum=None
    return input.with_last(1).through(conversion.weighted(layer, [weight, bias], weights))


@converts("layer_norm")
def layer_norm(
    conversion: Conversion,
    input: Value,
    normalized_shape: Any,
    weight: Weight = None,
    bias: Weight = None,
    eps: float = 1e-5,
) -> Value:
    require(len(normalized_shape) == 1, "ranvier's LayerNorm takes one axis")
    require_weights(input, weight, bias)
    layer = layers.LayerNorm(eps, trainable=False)
    return input.with_last(-1).through(conversion.weighted(layer, [weight, bias], {"scale": weight, "bias": bias}))
