"""What the regression sees of each row: its inputs with gaps filled, and running means of the past."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ranvier.power._recurrence import recurrence
from ranvier.power._runs import Floats

# After a gap of this many steps the row before says nothing of the present.
STALE_STEPS = 16.0
# A missing input keeps this share of its last value per row, and drifts to its slowest running mean.
HOLD = 0.875


class Past(NamedTuple):
    """All that is kept of a run's earlier rows."""

    sums: Floats  # (spans, 2 * inputs + 1): the decayed sums of the values, of their weights, and of time
    last: Floats  # (inputs,)

    @classmethod
    def empty(cls, spans: int, inputs: int) -> Past:
        """Return the past of a run's first row."""
        return cls(np.zeros((spans, 2 * inputs + 1)), np.zeros(inputs))


class Summary(NamedTuple):
    """Rows with their past."""

    features: Floats  # (rows, (spans + 2) * inputs + 1): this row, the one before, the running means, the age
    age: Floats  # (rows, 1): how full the slowest mean is, from near 0 at a start to 1
    freshness: Floats  # (rows, inputs): 1 for an input without recent gaps, near 0 in an outage


def summarise(x: Floats, elapsed: Floats, spans: Floats, past: Past) -> tuple[Summary, Past]:
    """Describe each row of scaled inputs `(rows, inputs)` by exponential means over `spans` steps.

    Each mean is divided by the weight that it has gathered, so it is right from the first row and across gaps. The
    age tells the network how much of a past there is. An infinite `elapsed` starts a new run.
    """
    rows, inputs = x.shape
    seen = ~np.isnan(x)
    present = np.where(seen, x, 0.0)
    decay = np.exp(-elapsed[:, None, None] / spans[:, None])
    share = -np.expm1(-np.minimum(elapsed, 1.0)[:, None, None] / spans[:, None])
    drive = share * np.concatenate([present, seen, np.ones((rows, 1))], axis=1)[:, None]
    sums = recurrence(decay, drive, past.sums)
    weights, time = sums[..., inputs:-1], sums[..., -1:]
    means = sums[..., :inputs] / np.maximum(weights, 1e-200)
    if weights.min() < 1e-100:  # in a long outage the quick means run out first
        means = np.where(weights < 1e-100, means[:, -1:], means)

    follows = (elapsed <= STALE_STEPS)[:, None]
    if not seen.all():
        hold = np.where(~seen & follows, HOLD, 0.0)
        present = recurrence(hold, np.where(seen, present, (1 - hold) * means[:, -1]), past.last)
    before = np.where(follows, np.concatenate([past.last[None], present[:-1]]), present)
    age = time[:, -1]
    features = np.concatenate([present, before, means.reshape(rows, -1), np.log(age)], axis=1)
    return Summary(features, age, weights[:, 0] / time[:, 0]), Past(sums[-1], present[-1])


def filled_from_others(x: Floats, covariance: Floats) -> Floats:
    """Return scaled inputs with each missing value replaced by what the rest of its row suggests."""
    missing = np.isnan(x)
    if not missing.any():
        return x
    filled = np.where(missing, 0.0, x)
    precision = np.linalg.inv(covariance + 1e-6 * np.eye(len(covariance)))
    incomplete = np.flatnonzero(missing.any(axis=1))
    pull = filled[incomplete] @ precision
    counts = missing[incomplete].sum(axis=1)
    for count in np.unique(counts):
        # The Gaussian conditional mean, for all rows that lack this many values at once.
        for group in np.array_split(np.flatnonzero(counts == count), 1 + len(x) * count**2 // 2**22):
            rows = incomplete[group]
            lacking = np.nonzero(missing[rows])[1].reshape(len(rows), count)
            block = precision[lacking[:, :, None], lacking[:, None, :]]
            filled[rows[:, None], lacking] = -np.linalg.solve(block, pull[group[:, None], lacking, None])[..., 0]
    return filled
