"""Looking up rows and means of long series that have gaps, without laying out their windows."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

Rows = NDArray[np.int64]


class Windows:
    """Values `(rows, channels)`, with NaN where one is missing, read through windows.

    A window is the rows `start` to `stop - 1`. Whatever lies outside it counts as missing, so it sees neither its own
    future nor the series stacked next to its own. A mean costs the same whatever its width.

    >>> windows = Windows(np.array([[1.0], [np.nan], [3.0], [8.0]]))
    >>> windows.means(np.array([0]), np.array([3])).tolist()
    [[2.0]]
    """

    def __init__(self, values: NDArray[np.floating]) -> None:
        rows, channels = values.shape
        self._values = np.full((rows + 1, channels), np.nan, np.float32)  # the last row stands for "outside"
        self._values[:-1] = values
        present = ~np.isnan(values)
        self._sums = np.zeros((rows + 1, channels))
        np.copyto(self._sums[1:], values, where=present)
        np.cumsum(self._sums, axis=0, out=self._sums)
        self._counts = np.zeros((rows + 1, channels), np.int32)
        np.cumsum(present, axis=0, out=self._counts[1:])

    @property
    def values(self) -> NDArray[np.float32]:
        """All rows, `(rows, channels)`."""
        return self._values[:-1]

    def at(self, rows: Rows, start: Rows, stop: Rows) -> NDArray[np.float32]:
        """Return `(*rows.shape, channels)`, NaN for rows outside their window. `start` and `stop` broadcast."""
        return self._values.take(np.where((rows >= start) & (rows < stop), rows, -1), axis=0)

    def means(self, start: Rows, stop: Rows) -> NDArray[np.float32]:
        """Return the mean of each window, `(..., channels)`, or NaN where it holds no value."""
        total = self._sums.take(stop, axis=0) - self._sums.take(start, axis=0)
        count = self._counts.take(stop, axis=0) - self._counts.take(start, axis=0)
        with np.errstate(invalid="ignore"):
            means: NDArray[np.float32] = np.divide(total, count, dtype=np.float32)
        return means
