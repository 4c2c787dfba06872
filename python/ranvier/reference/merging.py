"""Layers that join several values."""

import operator

import numpy as np

from ranvier.layers.merging import Arithmetic, Concatenate
from ranvier.reference.rules import Array, Context, Gradients, Result

_OPERATORS = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}


def concatenate(layer: Concatenate, context: Context, *inputs: Array) -> Result:
    """Values side by side. The gradient is cut at the same places."""
    cuts = np.cumsum([x.shape[layer.axis] for x in inputs[:-1]], dtype=int)
    return [np.concatenate(inputs, layer.axis)], lambda dy: (np.split(dy, cuts, layer.axis), {})


def arithmetic(layer: Arithmetic, context: Context, *inputs: Array) -> Result:
    """a ∘ b ∘ c …, from left to right, broadcast within each row."""
    rank = max(x.ndim for x in inputs)
    operands = [np.expand_dims(x, tuple(range(1, 1 + rank - x.ndim))) for x in inputs]
    partial = [operands[0]]  # the result so far, after each operand
    for operand in operands[1:]:
        partial.append(_OPERATORS[layer.sign](partial[-1], operand))

    def backward(dy: Array) -> Gradients:
        gradients = []
        for a, b in zip(partial[-2::-1], operands[:0:-1], strict=True):
            dy, db = _operand_gradients(layer.sign, a, b, dy)
            gradients.append(db)
        in_order = zip([dy, *reversed(gradients)], operands, inputs, strict=True)
        return [_sum_copies(dx, operand).reshape(x.shape) for dx, operand, x in in_order], {}

    return [partial[-1]], backward


def _operand_gradients(sign: str, a: Array, b: Array, dy: Array) -> tuple[Array, Array]:
    if sign == "*":
        return dy * b, dy * a
    if sign == "/":
        return dy / b, -dy * a / (b * b)
    return dy, dy if sign == "+" else -dy


def _sum_copies(dx: Array, x: Array) -> Array:
    """Broadcasting copies a value, so its gradient is the sum over the axes that were stretched."""
    stretched = tuple(axis for axis in range(x.ndim) if x.shape[axis] != dx.shape[axis])
    summed: Array = dx.sum(stretched, keepdims=True) if stretched else dx
    return summed
