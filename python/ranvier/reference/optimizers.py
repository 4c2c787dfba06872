"""The optimizers' update rules. Weights and state change in place."""

import math
from collections.abc import Collection, Mapping

import numpy as np

from ranvier.optimizers import SGD, Adam, AdamW, Optimizer, RMSprop
from ranvier.reference.rules import Array


def update(
    optimizer: Optimizer,
    rate: float,
    step: int,
    weights: Mapping[str, Array],
    gradients: Mapping[str, Array],
    slots: Mapping[str, Mapping[str, Array]],
    biases: Collection[str],
) -> None:
    """Make update number `step`, from 1. `slots` is the optimizer's state, by slot and weight name."""
    if optimizer.clip_norm is not None:
        norm = math.sqrt(sum(float(np.vdot(g, g)) for g in gradients.values()))
        gradients = {name: g * min(1.0, optimizer.clip_norm / (norm + 1e-6)) for name, g in gradients.items()}
    for name, g in gradients.items():
        w = weights[name]
        if optimizer.weight_decay and (optimizer.decay_biases or name not in biases):
            if isinstance(optimizer, AdamW):
                w *= 1 - rate * optimizer.weight_decay
            else:
                g = g + optimizer.weight_decay * w
        w -= rate * _direction(optimizer, step, g, **{slot: arrays[name] for slot, arrays in slots.items()})


def _direction(optimizer: Optimizer, step: int, g: Array, **state: Array) -> Array:
    if isinstance(optimizer, SGD):
        velocity = _accumulate(state["velocity"], optimizer.momentum, g)
        return g + optimizer.momentum * velocity if optimizer.nesterov else velocity
    if isinstance(optimizer, RMSprop):
        square = _accumulate(state["square"], optimizer.alpha, (1 - optimizer.alpha) * g * g)
        return _accumulate(state["velocity"], optimizer.momentum, g / (np.sqrt(square) + optimizer.epsilon))
    assert isinstance(optimizer, Adam)
    mean = _accumulate(state["mean"], optimizer.beta1, (1 - optimizer.beta1) * g)
    square = _accumulate(state["square"], optimizer.beta2, (1 - optimizer.beta2) * g * g)
    # Both averages started at zero, and hold only the share 1 − betaˢᵗᵉᵖ of their full size.
    spread = np.sqrt(square / (1 - optimizer.beta2**step)) + optimizer.epsilon
    direction: Array = mean / (1 - optimizer.beta1**step) / spread
    return direction


def _accumulate(state: Array, decay: float, new: Array) -> Array:
    state *= decay
    state += new
    return state
