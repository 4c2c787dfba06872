"""Batch and layer normalization, and dropout."""

import math

import numpy as np

from ranvier import layers
from ranvier.reference.randomness import random_bits, subkey
from ranvier.reference.rules import Array, Context, Gradients, Result, as_matrix


def _through_the_statistics(dnormal: Array, normal: Array, axis: int) -> Array:
    """Correct a gradient for the fact that each x also moves the mean and the variance along `axis`."""
    through_mean = dnormal.mean(axis, keepdims=True)
    through_variance = normal * (dnormal * normal).mean(axis, keepdims=True)
    corrected: Array = dnormal - through_mean - through_variance
    return corrected


def layer_norm(layer: layers.LayerNorm, context: Context, x: Array) -> Result:
    """Standardise along the last axis, then scale and shift."""
    scale, bias = context.weights["scale"], context.weights["bias"]
    deviation = np.sqrt(x.var(-1, keepdims=True) + layer.epsilon)
    normal = (x - x.mean(-1, keepdims=True)) / deviation

    def backward(dy: Array) -> Gradients:
        dx = _through_the_statistics(dy * scale, normal, -1) / deviation
        return [dx], {"scale": as_matrix(dy * normal).sum(0), "bias": as_matrix(dy).sum(0)}

    return [normal * scale + bias], backward


def batch_norm(layer: layers.BatchNorm, context: Context, x: Array) -> Result:
    """Standardise each channel, in training by the batch's own statistics, then scale and shift."""
    weights = context.weights
    real = slice(None) if context.valid is None else context.valid
    values = as_matrix(x[real])
    count, mean, variance = len(values), weights["mean"], weights["variance"]
    from_batch = context.key is not None and layer.trainable and count > 1
    if from_batch:
        mean, variance = values.mean(0), values.var(0)
        weights["mean"] += layer.momentum * (mean - weights["mean"])
        weights["variance"] += layer.momentum * (variance * count / (count - 1) - weights["variance"])
    deviation = np.sqrt(variance + layer.epsilon)
    normal = (values - mean) / deviation

    def in_place_of_x(matrix: Array) -> Array:
        if context.valid is None:
            return matrix.reshape(x.shape)
        padded = np.zeros_like(x)
        padded[real] = matrix.reshape(-1, *x.shape[2:])
        return padded

    def backward(dy: Array) -> Gradients:
        dy = as_matrix(dy[real])
        dnormal = dy * weights["scale"]
        if from_batch:
            dnormal = _through_the_statistics(dnormal, normal, 0)
        return [in_place_of_x(dnormal / deviation)], {"scale": (dy * normal).sum(0), "bias": dy.sum(0)}

    return [in_place_of_x(normal * weights["scale"] + weights["bias"])], backward


def dropout(layer: layers.Dropout, context: Context, x: Array) -> Result:
    """In training, multiply by a random mask. The gradient goes through the same mask."""
    if context.key is None:
        return [x], lambda dy: ([dy], {})
    bits = random_bits([subkey(context.key, row) for row in range(len(x))], np.arange(math.prod(x.shape[1:])))
    mask = (bits >= int(layer.rate * 2**32)).reshape(x.shape).astype(x.dtype) / (1 - layer.rate)
    return [x * mask], lambda dy: ([dy * mask], {})
