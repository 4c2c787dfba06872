"""Random training examples from a grid, and the blocks of time that are held out from them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ranvier.fitting.windows import Rows
from ranvier.power.forecasting.features import Features, Floats, Samples

NEVER_HELD_OUT = -1
CHUNK = 512  # samples made at once, so that their parts stay in the cache


@dataclass(frozen=True)
class Examples:
    """Samples with what followed them; `folds` says with which fold each target is held out."""

    samples: Samples
    origins: Rows  # (samples,)
    rows: Rows  # (samples, leads)
    targets: Floats  # (samples, leads) less the drift, and 0 where not valid
    valid: NDArray[np.bool_]
    folds: NDArray[np.int8]

    def where(self, chosen: NDArray[np.bool_], scale: float) -> dict[str, Any]:
        """Return the data arguments of `fit` for the valid targets that are `chosen`, in units of `scale`."""
        weights = chosen & self.valid
        y, rows = self.targets / np.float32(scale or 1), np.flatnonzero(weights.any(axis=1))
        return {"x": self.samples.inputs, "y": y, "sample_weight": weights.astype(np.float32), "rows": rows}


class Source:
    """Draws examples whose targets are the `usable` rows of a grid."""

    def __init__(self, features: Features, usable: NDArray[np.bool_], folds: NDArray[np.int8]) -> None:
        self.features, self._folds = features, folds
        self._usable = usable.copy()
        self._usable[features.grid.starts] = False  # nothing came before them
        self.rows = np.flatnonzero(self._usable)
        if not len(self.rows):
            raise ValueError("no series has more than one target value")
        self.probe = features.samples(self.rows[:1], features.layout.blocks[:1])  # for its shapes

    def draw(self, count: int, seed: int, shortened: float = 0.0, shift: float = 0.0) -> Examples:
        """Return `count` examples, spread evenly over the usable rows, at random leads.

        A share `shortened` of them sees only part of the look-back. Each one's target, past and future alike, is
        raised by a random amount of standard deviation `shift`.
        """
        features, layout, random = self.features, self.features.layout, np.random.default_rng(seed)
        anchors = self.rows[((np.arange(count) + random.random(count)) * (len(self.rows) / count)).astype(int)]
        starts = features.grid.starts[features.grid.series_at(anchors)]
        lead = random.integers(np.minimum(layout.horizon, anchors - starts))
        block_of_lead = np.argsort(layout.blocks, axis=None) // layout.blocks.shape[1]
        origins, leads = anchors - lead, layout.blocks[block_of_lead[lead]]
        seen = np.where(random.random(count) < shortened, random.random(count) ** 2, 1)
        lookbacks = np.ceil(layout.lookback * seen).astype(np.int64)
        shifts = random.normal(0, shift, (count, 1)).astype(np.float32)

        samples = Samples(*(np.empty((count, *each.shape[1:]), np.float32) for each in self.probe))
        for first in range(0, count, CHUNK):
            part = slice(first, first + CHUNK)
            made = features.samples(origins[part], leads[part], lookbacks[part], shifts[part])
            for whole, each in zip(samples, made, strict=True):
                whole[part] = each
        rows = origins[:, None] + np.minimum(leads, layout.horizon - 1)
        valid = self._usable[rows] & (leads < layout.horizon)
        targets = np.where(valid, features.target.values[rows, 0] - samples.drift, np.float32(0))
        return Examples(samples, origins, rows, targets, valid, self._folds[rows])


def interleaved_folds(ticks: Rows, usable: NDArray[np.bool_], count: int, longest: int) -> NDArray[np.int8]:
    """Deal the rows out to `count` folds in blocks of time, of at most `longest` times each, alike for all series."""
    times = np.unique(ticks[usable])
    size = max(1, min(longest, len(times) // (2 * count)))
    from_end = np.maximum(len(times) - 1 - np.searchsorted(times, ticks), 0)
    return np.asarray(from_end // size % count, np.int8)
