"""Linear output layers, solved in closed form, with the exact score of each training row when it is left out."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ranvier.fitting.scaling import Scaler
from ranvier.fitting.sequences.batches import Array
from ranvier.fitting.sequences.targets import Classes, Targets
from ranvier.storage import Record

PENALTIES = 10 ** np.arange(-4, 1.6, 0.5)  # relative to the features' mean variance
FARTHEST = 8.0  # standard deviations; one wild feature must not outvote the rest


class Steps(NamedTuple):
    """Threshold units, each on one feature. They let a linear layer follow any curve, whatever the features' scale."""

    columns: Array
    levels: Array

    @classmethod
    def draw(cls, features: Array, most: int, random: np.random.Generator) -> Steps:
        """Put a level in each quarter of each feature's values, and keep at most so many of them."""
        rows, count = features.shape
        quarters, columns = np.divmod(random.permutation(4 * count)[:most], count)
        ranks = ((quarters + random.random(len(columns))) * rows / 4).astype(int)
        levels = np.sort(features, axis=0)[ranks, columns]
        return cls(columns, levels + 1e-5 * (1 + np.abs(levels)))  # off the value itself, which may recur

    def outputs(self, features: Array) -> Array:
        """Return `(rows, units)` of 0 and 1."""
        return (features[:, self.columns] > self.levels).astype(np.float32)


class Head(NamedTuple):
    """scores = scaled features · kernel + bias, where the features first pass any `steps`."""

    scaler: Scaler
    kernel: Array
    bias: Array
    steps: Steps | None = None

    def scores(self, features: Array) -> Array:
        """Return `(rows, outputs)`."""
        inputs = self.steps.outputs(features) if self.steps else features
        scores: Array = _scaled(self.scaler, inputs).astype(np.float64) @ self.kernel + self.bias
        return scores

    def to_record(self) -> Record:
        """Return the head as plain data."""
        arrays = self.scaler.to_record().arrays | {"kernel": self.kernel, "bias": self.bias}
        return Record({}, arrays | (self.steps._asdict() if self.steps else {}))

    @classmethod
    def from_record(cls, record: Record) -> Head:
        """Rebuild a head from what `to_record` gave."""
        arrays = record.arrays
        steps = Steps(arrays["columns"], arrays["levels"]) if "columns" in arrays else None
        return cls(Scaler.from_record(record), arrays["kernel"], arrays["bias"], steps)


class Solution(NamedTuple):
    """Weights for one penalty, and the `(rows, outputs)` scores that each row gets from all the others."""

    kernel: Array
    bias: Array
    held_out: Array


def fit_head(features: Array, targets: Targets, *, one_unit: bool, discriminant: bool) -> tuple[Head, Array]:
    """Return the calibrated head whose penalty predicts held-out rows best, and its held-out scores.

    Features in `one_unit` share one scale; others are standardised each. For classes, a `discriminant` suits a few
    features better than the default, ridge regression, which cannot pick out a class that lies between two others.
    """
    scaler = Scaler.fit(features)
    usual = np.sqrt(np.mean(scaler.spread**2))
    spread = np.full_like(scaler.spread, scaler.spread.max()) if one_unit else np.hypot(scaler.spread, 1e-3 * usual)
    scaler = Scaler(scaler.center, spread * (scaler.spread > 0))
    x = _scaled(scaler, features).astype(np.float64)
    center = x.mean(axis=0)
    x -= center
    wide = x.shape[1] > len(x)
    if wide:  # the rows span fewer dimensions than there are features, so solve in those
        variances, vectors = _eigen(x @ x.T)
        coordinates = vectors * np.sqrt(variances)
    else:
        variances, vectors = _eigen(x.T @ x)
        coordinates = x @ vectors
    if discriminant and isinstance(targets, Classes):
        solutions = _discriminants(coordinates, targets)
    else:
        solutions = _ridges(coordinates, variances, targets.linear)
    rated = ((*targets.calibrate(solution.held_out), solution) for solution in solutions)
    _, factor, best = min(rated, key=lambda entry: entry[0])
    kernel = x.T @ (vectors / np.sqrt(variances) @ best.kernel) if wide else vectors @ best.kernel
    head = Head(scaler, (factor * kernel).astype(np.float32), factor * (best.bias - center @ kernel))
    return head, factor * best.held_out


def _scaled(scaler: Scaler, features: Array) -> Array:
    scaled = scaler.transform(features)
    return np.clip(scaled, -FARTHEST, FARTHEST, out=scaled)


def _eigen(square: Array) -> tuple[Array, Array]:
    """Return the eigenvalues that are more than rounding, and their vectors."""
    values, vectors = np.linalg.eigh(square)
    kept = values > 1e-12 * max(values[-1], 1e-12)
    return values[kept], vectors[:, kept]


def _ridges(x: Array, variances: Array, y: Array) -> Iterator[Solution]:
    """Yield ridge regressions of centred y on centred, uncorrelated x. Leaving a row out divides its error by 1 − h."""
    products, squares = x.T @ y, x**2
    for penalty in PENALTIES * (variances.sum() / max(1, len(variances))):
        gains = 1 / (variances + penalty)
        kernel, leverage = gains[:, None] * products, squares @ gains + 1 / len(x)
        yield Solution(kernel, np.zeros(y.shape[1]), y - (y - x @ kernel) / np.maximum(1 - leverage, 1e-12)[:, None])


def _discriminants(x: Array, classes: Classes) -> Iterator[Solution]:
    """Yield linear discriminants with shrinkage: minus half the Mahalanobis distance to each class's mean.

    Leaving a row out moves its class's mean, and takes a matrix of rank one from the scatter (Sherman and Morrison).
    """
    own = (np.arange(len(x)), classes.codes)
    means = classes.indicators.T @ x / classes.counts[:, None]
    residuals = x - means[classes.codes]
    variances, axes = np.linalg.eigh(residuals.T @ residuals)
    unit = max(variances.sum(), 1e-6 * np.vdot(x, x), 1e-12) / max(1, len(variances))
    x, means, residuals = x @ axes, means @ axes, residuals @ axes
    stretch = (classes.counts / np.maximum(classes.counts - 1, 1))[classes.codes]
    for penalty in PENALTIES * unit:
        gains = 1 / (variances.clip(0) + penalty)
        kernel = (means * gains).T
        bias = -(means**2 @ gains) / 2
        leverage = residuals**2 @ gains
        distances = (x**2 @ gains)[:, None] - 2 * (x @ kernel + bias)
        overlaps = ((x * residuals) @ gains)[:, None] - residuals @ kernel
        distances[own], overlaps[own] = stretch**2 * leverage, stretch * leverage
        distances += overlaps**2 * (stretch / np.maximum(1 - stretch * leverage, 1e-12))[:, None]
        yield Solution(axes @ kernel, bias, (distances.min(axis=1, keepdims=True) - distances) / 2)
