"""Means over the last `window` steps of time, computed piece by piece."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ranvier.power._runs import Floats


class Trail(NamedTuple):
    """The last rows of some series: enough to go on with their means."""

    window: int
    places: Floats  # (rows,): whole steps, rising to 0 at the latest row
    values: Floats  # (rows, series)

    @classmethod
    def empty(cls, window: int, series: int) -> Trail:
        """Return the trail before a run's first row."""
        return cls(window, np.zeros(0), np.zeros((0, series)))

    def extend(self, values: Floats, steps: Floats) -> tuple[Floats, Floats, Trail]:
        """Add rows, each `steps` after the last. Return their means, how full each window is, and the new trail."""
        new_places = np.cumsum(np.minimum(steps, self.window))
        places, joined = np.concatenate([self.places, new_places]), np.concatenate([self.values, values])
        seen = ~np.isnan(joined)
        sums = np.zeros((len(joined) + 1, 2, joined.shape[1]))
        sums[1:, 0], sums[1:, 1] = np.where(seen, joined, 0.0), seen
        np.cumsum(sums, axis=0, out=sums)
        first = np.searchsorted(places, new_places - self.window, side="right")
        inside = sums[-len(values) :] - sums[first]
        counts = inside[:, 1]
        means = inside[:, 0] / np.where(counts > 0, counts, np.nan)
        return means, counts / self.window, Trail(self.window, places[first[-1] :] - places[-1], joined[first[-1] :])
