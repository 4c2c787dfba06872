"""Scaling learnt from the training table, and the removal of spikes by what came before them."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ranvier.fitting import Scaler, nest, part
from ranvier.fitting.windows import Rows, Windows
from ranvier.power._columns import suggestion
from ranvier.power.forecasting.columns import Column
from ranvier.power.forecasting.grid import Grid, Schema
from ranvier.storage import Record

SPIKE_JUMP = 3.0  # times the 99th percentile of the changes from step to step
SPIKE_STEPS = 3  # what lasts longer is a new level
LEVEL_MARGIN = 0.5  # how far beyond the levels that they saw, as a share of their range, networks are trusted
MAX_SCALED = 1e4  # keeps float32 finite whatever a meter writes
_ARRAYS = ("jumps", "levels", "limits")


@dataclass(frozen=True)
class Encoding:
    """The scale of each series' target and of each covariate."""

    names: Sequence[str]
    target: Scaler  # a channel for each series
    jumps: NDArray[np.float64]  # (series,) the scaled change from which a value may be a spike
    levels: NDArray[np.float32]  # (2,) the usual range of the scaled target's mean over a look-back
    covariates: Scaler  # a channel for each column
    limits: NDArray[np.float64]  # (2, columns) to which covariates are clipped

    @classmethod
    def fit(cls, grid: Grid, usable: NDArray[np.bool_], lookback: int) -> Encoding:
        """Learn from the `usable` rows, or from all of a series that has none."""
        scalers, jumps, means = [], [], []
        for _, rows in grid.spans():
            values = grid.values[rows, 0]
            if not np.isnan(values[usable[rows]]).all():
                values = values[usable[rows]]
            values = values[~np.isnan(values)]
            plausible = values.clip(*_plausible(values))[:, None]
            scaler = Scaler.fit(plausible)
            if not scaler.spread[0]:  # a meter that stood still may start to move
                scaler = Scaler(plausible[0].copy(), np.where(plausible[0], abs(plausible[0]), 1.0))
            width = min(lookback, len(values))
            starts = np.linspace(0, len(values) - width, 100).astype(int)
            means.append(Windows(scaler.transform(plausible)).means(starts, starts + width))
            changes = abs(np.diff(values))
            changes = changes[changes > 0] * scaler.gain
            scalers.append(scaler)
            jumps.append(SPIKE_JUMP * np.quantile(changes, 0.99, method="lower") if len(changes) else MAX_SCALED)
        limits, covariates = np.zeros((2, grid.values.shape[1])), []
        for place, each in enumerate(grid.values.T):
            values = each[usable & ~np.isnan(each)]
            values = values if len(values) else np.zeros(1)
            limits[:, place] = _plausible(values)
            covariates.append(Scaler.fit(values.clip(*limits[:, place])[:, None]))
        margin = LEVEL_MARGIN * np.ptp(means)
        levels = np.array([np.min(means) - margin, np.max(means) + margin], np.float32)
        names = [str(name) for name in grid.names]
        return cls(names, _joined(scalers), np.array(jumps), levels, _joined(covariates), limits)

    def numbers(self, names: Sequence[Hashable]) -> Rows:
        """Return the place of each series among those of the training table."""
        places = {name: place for place, name in enumerate(self.names)}
        for name in names:
            if str(name) not in places:
                raise ValueError(f"the forecaster was not fitted on series {name!r}; {suggestion(name, self.names)}")
        return np.array([places[str(name)] for name in names])

    def encode(self, grid: Grid, schema: Schema) -> tuple[NDArray[np.float32], int]:
        """Return the scaled `(rows, channels)` with a channel for each category, and the number of spikes removed.

        The target and the past columns keep their gaps. Known columns may look ahead, so theirs are interpolated.
        """
        channels = np.empty((len(grid.values), sum(each.width for each in schema.columns)), np.float32)
        spikes, gain, at = 0, self.target.gain, 1
        for (_, rows), number in zip(grid.spans(), self.numbers(grid.names), strict=True):
            scaled = (grid.values[rows, 0] - self.target.center[number]) * gain[number]
            channels[rows, 0] = scaled.clip(-MAX_SCALED, MAX_SCALED)
            spikes += _remove_spikes(channels[rows, 0], self.jumps[number])
        for place, each in enumerate(schema.columns[1:], 1):
            channels[:, at : at + each.width] = self._covariate(grid.values[:, place], each, place)
            at += each.width
        known = channels[:, at - sum(each.width for each in schema.known) :]
        if np.isnan(known).any():
            for _, rows in grid.spans():
                _interpolate(known[rows])
        return channels, spikes

    def _covariate(self, values: NDArray[np.float64], column: Column, place: int) -> NDArray[np.float64]:
        if column.categories is not None:
            return np.where(np.isnan(values)[:, None], np.nan, values[:, None] == np.arange(column.width))
        centred: NDArray[np.float64] = values.clip(*self.limits[:, place])[:, None] - self.covariates.center[place]
        return centred * float(self.covariates.gain[place])

    def to_record(self) -> Record:
        """Return the encoding as plain data."""
        parts = {"target": self.target.to_record(), "covariates": self.covariates.to_record()}
        return nest({"names": list(self.names)}, parts, {name: getattr(self, name) for name in _ARRAYS})

    @classmethod
    def from_record(cls, record: Record, columns: int) -> Encoding:
        """Rebuild the encoding of `columns` columns from what `to_record` gave."""
        target, covariates = (Scaler.from_record(part(record, name)) for name in ("target", "covariates"))
        names, (jumps, levels, limits) = record.description["names"], (record.arrays[name] for name in _ARRAYS)
        shapes = [each.shape for each in (target.center, jumps, levels, covariates.center, limits)]
        if (
            shapes != [(len(names),), (len(names),), (2,), (columns,), (2, columns)]
            or np.isnan([*levels, *limits.flat]).any()
        ):
            raise ValueError("its scaling does not match its series and columns")
        return cls(names, target, jumps, levels, covariates, limits)


def _plausible(values: NDArray[np.float64]) -> tuple[float, float]:
    """Return the usual range with as much again on either side, so that a code such as -9999 sets no scale."""
    low, high = np.quantile(values, [0.01, 0.99], method="nearest")
    if low == high:  # something rare, such as a flag for outages
        low, high = values.min(), values.max()
    return 2 * low - high, 2 * high - low


def _joined(scalers: Sequence[Scaler]) -> Scaler:
    return Scaler(np.concatenate([each.center for each in scalers]), np.concatenate([each.spread for each in scalers]))


def _remove_spikes(values: NDArray[np.float32], jump: float) -> int:
    """Blank values that leap away from those just before them, and return how many there were."""
    rows = np.flatnonzero(~np.isnan(values))
    seen = values[rows]
    leaps = np.flatnonzero(abs(np.diff(seen)) > jump) + 1
    leaps = leaps[rows[leaps] - rows[leaps - 1] <= SPIKE_STEPS]  # after a long gap, any level may be right
    if not len(leaps):
        return 0
    before = np.median(seen[np.maximum(leaps[:, None] - np.arange(1, 2 * SPIKE_STEPS + 2), 0)], axis=1)
    run = np.minimum(leaps[:, None] + np.arange(SPIKE_STEPS), len(seen) - 1)
    away = np.logical_and.accumulate(abs(seen[run] - before[:, None]) > jump, axis=1)
    away &= (abs(seen[leaps] - before) > abs(seen[leaps - 1] - before))[:, None]  # not the leap back
    spikes = np.unique(run[away])
    values[rows[spikes]] = np.nan
    return len(spikes)


def _interpolate(channels: NDArray[np.float32]) -> None:
    for values in channels.T:
        missing = np.isnan(values)
        present = np.flatnonzero(~missing)
        values[missing] = np.interp(np.flatnonzero(missing), present, values[present]) if len(present) else 0
