"""Layers that shorten, remove or stretch the time axis."""

import numpy as np

from ranvier import layers
from ranvier.layers.pooling import Pool
from ranvier.reference.rules import Array, Context, Gradients, Result
from ranvier.reference.windows import Windows


def _windows(layer: Pool, x: Array) -> Windows:
    return Windows(x.shape[1], layer.pool_size, layer.stride or layer.pool_size, 1, layer.padding)


def _to_the_largest(x: Array, dy: Array) -> Array:
    """The backward pass of a maximum over the last axis but one: the first largest value gets all the gradient."""
    winners = np.arange(x.shape[-2])[:, None] == x.argmax(-2, keepdims=True)
    dx: Array = winners * dy[..., None, :]
    return dx


def max_pool(layer: layers.MaxPool1D, context: Context, x: Array) -> Result:
    """The largest value of each window."""
    windows = _windows(layer, x)
    gathered = windows.gather(x, fill=-np.inf)

    def backward(dy: Array) -> Gradients:
        return [windows.scatter(_to_the_largest(gathered, dy))], {}

    return [gathered.max(2)], backward


def average_pool(layer: layers.AveragePool1D, context: Context, x: Array) -> Result:
    """The mean of each window. Its steps share the gradient equally."""
    windows = _windows(layer, x)
    counts = windows.gather(np.ones((1, x.shape[1], 1), x.dtype), fill=layer.count_padding).sum(2)

    def backward(dy: Array) -> Gradients:
        return [windows.scatter((dy / counts)[:, :, None].repeat(layer.pool_size, 2))], {}

    return [windows.gather(x).sum(2) / counts], backward


def global_max_pool(layer: layers.GlobalMaxPool1D, context: Context, x: Array) -> Result:
    """The largest value over time."""
    return [x.max(1)], lambda dy: ([_to_the_largest(x, dy)], {})


def global_average_pool(layer: layers.GlobalAveragePool1D, context: Context, x: Array) -> Result:
    """The mean over time."""
    return [x.mean(1)], lambda dy: ([np.broadcast_to(dy[:, None] / x.shape[1], x.shape)], {})


def global_std_pool(layer: layers.GlobalStdPool1D, context: Context, x: Array) -> Result:
    """y = √(variance + epsilon) over time, so that ∂y/∂x = (x − mean) / (steps · y)."""
    y = np.sqrt(x.var(1) + layer.epsilon)

    def backward(dy: Array) -> Gradients:
        return [(x - x.mean(1, keepdims=True)) * (dy / (x.shape[1] * y))[:, None]], {}

    return [y], backward


def up_sample(layer: layers.UpSample1D, context: Context, x: Array) -> Result:
    """Each step, repeated. The gradients of its copies add up."""
    rows, time, channels = x.shape
    return [x.repeat(layer.factor, 1)], lambda dy: ([dy.reshape(rows, time, layer.factor, channels).sum(2)], {})
