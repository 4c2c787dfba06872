"""Rules for recurrent layers and cells."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

import torch

from ranvier import layers
from ranvier.interop.pytorch.conversion import RULES, Conversion
from ranvier.interop.pytorch.shaping import as_value, take
from ranvier.interop.pytorch.values import ROWS, Value, require
from ranvier.layers import Layer, Tensor

KINDS: dict[str, Any] = {
    "rnn_tanh": layers.RNN,
    "rnn_relu": partial(layers.RNN, activation="relu"),
    "gru": layers.GRU,
    "lstm": layers.LSTM,
}


def _layer(conversion: Conversion, kind: str, directions: Sequence[Sequence[torch.Tensor]]) -> Layer:
    """Make one layer from each direction's input weights, feedback weights and, if it has them, two biases."""
    units, weights = directions[0][1].shape[1], dict[str, torch.Tensor]()
    for suffix, (kernel, feedback, *biases) in zip(("", "_reverse"), directions, strict=False):
        weights |= {f"kernel{suffix}": kernel.T, f"recurrent_kernel{suffix}": feedback.T}
        if biases:
            bias = weights[f"bias{suffix}"] = biases[0] + biases[1]
            if kind == "gru":  # the reset gate multiplies the candidate's second bias, so that one stays apart
                weights[f"bias{suffix}"] = torch.cat([bias[:-units], biases[0][-units:]])
                weights[f"candidate_bias{suffix}"] = biases[1][-units:]
    layer = KINDS[kind](units, True, True, len(directions) == 2, bias="bias" in weights)
    return conversion.weighted(layer, [weight for direction in directions for weight in direction], weights)


def _starts(conversion: Conversion, states: Any, like: Value) -> list[Value]:
    """Return the initial h, or h and c, as values; or nothing, if they are fixed zeros."""
    states = states if isinstance(states, (list, tuple)) else [states]
    if not any(isinstance(state, Value) or state.requires_grad or state.any() for state in states):
        return []
    return [state if isinstance(state, Value) else as_value(conversion, state, like) for state in states]


def _stacked(conversion: Conversion, finals: Sequence[Tensor], count: int, sizes: tuple[int, ...]) -> Value:
    """Return the layers' final states as PyTorch has them: `(layers · directions, rows, units)`."""
    depth, _, units = sizes
    if depth == 1:
        return Value(finals[0], (None, ROWS, 1), sizes)

    def pick(axis: int, key: int | slice) -> Tensor | None:
        if axis != 1 or isinstance(key, slice):
            return None
        level, half = divmod(key % depth, count)
        return finals[level] if count == 1 else layers.Slice(half * units, (half + 1) * units)(finals[level])

    tensor = layers.Reshape((depth, units))(layers.Concatenate()(finals) if finals[1:] else finals[0])
    conversion.shortcuts[tensor] = pick
    return Value(tensor, (1, ROWS, 2), sizes)


def recurrent(
    kind: str,
    conversion: Conversion,
    input: Value,
    states: Any,
    weights: Sequence[torch.Tensor],
    has_biases: bool,
    depth: int,
    dropout: float,
    train: bool,
    bidirectional: bool,
    batch_first: bool,
) -> list[Value]:
    """A stack of layers, with the arguments that `torch.nn.LSTM` and its like pass on."""
    require(isinstance(input, Value), "its input does not depend on the module's")
    count, each, time = 1 + bidirectional, 4 if has_biases else 2, int(batch_first)
    require(len(weights) == depth * count * each, "ranvier's LSTM has no proj_size")
    conversion.runs_along(input, time)
    require(input.axes[1 - time] == ROWS, "it runs across the rows of a batch: is batch_first right?")
    x, state_sizes = input.arranged([time, 2]), tuple(conversion.result[1].shape)
    starts = _starts(conversion, states, Value(x.tensor, (None, ROWS, None), state_sizes))
    directions = [weights[start : start + each] for start in range(0, len(weights), each)]
    y, finals = x.tensor, []
    for level in range(depth):
        own = range(level * count, (level + 1) * count)
        halves = [[take(conversion, state, 0, index).arranged([1]).tensor for index in own] for state in starts]
        layer = _layer(conversion, kind, [directions[index] for index in own])
        y = layers.Dropout(dropout)(y) if level and dropout else y
        y, *final = layer(y, *(layers.Concatenate()(pair) if bidirectional else pair[0] for pair in halves))
        finals.append(final)
    if not bidirectional:  # the last step is the final h, and with that the layer need not return a sequence
        last = (-1, (y.shape[0] or 0) - 1)
        conversion.shortcuts[y] = lambda axis, key: finals[-1][0] if axis == 1 and key in last else None
    stacks = [_stacked(conversion, state, count, state_sizes) for state in zip(*finals, strict=True)]
    return [Value(y, x.axes, x.sizes, time=1), *stacks]


def cell(kind: str, conversion: Conversion, input: Value, states: Any, *weights: torch.Tensor | None) -> Any:
    """One step, as a layer on a sequence of one."""
    require(isinstance(input, Value), "its input does not depend on the module's")
    x, layer = input.with_last(1), _layer(conversion, kind, [[weight for weight in weights if weight is not None]])
    starts = [state.with_last(1).tensor for state in _starts(conversion, states, x)]
    _, *finals = layer(layers.Repeat(1)(x.tensor), *starts)
    values = [Value(final, x.axes, x.sizes) for final in finals]
    return values if kind == "lstm" else values[0]


RULES.update({kind: partial(recurrent, kind) for kind in KINDS})
RULES.update({f"{kind}_cell": partial(cell, kind) for kind in KINDS})
