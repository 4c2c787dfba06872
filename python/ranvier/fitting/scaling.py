"""Bringing each channel to a centre of 0 and a spread of 1, and back."""

from __future__ import annotations

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ranvier.storage import Record

# A spread this small beside the centre is the rounding of a constant, in float64.
_ROUNDING = 1e-13


@dataclass(frozen=True, eq=False)
class Scaler:
    """`(values - center) / spread` along the last axis, computed in float64 so that a large offset costs no digits.

    A channel that was constant has a spread of 0. A model can have learnt nothing about it, so `transform` gives 0
    for it whatever comes, and `inverse` gives the constant. NaN stays NaN.
    """

    center: NDArray[np.float64]
    spread: NDArray[np.float64]

    @classmethod
    def fit(cls, values: ArrayLike, weights: ArrayLike | None = None) -> Scaler:
        """Take the mean and standard deviation of each channel of `(..., channels)`, leaving out NaN.

        `weights` has one entry per row.
        """
        array = np.asarray(values)
        rows = array.reshape(-1, array.shape[-1])
        if weights is not None:
            shares = np.where(np.isnan(rows), 0.0, np.reshape(weights, (-1, 1)))
            shares /= np.maximum(shares.sum(axis=0), np.finfo(float).tiny)
            mean = np.nansum(shares * rows, axis=0)
            mean += np.nansum(shares * (rows - mean), axis=0)  # takes up the rounding of the first sum
            return cls._of_moments(mean, np.sqrt(np.nansum(shares * (rows - mean) ** 2, axis=0)))
        center, spread = rows.mean(axis=0, dtype=np.float64), rows.std(axis=0, dtype=np.float64)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", RuntimeWarning)  # a channel of nothing but NaN counts as a constant 0
            for channel in np.flatnonzero(np.isnan(center)):
                column = rows[:, channel].astype(np.float64)
                center[channel], spread[channel] = np.nanmean(column), np.nanstd(column)
        varies = np.fmax.reduce(rows) > np.fmin.reduce(rows)
        return cls._of_moments(np.nan_to_num(center), np.where(varies, spread, 0.0))

    @classmethod
    def _of_moments(cls, center: NDArray[np.float64], spread: NDArray[np.float64]) -> Scaler:
        return cls(center, np.where(spread > _ROUNDING * np.abs(center), spread, 0.0))

    def pooled(self, other: Scaler, share: float) -> Scaler:
        """Return the scaler of both scalers' data together, of which the other's makes up `share`."""
        shift = other.center - self.center
        variance = (1 - share) * (self.spread**2 + share * shift**2) + share * other.spread**2
        return self._of_moments(self.center + share * shift, np.sqrt(variance))

    @property
    def gain(self) -> NDArray[np.float64]:
        """`1 / spread`, and 0 for a constant channel."""
        gain = np.zeros_like(self.spread)
        np.divide(1.0, self.spread, out=gain, where=self.spread > 0)
        return gain

    def transform(self, values: ArrayLike) -> NDArray[np.float32]:
        """Return `(..., channels)` scaled, as float32."""
        centred = np.subtract(values, self.center, dtype=np.float64)
        return np.multiply(centred, self.gain, out=np.empty(centred.shape, np.float32))

    def inverse(self, scaled: ArrayLike) -> NDArray[np.float64]:
        """Return `(..., channels)` in the original units, as float64."""
        values: NDArray[Any] = np.multiply(scaled, self.spread, dtype=np.float64)
        values += self.center
        return values

    def to_record(self) -> Record:
        """Return the scaler as plain data."""
        return Record({}, {"center": self.center, "spread": self.spread})

    @classmethod
    def from_record(cls, record: Record) -> Scaler:
        """Rebuild a scaler from what `to_record` gave."""
        center, spread = (record.arrays[name].astype(np.float64) for name in ("center", "spread"))
        if center.ndim != 1 or center.shape != spread.shape or not np.isfinite([center, spread]).all():
            raise ValueError("its scaling is not one finite centre and spread per channel")
        return cls(center, spread)
