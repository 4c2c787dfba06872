"""Alarm limits from normal data alone."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from ranvier.power._runs import Floats

NEVER = 1e30
LEAST_VALUES = 20
FINEST = 1e-3  # of the sensor's spread: a smaller deviation is rounding, however exact the normal data
HEADROOM = 1.2  # over the furthest that the normal data went
# A wandering series needs about this many independent stretches before its spread is half believed.
STRETCHES = 30.0
LONGEST_STRETCH = 128  # rows: with enough normal data even the slowest sensor is held to its range
PARTS, EXTREME_SIGMAS, LEAST_MARGIN = 4, 8.0, 0.5


def caution(series: Floats) -> float:
    """Return the factor, 1 or more, by which a series may outgrow the spread that it has shown.

    Noise shows its whole spread at once. A temperature that only drifted upwards has shown none of it: the factor
    grows with the share of the series that is wander, and falls with the count of independent stretches in it.
    """
    values = series[~np.isnan(series)]
    if len(values) < LEAST_VALUES or values.std() == 0:
        return 1.0
    wander = np.clip(1 - np.mean(np.diff(values) ** 2) / (2 * values.var()), 0, 1) ** 2
    centred = values - values.mean()
    power, stretch = centred @ centred, 1.0  # the autocorrelation, summed out to its first zero on both sides
    for lag in range(1, min(len(values), 2 * LONGEST_STRETCH)):
        correlation = centred[lag:] @ centred[:-lag] / power
        if correlation <= 0 or stretch >= LONGEST_STRETCH:
            break
        stretch += 2 * correlation
    return float(1 + wander * STRETCHES * stretch / len(values))


def limits(deviations: Floats, sigmas: float, factor: float) -> tuple[float, float]:
    """Return how far below and above zero `deviations` may go: `sigmas` standard deviations, times a `caution`.

    A series that turns back at the same extremes in every part of the data, such as a duty cycle, gets limits just
    beyond those. No limit lies within what the data did.
    """
    values = deviations[~np.isnan(deviations)]
    if len(values) < LEAST_VALUES:
        return NEVER, NEVER
    spread = np.sqrt(np.mean(values**2))
    extremes = np.array([(-piece.min(), piece.max()) for piece in np.array_split(values, PARTS)])
    reach, scatter = extremes.max(axis=0), np.sqrt(extremes.var(axis=0, ddof=1).mean())
    beyond_extremes = reach + max(EXTREME_SIGMAS * factor * scatter, LEAST_MARGIN * spread)
    below, above = np.maximum(np.minimum(sigmas * factor * spread, beyond_extremes), HEADROOM * reach)
    return max(below, FINEST), max(above, FINEST)


def glitches(values: Floats) -> NDArray[np.bool_]:
    """Mark the few readings of `(rows, sensors)` so wild, such as 9999, that they would blind their sensor."""
    wild = np.zeros(values.shape, bool)
    for sensor, column in enumerate(values.T):
        ordered = np.sort(column[~np.isnan(column)])
        rare = max(2, len(ordered) // 1000)
        if len(ordered) >= LEAST_VALUES and (width := ordered[-1 - rare] - ordered[rare]) > 0:
            wild[:, sensor] = (column < ordered[rare] - 3 * width) | (column > ordered[-1 - rare] + 3 * width)
    return wild
