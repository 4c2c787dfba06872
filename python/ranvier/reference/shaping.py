"""Layers that move values. Their backward pass moves the gradients back, adding up those of copies."""

import math

import numpy as np

from ranvier import layers
from ranvier.reference.rules import Array, Context, Gradients, Result


def reshape(layer: layers.Reshape | layers.Flatten, context: Context, x: Array) -> Result:
    """Another shape for each row."""
    wanted = layer.shape if isinstance(layer, layers.Reshape) else (-1,)
    rest = math.prod(x.shape[1:]) // -math.prod(wanted)
    return [x.reshape(len(x), *(rest if size == -1 else size for size in wanted))], lambda dy: (
        [dy.reshape(x.shape)],
        {},
    )


def take_slice(layer: layers.Slice, context: Context, x: Array) -> Result:
    """A part of one axis. What is left out gets no gradient."""
    size, span = x.shape[layer.axis], slice(layer.start, layer.stop, layer.step)
    if not (range(size)[span] if layer.at is None else -size <= layer.at < size):
        raise ValueError(f"{size} steps are too few for {layer!r}")
    part = (*[slice(None)] * (layer.axis % x.ndim), span if layer.at is None else layer.at)

    def backward(dy: Array) -> Gradients:
        dx = np.zeros_like(x)
        dx[part] = dy
        return [dx], {}

    return [x[part]], backward


def transpose(layer: layers.Transpose, context: Context, x: Array) -> Result:
    """The axes in another order."""
    axes = (0, *layer.axes)
    return [x.transpose(axes)], lambda dy: ([dy.transpose(np.argsort(axes))], {})


def repeat(layer: layers.Repeat, context: Context, x: Array) -> Result:
    """Copies along a new time axis."""
    return [x[:, None].repeat(layer.times, 1)], lambda dy: ([dy.sum(1)], {})
