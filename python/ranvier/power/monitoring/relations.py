"""What each sensor should read, given the others."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ranvier.fitting import member_seeds, nest, part
from ranvier.power._regression import Effort, Regression, held_out_folds
from ranvier.power._runs import Floats
from ranvier.power.monitoring.limits import caution
from ranvier.storage import Record

MOST_CAUSES = 8
LEAST_STEP_GAIN = 0.1  # the share of the remaining variance that one more cause must explain
MOST_UNEXPLAINED = 0.5  # of the sensor's variance, on held-out rows
LEAST_ROWS, SEARCH_ROWS = 40, 20_000
FOLDS = 3
EFFORT = Effort(units=16, updates=1000)


@dataclass(frozen=True, eq=False)
class Relation:
    """One sensor as a function of a few causes: columns of `[readings, window means]` of other sensors."""

    sensor: int
    causes: NDArray[np.int64]
    regression: Regression

    def expected(self, context: Floats) -> Floats:
        """Return the sensor's expected readings `(rows,)`, NaN where a cause is missing."""
        causes = context[:, self.causes]
        missing = np.isnan(causes)
        return np.where(missing.any(axis=1), np.nan, self.regression.predict(np.where(missing, 0.0, causes))[:, 0])

    def to_record(self) -> Record:
        """Return the relation as plain data."""
        return nest({"sensor": self.sensor}, {"regression": self.regression.to_record()}, {"causes": self.causes})

    @classmethod
    def from_record(cls, record: Record) -> Relation:
        """Rebuild a relation from what `to_record` gave."""
        regression = Regression.from_record(part(record, "regression"))
        return cls(record.description["sensor"], record.arrays["causes"], regression)


def find_relations(context: Floats, seed: int | None, verbose: bool) -> tuple[list[Relation], Floats]:
    """Return the relations that hold on held-out rows, and every sensor's held-out residuals (NaN without one)."""
    from tqdm.auto import tqdm

    sensors = context.shape[1] // 2
    relations, residuals = [], np.full((len(context), sensors), np.nan)
    covariance = _covariance_with_bends(context)
    seeds = member_seeds(seed, sensors)
    for sensor in tqdm(range(sensors), "training", leave=False, disable=None if verbose else True):
        causes = _choose_causes(covariance, sensor, sensors)
        rows = np.flatnonzero(~np.isnan(context[:, [sensor, *causes]]).any(axis=1))
        if not len(causes) or len(rows) < LEAST_ROWS:
            continue
        x, y = context[np.ix_(rows, causes)], context[rows, sensor, None]
        regression, held_out = Regression.fit(x, y, held_out_folds([len(rows)], FOLDS), EFFORT, seeds[sensor])
        if _holds(y[:, 0], (y - held_out)[:, 0]):
            relations.append(Relation(sensor, causes, regression))
            residuals[rows, sensor] = (y - held_out)[:, 0]
    return relations, residuals


def _holds(readings: Floats, residuals: Floats) -> bool:
    """Any two sensors that drift seem related, so a relation must explain the changes too, over some short lag."""

    def explains_changes(lag: int) -> bool:
        return bool(
            np.var(residuals[lag:] - residuals[:-lag]) < MOST_UNEXPLAINED * np.var(readings[lag:] - readings[:-lag])
        )

    lags = [max(len(readings) // parts, 1) for parts in (97, 41, 19)]  # primes, so that no cycle hides in all three
    # The fewer swings it has been seen through, the more tightly it must fit.
    allowed = MOST_UNEXPLAINED * readings.var() / caution(readings - residuals)
    return bool(np.mean(residuals**2) < allowed) and any(map(explains_changes, lags))


def _covariance_with_bends(context: Floats) -> Floats:
    """Of `[readings, means, |readings|]`: the last lets a cause be found whose effect is U-shaped."""
    missing = np.isnan(context).sum(axis=1)
    rows = np.flatnonzero(missing <= np.quantile(missing, 0.25))
    sample = np.nan_to_num(context[rows[:: 1 + len(rows) // SEARCH_ROWS]])
    columns = np.hstack([sample, abs(sample[:, : sample.shape[1] // 2])])
    columns -= columns.mean(axis=0)
    return columns.T @ columns / len(columns)


def _choose_causes(covariance: Floats, sensor: int, sensors: int) -> NDArray[np.int64]:
    """Forward selection. Few causes keep a relation working when other sensors fail. Empty if they explain little."""
    variance, shared = covariance.diagonal().copy(), covariance[sensor].copy()
    total, others = variance[sensor], np.arange(len(covariance)) % sensors != sensor
    chosen: list[int] = []
    basis: list[Floats] = []
    while len(chosen) < MOST_CAUSES and variance[sensor] > 1e-8:
        gains = np.where(others & (variance > 1e-8), shared**2 / np.maximum(variance, 1e-8), 0.0)
        best = int(gains.argmax())
        if gains[best] < LEAST_STEP_GAIN * variance[sensor]:
            break
        direction = (covariance[best] - sum(earlier * earlier[best] for earlier in basis)) / np.sqrt(variance[best])
        variance -= direction**2
        shared -= direction * direction[sensor]
        basis.append(direction)
        chosen.append(best % (2 * sensors))
    # The networks may explain more than these straight lines did, so this bar is lower than the final one.
    return np.unique(np.array(chosen if variance[sensor] < 0.75 * total else [], np.int64))
