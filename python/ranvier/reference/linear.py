"""Dense, convolutional and embedding layers."""

import numpy as np

from ranvier.layers import Conv1D, Dense, Embedding
from ranvier.reference.rules import Array, Context, Gradients, Result, as_matrix
from ranvier.reference.windows import Windows


def dense(layer: Dense, context: Context, x: Array) -> Result:
    """y = x · kernel + bias. Then dx = dy · kernelᵀ and dkernel = xᵀ · dy, and dbias is dy summed over the rows."""
    kernel, inputs = context.weights["kernel"], as_matrix(x)
    y = inputs @ kernel
    if layer.bias:
        y += context.weights["bias"]

    def backward(dy: Array) -> Gradients:
        dy = as_matrix(dy)
        dx = [(dy @ kernel.T).reshape(x.shape)] if context.needs_dx else []
        return dx, {"kernel": inputs.T @ dy, "bias": dy.sum(0)}

    return [y.reshape(*x.shape[:-1], layer.units)], backward


def convolution(layer: Conv1D, context: Context, x: Array) -> Result:
    """A convolution is a dense layer on each window of the signal, with the same weights for all windows."""
    windows = Windows(x.shape[1], layer.kernel_size, layer.stride, layer.dilation, layer.padding)
    gathered = windows.gather(x)  # (rows, windows, taps, channels)
    kernel = as_matrix(context.weights["kernel"])  # (taps · channels, filters)
    inputs = gathered.reshape(-1, len(kernel))
    y = inputs @ kernel
    if layer.bias:
        y += context.weights["bias"]

    def backward(dy: Array) -> Gradients:
        dy = as_matrix(dy)
        dx = [windows.scatter((dy @ kernel.T).reshape(gathered.shape))] if context.needs_dx else []
        return dx, {"kernel": (inputs.T @ dy).reshape(context.weights["kernel"].shape), "bias": dy.sum(0)}

    return [y.reshape(*gathered.shape[:2], layer.filters)], backward


def whole_numbers(name: str, x: Array, count: int) -> Array:
    """Return floats as the numbers of `count` things, or raise `ValueError`."""
    wrong = (x != np.round(x)) | (x < 0) | (x >= count)
    if wrong.any():
        raise ValueError(f"{name} must be whole numbers from 0 to {count - 1}, got {x[wrong][0]:g}")
    return x.astype(np.intp)


def embedding(layer: Embedding, context: Context, x: Array) -> Result:
    """y = table[x]. Each entry of the table gets the gradients of all its uses; the numbers x get none."""
    table, entries = context.weights["table"], whole_numbers("an Embedding's inputs", x, layer.entries)

    def backward(dy: Array) -> Gradients:
        dtable = np.zeros_like(table)
        np.add.at(dtable, entries, dy)
        return [np.zeros_like(x)], {"table": dtable}

    return [table[entries]], backward
