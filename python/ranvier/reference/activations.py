"""Activation functions and their derivatives."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ranvier.layers.activations import Elementwise, Function
from ranvier.reference.rules import Array, Context, Gradients, Result


def sigmoid(x: Array) -> Array:
    """Return 1 / (1 + exp(−x)), in a form that cannot overflow."""
    y: Array = 0.5 + 0.5 * np.tanh(0.5 * x)
    return y


def log_softmax(x: Array) -> Array:
    """Return log(exp x / Σ exp x) along the last axis. Taking off the largest x changes nothing, and tames exp."""
    shifted = x - x.max(-1, keepdims=True)
    y: Array = shifted - np.log(np.exp(shifted).sum(-1, keepdims=True))
    return y


def apply(function: Function, x: Array) -> tuple[Array, Callable[[Array], Any]]:
    """Return y = f(x), and the function that turns dy into dx. Except for softmax that is dx = dy · f'(x)."""
    k = function.parameter
    match function.name:
        case "linear":
            return x, lambda dy: dy
        case "threshold":
            return (x > k).astype(x.dtype), lambda dy: dy * function.pass_gradient
        case "sigmoid":
            y = sigmoid(k * x)
            return y, lambda dy: dy * k * y * (1 - y)
        case "tanh":
            y = np.tanh(x)
            return y, lambda dy: dy * (1 - y * y)
        case "relu":
            return np.maximum(x, 0), lambda dy: dy * (x > 0)
        case "leaky_relu":
            return np.where(x > 0, x, k * x), lambda dy: np.where(x > 0, dy, k * dy)
        case "abs":
            return np.abs(x), lambda dy: dy * np.sign(x)
        case "gelu":
            below = 0.5 * np.vectorize(math.erfc, otypes=[x.dtype])(-x / math.sqrt(2))  # Φ(x); NumPy has no erf
            return x * below, lambda dy: dy * (below + x * np.exp(-x * x / 2) / math.sqrt(2 * math.pi))
        case "silu":
            gate = sigmoid(x)
            return x * gate, lambda dy: dy * gate * (1 + x * (1 - gate))
        case "softplus":
            return np.logaddexp(0, x), lambda dy: dy * sigmoid(x)
        case "softmax":
            y = np.exp(log_softmax(x))
            return y, lambda dy: y * (dy - (dy * y).sum(-1, keepdims=True))
    raise NotImplementedError(f"the reference has no activation {function.name!r}")


def activation(layer: Elementwise, context: Context, x: Array) -> Result:
    """An activation function as a layer."""
    y, chain = apply(layer.function, x)

    def backward(dy: Array) -> Gradients:
        return [chain(dy)], {}

    return [y], backward
