"""Recurrent layers: three cells, and backpropagation through time.

A cell is one step. It gets a = x · kernel + bias, b = h · recurrent_kernel and the state, which is [h] or [h, c]. It
returns the next state and a function from that state's gradient to da, db and the gradient of the old state, apart from
what reaches h through b.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ranvier import layers
from ranvier.layers.activations import Function, function_of
from ranvier.layers.recurrent import Recurrent
from ranvier.reference.activations import apply, sigmoid
from ranvier.reference.rules import Array, Context, Gradients, Result, as_matrix

StepGradients = tuple[Array, Array, list[Any]]
Step = tuple[list[Array], Callable[..., StepGradients]]
Cell = Callable[..., Step]


def _blocks(x: Array, count: int) -> list[Array]:
    """Return `count` equally wide views of the last axis."""
    width = x.shape[-1] // count
    return [x[..., start : start + width] for start in range(0, count * width, width)]


def rnn_cell(function: Function, a: Array, b: Array, h: Array) -> Step:
    """h = f(a + b)."""
    new_h, chain = apply(function, a + b)

    def backward(dh: Array) -> StepGradients:
        da = chain(dh)
        return da, da, [0]

    return [new_h], backward


def gru_cell(a: Array, b: Array, h: Array) -> Step:
    """The update gate z blends the old h with a candidate n, which sees as much of h as the reset gate r allows."""
    (a_r, a_z, a_n), (b_r, b_z, b_n) = _blocks(a, 3), _blocks(b, 3)
    r, z = sigmoid(a_r + b_r), sigmoid(a_z + b_z)
    n = np.tanh(a_n + r * b_n)

    def backward(dh: Array) -> StepGradients:
        da_n = dh * (1 - z) * (1 - n * n)
        da_z = dh * (h - n) * z * (1 - z)
        da_r = da_n * b_n * r * (1 - r)
        return np.concatenate([da_r, da_z, da_n], 1), np.concatenate([da_r, da_z, da_n * r], 1), [dh * z]

    return [n + z * (h - n)], backward


def lstm_cell(a: Array, b: Array, h: Array, c: Array) -> Step:
    """The memory c keeps the share f of itself and takes in i · g. Its gradient fades only by f, so it reaches far."""
    i, f, g, o = _blocks(a + b, 4)
    i, f, g, o = sigmoid(i), sigmoid(f), np.tanh(g), sigmoid(o)
    new_c = f * c + i * g
    squashed = np.tanh(new_c)

    def backward(dh: Array, dc: Array) -> StepGradients:
        dc = dc + dh * o * (1 - squashed * squashed)
        gates = [dc * g * i * (1 - i), dc * c * f * (1 - f), dc * i * (1 - g * g), dh * squashed * o * (1 - o)]
        da = np.concatenate(gates, 1)
        return da, da, [0, dc * f]

    return [o * squashed, new_c], backward


def unroll(cell: Cell, weights: dict[str, Array], x: Array, state: list[Array]) -> Result:
    """Run a cell over `(time, rows, channels)`. The outputs are h at every step, then the final state."""
    kernel, feedback = weights["kernel"], weights["recurrent_kernel"]
    units, inputs = len(feedback), as_matrix(x)
    a = (inputs @ kernel + weights.get("bias", 0)).reshape(*x.shape[:2], kernel.shape[1])  # all steps at once
    history, steps = [state[0]], []
    for a_t in a:
        b = state[0] @ feedback
        if "candidate_bias" in weights:
            b[:, -units:] += weights["candidate_bias"]
        state, step_backward = cell(a_t, b, *state)
        history.append(state[0])
        steps.append(step_backward)
    h = np.stack(history)

    def backward(dy: Array, *dfinal: Array) -> Gradients:
        da, db, dstate = np.empty_like(a), np.empty_like(a), list(dfinal)
        for t in reversed(range(len(a))):
            # h at step t went both to the output and to step t + 1, so its two gradients add up.
            da[t], db[t], dstate = steps[t](dstate[0] + dy[t], *dstate[1:])
            dstate[0] = dstate[0] + db[t] @ feedback.T
        da, db = as_matrix(da), as_matrix(db)
        gradients = {"kernel": inputs.T @ da, "recurrent_kernel": as_matrix(h[:-1]).T @ db, "bias": da.sum(0)}
        if "candidate_bias" in weights:
            gradients["candidate_bias"] = db[:, -units:].sum(0)
        return [(da @ kernel.T).reshape(x.shape), *dstate], gradients

    return [h[1:], *state], backward


def _cell(layer: Recurrent) -> Cell:
    if isinstance(layer, layers.RNN):
        return partial(rnn_cell, function_of(layer.activation))
    return gru_cell if isinstance(layer, layers.GRU) else lstm_cell


def recurrent(layer: Recurrent, context: Context, x: Array, *initial: Array) -> Result:
    """Unroll the layer's cell in one or both directions, and lay the results side by side."""
    directions = [("", 1), ("_reverse", -1)] if layer.bidirectional else [("", 1)]
    count, state_count = len(directions), 2 if isinstance(layer, layers.LSTM) else 1
    zero = np.zeros((len(x), count * layer.units), x.dtype)
    sequences, finals, backwards = [], [], []
    for half, (suffix, order) in enumerate(directions):
        parts = ("kernel", "recurrent_kernel", "bias", "candidate_bias")
        weights = {part: context.weights[part + suffix] for part in parts if part + suffix in context.weights}
        start = [_blocks(state, count)[half] for state in initial or [zero] * state_count]
        (h, *final), unrolled_backward = unroll(_cell(layer), weights, x.swapaxes(0, 1)[::order], start)
        sequences.append(h[::order].swapaxes(0, 1))
        finals.append(final)
        backwards.append(unrolled_backward)
    states = [np.concatenate(halves, 1) for halves in zip(*finals, strict=True)]

    def backward(dy: Array, *dreturned: Array) -> Gradients:
        dstates = list(dreturned or [zero] * state_count)
        if not layer.return_sequences:
            dstates[0], dy = dstates[0] + dy, np.broadcast_to(zero[:, None], (*x.shape[:2], zero.shape[1]))
        dx, dstarts, gradients = np.zeros_like(x), [], dict[str, Array]()
        for half, (suffix, order) in enumerate(directions):
            dh, *dfinal = (_blocks(gradient, count)[half] for gradient in (dy, *dstates))
            (dx_half, *dstart), parts = backwards[half](dh.swapaxes(0, 1)[::order], *dfinal)
            dx += dx_half[::order].swapaxes(0, 1)
            dstarts.append(dstart)
            gradients |= {part + suffix: gradient for part, gradient in parts.items()}
        dinitial = [np.concatenate(halves, 1) for halves in zip(*dstarts, strict=True)]
        return [dx, *dinitial[: len(initial)]], gradients

    y = np.concatenate(sequences, 2) if layer.return_sequences else states[0]
    return [y, *(states if layer.return_state else [])], backward
