"""Ridge regression, plus networks for what it leaves over, so that a linear problem costs nothing."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

import ranvier as rv
from ranvier.fitting import Ensemble, member_seeds, nest, part
from ranvier.power._runs import Floats, chunks, stored_arrays
from ranvier.storage import Record

Folds = NDArray[np.intp]

PENALTIES = np.logspace(-7, 1, 17)  # per row, on features of about unit spread
WHITENING_FLOOR = 0.01  # directions with less variance than this are not stretched to 1: they are mostly noise
MOST_DIRECTIONS = 256
LEAST_BENEFIT = 0.02  # the share of held-out squared error that the networks must remove to be kept
MOST_EPOCHS = 200
BLOCKS_PER_FOLD = 4


def held_out_folds(run_lengths: Sequence[int], count: int) -> Folds:
    """Return each row's fold. Neighbouring rows are alike, so whole runs are held out, or else long stretches."""
    by_run = np.repeat(np.arange(len(run_lengths)) % count, run_lengths)
    sizes = np.bincount(by_run, minlength=count)
    if sizes.min() > sizes.max() / 3:
        return by_run
    return np.arange(len(by_run)) * (count * BLOCKS_PER_FOLD) // len(by_run) % count


@dataclass(frozen=True)
class Effort:
    """How large the networks are, and how long each trains."""

    units: int
    updates: int
    epochs: int | None = None  # takes the place of `updates`


@dataclass(frozen=True, eq=False)
class Regression:
    """The mean of members, each `offset + c @ weights + gain * network(c @ whitening)` with `c = x - center`."""

    center: Floats  # (features,)
    weights: Floats  # (members, features, targets)
    offset: Floats  # (members, 1, targets)
    whitening: Floats  # (features, directions)
    gain: Floats  # (targets,)
    networks: Ensemble | None

    @classmethod
    def fit(
        cls, x: NDArray[Any], y: Floats, folds: Folds, effort: Effort, seed: int | None, verbose: bool = False
    ) -> tuple[Regression, Floats]:
        """Fit one member without each fold. Also return each row's value by the member that never saw it.

        `x` is `(rows, features)` and `y` is `(rows, targets)`, both of about unit spread. Rows with NaN in `y` are
        predicted but not learnt from; at least two folds must have others.
        """
        known = np.asarray(~np.isnan(y).any(axis=1))
        held = [np.flatnonzero(folds == fold) for fold in np.unique(folds)]
        center = x.mean(axis=0, dtype=np.float64)
        moments = np.stack([_moments(x, y, rows[known[rows]], center) for rows in held])
        weights, offset = np.split(_ridges(moments, x.shape[1]), [-1], axis=1)
        whitening = _whitening(moments.sum(axis=0), x.shape[1])

        def times(rows: NDArray[np.intp], matrix: Floats) -> Floats:
            return np.concatenate([(x[rows[chunk]] - center) @ matrix for chunk in chunks(len(rows))])

        held_out, correction = np.empty_like(y), np.empty_like(y)
        for member, rows in enumerate(held):
            held_out[rows] = times(rows, weights[member]) + offset[member]
        left = (y - held_out)[known]
        spread = np.sqrt(np.mean(left**2, axis=0)) + 1e-12

        seeds = member_seeds(seed, len(held))
        batch_size = int(np.clip(len(left) // 16, 16, 256))

        def lesson(member: int) -> dict[str, Any]:
            rows = np.flatnonzero(known & (folds != folds[held[member][0]]))
            if effort.epochs is None and len(rows) > effort.updates * batch_size:
                rows = np.random.default_rng(seeds[member]).choice(rows, effort.updates * batch_size, replace=False)
            epochs = effort.epochs or min(math.ceil(effort.updates * batch_size / len(rows)), MOST_EPOCHS)
            rest = (y[rows] - times(rows, weights[member]) - offset[member]) / spread
            return {"x": times(rows, whitening).astype(np.float32), "y": rest, "epochs": epochs}

        networks = Ensemble(_network(whitening.shape[1], effort.units, y.shape[1], word) for word in seeds)
        optimizer = rv.AdamW(rv.Cosine(1e-2, warmup=0.1), weight_decay=0.3, decay_biases=False)
        networks.fit(
            epochs=1, each=lesson, loss=rv.Huber(0.1), optimizer=optimizer, batch_size=batch_size, verbose=verbose
        )
        for network, rows in zip(networks.members, held, strict=True):
            correction[rows] = network.predict(times(rows, whitening))

        gain = spread * _trust(correction[known], left / spread)
        lines = np.ascontiguousarray(weights), np.ascontiguousarray(offset)
        return cls(center, *lines, whitening, gain, networks if gain.any() else None), held_out + gain * correction

    def predict_each(self, x: Floats) -> Floats:
        """Return `(members, rows, targets)` for `(rows, features)`."""
        centred = x - self.center
        y = centred @ self.weights + self.offset
        if self.networks is not None:
            y += self.gain * self.networks.predict_each((centred @ self.whitening).astype(np.float32))
        return y

    def predict(self, x: Floats) -> Floats:
        """Return the members' mean, `(rows, targets)`."""
        mean: Floats = self.predict_each(x).sum(axis=0) / len(self.weights)
        return mean

    def to_record(self) -> Record:
        """Return the regression as plain data."""
        arrays = {name: getattr(self, name) for name in _ARRAYS}
        return nest({}, {"networks": self.networks.to_record()} if self.networks else {}, arrays)

    @classmethod
    def from_record(cls, record: Record) -> Regression:
        """Rebuild a regression from what `to_record` gave."""
        has_networks = "networks" in record.description["parts"]
        networks = Ensemble.from_record(part(record, "networks")) if has_networks else None
        members, features, targets = record.arrays["weights"].shape
        arrays = stored_arrays(
            record,
            center=(features,),
            weights=(members, features, targets),
            offset=(members, 1, targets),
            whitening=(features, min(features, record.arrays["whitening"].shape[-1])),
            gain=(targets,),
        )
        return cls(**arrays, networks=networks)


_ARRAYS = ("center", "weights", "offset", "whitening", "gain")


def _network(features: int, units: int, targets: int, seed: int) -> rv.Model:
    layers = [rv.Dense(units, activation="silu"), rv.Dense(units, activation="silu"), rv.Dense(targets)]
    return rv.Sequential(layers, input_shape=(features,), seed=seed)


def _moments(x: NDArray[Any], y: Floats, rows: NDArray[np.intp], center: Floats) -> Floats:
    """The sums of products of the columns `[x - center, 1, y]`: all that ridge regression needs of these rows."""
    sums = np.zeros((x.shape[1] + 1 + y.shape[1],) * 2)
    for chunk in chunks(len(rows)):
        picked = rows[chunk]
        columns = np.column_stack([x[picked] - center, np.ones(len(picked)), y[picked]])
        sums += columns.T @ columns
    return sums


def _covariance(moments: Floats, features: int) -> tuple[Floats, Floats]:
    mean = moments[features] / moments[features, features]
    return mean, moments / moments[features, features] - np.outer(mean, mean)


def _ridges(moments: Floats, features: int) -> Floats:
    """`(folds, features + 1, targets)`: weights and offset without each fold, at each target's best penalty."""
    x, x_and_one, y = slice(features), slice(features + 1), slice(features + 1, None)
    paths = []
    for fold in moments:
        mean, covariance = _covariance(moments.sum(axis=0) - fold, features)
        variances, directions = np.linalg.eigh(covariance[x, x])
        paths.append((mean, np.maximum(variances, 0)[:, None], directions, directions.T @ covariance[x, y]))

    def solve(penalty: Floats) -> Floats:
        lines = []
        for mean, variances, directions, shared in paths:
            weights = directions @ (shared / (variances + penalty))
            lines.append(np.vstack([weights, mean[y] - mean[x] @ weights]))
        return np.stack(lines)

    def held_out_error(lines: Floats) -> Floats:  # less the sum of y squared, which no penalty changes
        squares = lines * (moments[:, x_and_one, x_and_one] @ lines - 2 * moments[:, x_and_one, y])
        return np.asarray(squares.sum(axis=(0, 1)))

    return solve(PENALTIES[np.argmin([held_out_error(solve(penalty)) for penalty in PENALTIES], axis=0)])


def _whitening(moments: Floats, features: int) -> Floats:
    """Running means and nearby meters are almost equal; what a network needs lies in their small differences."""
    variances, directions = np.linalg.eigh(_covariance(moments, features)[1][:features, :features])
    whitening: Floats = directions / np.sqrt(np.maximum(variances, 0) + WHITENING_FLOOR)
    return np.ascontiguousarray(whitening[:, -MOST_DIRECTIONS:])


def _trust(correction: Floats, left: Floats) -> Floats:
    """The share of the networks' correction to apply to each target, from 0 to 1, judged on held-out rows."""
    shared, power = np.mean(correction * left, axis=0), np.mean(correction**2, axis=0) + 1e-12
    helps = (shared > 0) & (shared**2 / power > max(LEAST_BENEFIT, 9 / len(left)))  # 9 / n: three standard errors
    # The mean of the members is less noisy than the single ones that were judged.
    return np.where(helps, np.minimum(1.25 * shared / power, 1.0), 0.0)
