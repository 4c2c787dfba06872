"""The two views of a record that convolutions get: its values and its changes, both with compressed range."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ranvier.fitting.sequences.batches import Array, Sequences
from ranvier.storage import Record

SAMPLED_STEPS = 200_000
LEAST_KNEE = 1e-3  # standard deviations


class Compressor(NamedTuple):
    """gain · asinh((x − center) / knee): linear over the usual values, and logarithmic beyond.

    Fault currents and appliance loads span decades. Without this, the few large records would hide all detail in the
    small ones. Each array is `(2, channels)`, for the values and for the changes.
    """

    center: Array
    knee: Array
    gain: Array

    @classmethod
    def fit(cls, sequences: Sequences) -> Compressor:
        """Put each knee at the median distance from the median, and bring the result to a spread of 1."""
        count = len(sequences.steps)
        sample = np.random.default_rng(0).integers(count, size=SAMPLED_STEPS) if count > SAMPLED_STEPS else slice(None)
        views = np.stack([sequences.steps[sample], sequences.differences().steps[sample]], axis=1)
        center = np.median(views, axis=0)
        knee = np.median(np.abs(views - center), axis=0) + LEAST_KNEE
        return cls(center, knee, 1 / np.maximum(np.arcsinh((views - center) / knee).std(axis=0), 0.5))

    def views(self, sequences: Sequences) -> list[Sequences]:
        """Return the compressed values and changes of scaled records."""
        return [
            Sequences(gain * np.arcsinh((view.steps - center) / knee), sequences.lengths)
            for view, center, knee, gain in zip((sequences, sequences.differences()), *self, strict=True)
        ]

    def to_record(self) -> Record:
        """Return the compressor as plain data."""
        return Record({}, self._asdict())

    @classmethod
    def from_record(cls, record: Record) -> Compressor:
        """Rebuild a compressor from what `to_record` gave."""
        return cls(**record.arrays)
