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
    def fit(cls, values: ArrayLike) -> Scaler:
        """Take the mean and standard deviation of each channel of `(..., channels)`, leaving out NaN."""
        array = np.asarray(values)
        rows = array.reshape(-1, array.shape[-1])
        center, spread = rows.mean(axis=0, dtype=np.float64), rows.std(axis=0, dtype=np.float64)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", RuntimeWarning)  # a channel of nothing but NaN counts as a constant 0
            for channel in np.flatnonzero(np.isnan(center)):
                column = rows[:, channel].astype(np.float64)
                center[channel], spread[channel] = np.nanmean(column), np.nanstd(column)
        constant = ~(np.fmax.reduce(rows) > np.fmin.reduce(rows)) | (spread <= _ROUNDING * np.abs(center))
        return cls(np.nan_to_num(center), np.where(constant, 0.0, spread))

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
