"""Losses and their gradients.

Every loss is a weighted mean: Σ w · l / Σ w, over elements with loss l and weight w. The functions here give the two
sums. The caller divides, because in training the divisor is a mean over all rows, not over one batch.
"""

import numpy as np

from ranvier.losses import Objective
from ranvier.reference.activations import log_softmax, sigmoid
from ranvier.reference.linear import whole_numbers
from ranvier.reference.rules import Array


def total_and_gradient(objective: Objective, output: Array, y: Array, w: Array) -> tuple[float, Array]:
    """Return Σ w · l, and its gradient with respect to `output`, which for the cross-entropies is the logits."""
    if objective.name == "cross_entropy":
        classes, smoothing = output.shape[-1], objective.parameters[0]
        if y.shape[-1] == 1:
            y = (whole_numbers("the classes in y", y, classes) == np.arange(classes)).astype(output.dtype)
        p, log_q = w * ((1 - smoothing) * y + smoothing / classes), log_softmax(output)
        return float(-(p * log_q).sum()), np.exp(log_q) * p.sum(-1, keepdims=True) - p
    losses, slopes = _by_element(objective, output, y)
    return float((w * losses).sum()), w * slopes


def _by_element(objective: Objective, output: Array, y: Array) -> tuple[Array, Array]:
    """Return each element's loss, and its derivative."""
    error = output - y
    match objective.name:
        case "mse":
            return error * error, 2 * error
        case "half_squared_error":
            return error * error / 2, error
        case "mae":
            return np.abs(error), np.sign(error)
        case "huber":
            delta = objective.parameters[0]
            slope = np.clip(error, -delta, delta)
            return slope * (error - slope / 2), slope
        case "quantile":
            levels = np.array(objective.parameters, output.dtype)
            slope = np.where(error > 0, 1 - levels, -levels) * (error != 0) / len(levels)
            return slope * error, slope
        case "binary_cross_entropy":
            steepness = objective.parameters[0]
            logits = steepness * output
            return np.logaddexp(0, logits) - y * logits, steepness * (sigmoid(logits) - y)
    raise NotImplementedError(f"the reference has no loss {objective.name!r}")


def mass(objective: Objective, w: Array, valid: Array) -> float:
    """Return Σ w, the divisor, over some rows. `w` has the shape of y, and is 0 where `valid` is not."""
    if objective.name == "cross_entropy":  # a group of class probabilities counts once
        return float(w.mean(-1).sum())
    if objective.name == "half_squared_error":  # a row counts once
        within_row = tuple(range(1, w.ndim))
        return float((w.sum(within_row) / valid.sum(within_row)).sum())
    return float(w.sum())
