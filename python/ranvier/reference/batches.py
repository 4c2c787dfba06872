"""Batches of the user's data, and the loss on them."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from numpy.typing import DTypeLike

from ranvier.data import Data
from ranvier.graph import Graph
from ranvier.losses import Objective
from ranvier.reference import losses
from ranvier.reference.network import ForwardPass
from ranvier.reference.padding import Lengths, zero_tails
from ranvier.reference.rules import Array

ROWS_AT_ONCE = 256  # outside training, where any number gives the same result


def batches(rows: Array | range, size: int = ROWS_AT_ONCE) -> Iterator[Array]:
    """Yield the row numbers, `size` at a time."""
    for start in range(0, max(len(rows), 1), size):
        yield np.asarray(rows[start : start + size], np.intp)


def finite(name: str, array: Array) -> Array:
    """Return the array, unless it holds NaN or infinity."""
    if not np.isfinite(array).all():
        raise ValueError(f"{name} holds NaN or infinity")
    return array


def inputs(data: Data, rows: Array, dtype: DTypeLike) -> tuple[list[Array], list[Lengths]]:
    """Return these rows of each input, with zeros as their padding, and their lengths."""
    arrays, lengths = [], [None if steps is None else steps[rows] for steps in data.lengths]
    for x, steps in zip(data.x, lengths, strict=True):
        if steps is not None and ((steps < 1) | (steps > x.shape[1])).any():
            raise ValueError(f"{data.label}lengths must be from 1 to {x.shape[1]}, got {steps.min()} to {steps.max()}")
        arrays.append(finite(f"{data.label}x", zero_tails(x[rows].astype(dtype, copy=False), steps)))
    return arrays, lengths


class Problem:
    """A graph's loss on some data: the sum of one objective per output."""

    def __init__(
        self, graph: Graph, weights: Mapping[str, Array], objectives: Sequence[Objective], data: Data, dtype: DTypeLike
    ) -> None:
        self.graph, self.objectives, self.data, self.dtype = graph, objectives, data, dtype
        # Without weights and lengths all rows have one mass. Otherwise only a pass over them all can tell the mean.
        alike = all(each is None for each in (*data.weights, *data.lengths))
        sample = data.rows[:1] if alike else data.rows
        self.mean_masses = np.zeros(len(objectives))
        for rows in batches(sample):
            run = self.forward(weights, rows)
            for index, objective in enumerate(objectives):
                _, w, valid = self._targets(index, run, rows)
                self.mean_masses[index] += losses.mass(objective, w, valid) / len(sample)
        if not self.mean_masses.all():
            raise ValueError(f"{data.label}sample_weight is zero everywhere")

    def forward(self, weights: Mapping[str, Array], rows: Array, key: int | None = None) -> ForwardPass:
        """Take these rows through the graph; with a `key`, as in training."""
        return ForwardPass(self.graph, weights, *inputs(self.data, rows, self.dtype), key, needs_dx=False)

    def loss(self, run: ForwardPass, rows: Array) -> tuple[float, list[tuple[int, Array]]]:
        """Return the loss of a batch, and its gradients with respect to the values on which it was computed."""
        loss, seeds = 0.0, []
        for index, objective in enumerate(self.objectives):
            y, w, _ = self._targets(index, run, rows)
            total, gradient = losses.total_and_gradient(objective, run.values[objective.value], y, w)
            divisor = len(rows) * float(self.mean_masses[index])
            loss += total / divisor
            seeds.append((objective.value, gradient / divisor))
        return loss, seeds

    def evaluate(self, weights: Mapping[str, Array]) -> float:
        """Return the loss over all rows."""
        totals = (self.loss(self.forward(weights, rows), rows)[0] * len(rows) for rows in batches(self.data.rows))
        return sum(totals) / len(self.data.rows)

    def _targets(self, index: int, run: ForwardPass, rows: Array) -> tuple[Array, Array, Array]:
        """Return y, its weights, and ones where it is no padding, all shaped to go with the objective's value."""
        value, given = self.objectives[index].value, self.data.weights[index]
        y = self.data.y[index][rows].astype(self.dtype, copy=False).reshape(*run.values[value].shape[:-1], -1)
        w = valid = zero_tails(np.ones_like(y), run.lengths[value])
        if given is not None:
            w = np.where(valid, given[rows].astype(self.dtype).reshape(y.shape), 0)
            if (finite(f"{self.data.label}sample_weight", w) < 0).any():
                raise ValueError(f"{self.data.label}sample_weight holds a negative number")
        return finite(f"{self.data.label}y", y if w.all() else np.where(w, y, 0)), w, valid
