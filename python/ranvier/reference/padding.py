"""Rows of unequal length in one padded array. Each row's result is what the row alone would give."""

from collections.abc import Callable, Sequence

import numpy as np

from ranvier import layers
from ranvier.layers import Layer
from ranvier.layers.activations import Elementwise
from ranvier.layers.merging import Arithmetic
from ranvier.layers.pooling import Pool
from ranvier.layers.recurrent import Recurrent
from ranvier.reference.rules import Array, Context, Gradients, Result

Lengths = Array | None
_GLOBAL_POOLS = (layers.GlobalAveragePool1D, layers.GlobalMaxPool1D, layers.GlobalStdPool1D)
_ALONG_TIME = (layers.Conv1D, Pool, layers.UpSample1D, Recurrent, *_GLOBAL_POOLS)


def valid_steps(lengths: Array, time: int) -> Array:
    """Return which steps are real, `(rows, time)`."""
    valid: Array = np.arange(time) < lengths[:, None]
    return valid


def zero_tails(x: Array, lengths: Lengths) -> Array:
    """Return `x` with zeros beyond each row's length."""
    if lengths is None:
        return x
    return np.where(np.expand_dims(valid_steps(lengths, x.shape[1]), tuple(range(2, x.ndim))), x, 0)


def run_padded(
    rule: Callable[..., Result], layer: Layer, context: Context, inputs: Sequence[Array], lengths: Sequence[Lengths]
) -> tuple[Result, list[Lengths]]:
    """Apply a rule to inputs of which some have lengths. Return its result, and the lengths of its outputs."""
    timed = _inputs_to_cut(layer, inputs)
    known = [steps for index in timed if (steps := lengths[index]) is not None]
    if known:
        return _run_by_length(rule, layer, context, inputs, timed, np.minimum.reduce(known))
    kept = lengths[0] if _keeps_time(layer, inputs[0]) else None
    valid = None if kept is None else valid_steps(kept, inputs[0].shape[1])
    outputs, backward = rule(layer, context._replace(valid=valid), *inputs)
    return ([zero_tails(y, kept) for y in outputs], backward), [kept] * len(outputs)


def _inputs_to_cut(layer: Layer, inputs: Sequence[Array]) -> list[int]:
    """Return the inputs whose padding would change the layer's result, and must be cut off first."""
    rank = max(x.ndim for x in inputs)
    if isinstance(layer, Arithmetic):
        time = max(x.shape[1] for x in inputs if x.ndim == rank)
        return [index for index, x in enumerate(inputs) if x.ndim == rank and x.shape[1] == time]
    if isinstance(layer, layers.Concatenate):
        return [] if layer.axis % rank == 1 else list(range(len(inputs)))
    if isinstance(layer, layers.Slice):
        return [0] if layer.axis % rank == 1 else []
    return [0] if isinstance(layer, _ALONG_TIME) else []


def _keeps_time(layer: Layer, x: Array) -> bool:
    """Return whether the layer treats each step by itself, so that its output has the input's lengths."""
    softmax = isinstance(layer, Elementwise) and layer.function.name == "softmax"
    if softmax or isinstance(layer, (layers.Dense, layers.BatchNorm, layers.LayerNorm)):
        return x.ndim > 2
    if isinstance(layer, (layers.Reshape, layers.Flatten)):
        return bool(layer.signature([x.shape[1:]]).outputs[0][0] == x.shape[1])
    if isinstance(layer, layers.Transpose):
        return layer.axes[0] == 1
    return isinstance(layer, (Elementwise, layers.Dropout, layers.Embedding, layers.Slice))


def _has_time(layer: Layer, position: int) -> bool:
    """Return whether an output of a layer whose inputs were cut still has a time axis."""
    if isinstance(layer, Recurrent):
        return layer.return_sequences and position == 0
    return layer.at is None if isinstance(layer, layers.Slice) else not isinstance(layer, _GLOBAL_POOLS)


def _run_by_length(
    rule: Callable[..., Result], layer: Layer, context: Context, inputs: Sequence[Array], timed: list[int], steps: Array
) -> tuple[Result, list[Lengths]]:
    """Run the rule once per length, on those rows without their padding, and pad what it gives."""
    shapes = layer.signature([x.shape[1:] for x in inputs]).outputs
    outputs = [np.zeros((len(steps), *map(int, filter(None, shape))), inputs[0].dtype) for shape in shapes]
    lengths = [np.zeros_like(steps) for _ in outputs]
    groups = []
    for length in np.unique(steps):
        rows = np.flatnonzero(steps == length)
        sources = [(rows, slice(length if index in timed else None)) for index in range(len(inputs))]
        parts, part_backward = rule(layer, context, *(x[at] for x, at in zip(inputs, sources, strict=True)))
        places = [(rows, slice(part.shape[1])) for part in parts]
        for y, new_lengths, at, part in zip(outputs, lengths, places, parts, strict=True):
            y[at], new_lengths[rows] = part, part.shape[1]
        groups.append((sources, places, part_backward))

    def backward(*dy: Array) -> Gradients:
        dx, gradients = [np.zeros_like(x) for x in inputs], dict[str, Array]()
        for sources, places, part_backward in groups:
            dparts, part_gradients = part_backward(*(each[at] for each, at in zip(dy, places, strict=True)))
            for each, at, dpart in zip(dx, sources, dparts, strict=False):
                each[at] = dpart
            gradients = {name: gradients.get(name, 0) + gradient for name, gradient in part_gradients.items()}
        return dx, gradients

    return (outputs, backward), [each if _has_time(layer, index) else None for index, each in enumerate(lengths)]
