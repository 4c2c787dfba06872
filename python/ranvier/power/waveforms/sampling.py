"""Bringing a record to even steps at a given rate."""

from __future__ import annotations

import math
import re
from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd

from ranvier.fitting.sequences.batches import MAX_STEPS, Array

SAME_RATE = 1e-3  # relative; rounded time stamps blur a rate by about this much
_TIME_COLUMN = re.compile(r"(?:t|time|timestamp|seconds|zeit)[ _]*[(\[]?(?:in )?(s|sec|ms|us|µs)?[)\]]?", re.IGNORECASE)
_SECONDS = {"ms": 1e-3, "us": 1e-6, "µs": 1e-6}


def indexed_by_seconds(record: Any, channels: Collection[str]) -> Any:
    """Return a table with a column or index named like "t" or "Time (ms)" with that as its index, in seconds."""
    if not isinstance(record, pd.DataFrame):
        return record
    if record.index.name is None and record.index.dtype.kind in "iu" and record.shape[1] > 1:
        for name in record.columns:
            if _TIME_COLUMN.fullmatch(str(name)) and name not in channels and _is_rising(record[name]):
                record = record.set_index(name)
                break
    if record.index.dtype.kind in "iuf" and (match := _TIME_COLUMN.fullmatch(str(record.index.name))):
        seconds = record.index.to_numpy(float) * _SECONDS.get((match[1] or "s").lower(), 1.0)
        return record.set_axis(pd.Index(seconds, name="seconds"))
    return record


def _is_rising(column: Any) -> bool:
    """Tell a time from a temperature or a third phase, which may also be called "T"."""
    return column.ndim == 1 and column.dtype.kind in "iuf" and column.is_monotonic_increasing and bool(column.is_unique)


def seconds_of(name: str, record: Any) -> Array | None:
    """Return the time of each sample since the first, if the record's index holds times."""
    if not isinstance(record, pd.DataFrame) or len(record) < 2:
        return None
    index: Any = record.index
    if index.dtype.kind in "mM":
        seconds: Array = np.asarray((index - index[0]) / pd.Timedelta(seconds=1))
    elif index.dtype.kind == "f" or (index.name == "seconds" and index.dtype.kind in "iu"):
        seconds = index.to_numpy(np.float64) - float(index[0])
    else:
        return None
    if not (rising := (np.diff(seconds) > 0) & np.isfinite(seconds[1:])).all():
        raise ValueError(f"in {name}, the time of sample {rising.argmin() + 2} is not later than the one before it")
    return seconds


def _is_even(seconds: Array) -> bool:
    places = seconds * ((len(seconds) - 1) / seconds[-1])
    return bool(np.abs(places - np.arange(len(seconds))).max() < 0.45)


def rate_of(seconds: Array) -> float:
    """Return the samples per second; for a record with several rates, the one that most samples have."""
    return float((len(seconds) - 1) / seconds[-1] if _is_even(seconds) else 1 / np.median(np.diff(seconds)))


def without_gaps(name: str, values: Array, seconds: Array | None, channels: list[str] | None) -> Array:
    """Return the record with straight lines over missing samples, and without rows of padding at its end."""
    missing = np.isnan(values)
    if not missing.any():
        return values
    if missing.all(axis=0).any():
        channel = int(missing.all(axis=0).argmax())
        raise ValueError(f"{name} has no values in channel {channels[channel] if channels else channel!r}")
    steps = len(values) - int(missing[::-1].all(axis=1).argmin())
    times = np.arange(steps) if seconds is None else seconds[:steps]
    pairs = zip(values[:steps].T, ~missing[:steps].T, strict=True)
    return np.column_stack([np.interp(times, times[known], column[known]) for column, known in pairs])


def resampled(name: str, values: Array, seconds: Array, rate: float) -> Array:
    """Return the record at `rate` Hz. What that rate cannot hold is filtered out, so that it does not alias."""
    if len(values) < 2 or not np.isfinite(values).all():
        return values
    own_rate = rate_of(seconds)
    if _is_even(seconds):
        if abs(own_rate / rate - 1) < SAME_RATE:
            return values
        seconds = np.arange(len(seconds)) / own_rate  # free of the stamps' rounding
    from scipy.interpolate import CubicSpline
    from scipy.signal import resample_poly

    span = (seconds[-1] + 1 / own_rate) * rate
    if not 1.5 <= span <= MAX_STEPS:
        raise ValueError(
            f"{name} lasts {seconds[-1]:.4g} s at {own_rate:.6g} Hz, which makes {span:,.0f} steps at the model's "
            f"{rate:.6g} Hz; is its index in seconds?"
        )
    steps = round(span)
    finer = max(1, min(math.ceil(own_rate / rate - SAME_RATE), 4 * MAX_STEPS // steps))
    times = np.minimum(np.arange(steps * finer) / (rate * finer), seconds[-1])
    fine: Array = CubicSpline(seconds, values)(times)
    return fine if finer == 1 else np.asarray(resample_poly(fine, 1, finer, padtype="antireflect"))
