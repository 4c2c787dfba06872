"""A fitted detector as arrays in, arrays out. Whole tables and the stream both run `Checks.advance`.

Each sensor gives three series: its reading, its residual from what the other sensors suggest, and the size of its last
change. Each series has limits for a single row and for its mean over the window. A fourth check counts the rows for
which a reading has not moved.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ranvier.fitting import Scaler, nest, part
from ranvier.power._recurrence import recurrence
from ranvier.power._runs import Floats, chunks, stored_arrays
from ranvier.power.monitoring.limits import NEVER, caution, limits
from ranvier.power.monitoring.relations import Relation, find_relations
from ranvier.power.monitoring.trailing import Trail
from ranvier.storage import Record

CAUSES = ("level", "relation", "noise", "stuck")
# Standard deviations, for (one row, the window) by (level, relation, noise). Sizes of changes have a long upper tail.
SIGMAS = ((6.0, 6.0, 9.0), (4.5, 4.5, 7.0))
STUCK_FACTOR = 3
FURTHEST = 1e6  # scaled readings stop here, so that every score is finite
FAMILIAR_MARGIN = 0.25  # of the normal range: further out, a sensor says nothing sure about the others


class Memory(NamedTuple):
    """What passes from one row of a run to the next."""

    readings: Trail
    derived: Trail  # residuals and sizes of changes
    before: Floats  # (sensors,): the last row
    latest: Floats  # (sensors,): the latest reading that was not missing
    held: Floats  # (sensors,): for how many readings it has not moved

    @classmethod
    def empty(cls, window: int, sensors: int) -> Memory:
        """Return the memory before a run's first row."""
        trails = Trail.empty(window, sensors), Trail.empty(window, 2 * sensors)
        return cls(*trails, np.full(sensors, np.nan), np.full(sensors, np.nan), np.zeros(sensors))


@dataclass(frozen=True, eq=False)
class Checks:
    """The limits of every check on every sensor."""

    window: int
    scaler: Scaler
    familiar: Floats  # (2, sensors), scaled
    relations: list[Relation]
    centers: Floats  # (3 * sensors,): of the three series, side by side
    bounds: Floats  # (2, 2, 3 * sensors): (below, above) by (one row, the window)
    longest_hold: Floats  # (sensors,)

    @classmethod
    def fit(cls, values: Floats, elapsed: Floats, window: int, seed: int | None, verbose: bool) -> Checks:
        """Learn from normal runs that lie end to end, each begun by an infinite `elapsed`."""
        sensors, steps = values.shape[1], _whole_steps(elapsed)
        spread = (found := Scaler.fit(values)).spread
        # For a sensor that never moved, any change beyond rounding is far out.
        scaler = Scaler(found.center, np.where(spread > 0, spread, 1e-3 * abs(found.center) + 1e-9))
        x = _scaled(values, scaler)
        low, high = np.nanmin(x, axis=0), np.nanmax(x, axis=0)
        familiar = np.stack([low - FAMILIAR_MARGIN * (high - low), high + FAMILIAR_MARGIN * (high - low)])

        means, full, _ = Trail.empty(window, sensors).extend(x, steps)
        relations, residuals = find_relations(_context(x, means, full, familiar), seed, verbose)
        del means, full
        changes, held, _ = _changes(x, steps, Memory.empty(window, sensors), window)

        centers, bounds = np.zeros((3, sensors)), np.full((2, 2, 3, sensors), NEVER)
        for kind, sensor in np.ndindex(3, sensors):
            series = np.ascontiguousarray((x, residuals, changes)[kind][:, sensor])
            if np.isnan(series).all():
                continue
            center = centers[kind, sensor] = float(np.nanmean(series))
            means, full, _ = Trail.empty(window, 1).extend(series[:, None], steps)
            factor = caution(series)
            for span, deviations in enumerate(_deviations(series, means[:, 0], full[:, 0], center)):
                bounds[:, span, kind, sensor] = limits(deviations, SIGMAS[span][kind], factor)
        longest_hold = np.where(spread > 0, STUCK_FACTOR * np.maximum(held.max(axis=0), window), NEVER)
        return cls(window, scaler, familiar, relations, centers.ravel(), bounds.reshape(2, 2, -1), longest_hold)

    @cached_property
    def _most_per_row(self) -> tuple[Floats, Floats]:
        """Rows enter the means clipped to this, so a spike raises no window of alarms and a fault's end shows soon."""
        below, above = np.maximum(self.bounds[:, 0] / 2, 2 * self.bounds[:, 1])
        return self.centers - below, self.centers + above

    def advance(self, values: Floats, elapsed: Floats, memory: Memory | None) -> tuple[Floats, Memory]:
        """Return the next rows' scores `(rows, causes, sensors)`, which are 1 at the limit and 0 where unknown."""
        rows, sensors = values.shape
        x, steps, memory = (
            _scaled(values, self.scaler),
            _whole_steps(elapsed),
            memory or Memory.empty(self.window, sensors),
        )
        low, high = self._most_per_row
        means, full, readings = memory.readings.extend(np.clip(x, low[:sensors], high[:sensors]), steps)
        residuals = np.full_like(x, np.nan)
        if self.relations:
            context = _context(x, means, full, self.familiar)
            for relation in self.relations:
                residuals[:, relation.sensor] = x[:, relation.sensor] - relation.expected(context)
        changes, held, latest = _changes(x, steps, memory, self.window)
        series = np.concatenate([x, residuals, changes], axis=1)
        more_means, more_full, derived = memory.derived.extend(np.clip(series, low, high)[:, sensors:], steps)
        means, full = np.concatenate([means, more_means], axis=1), np.concatenate([full, more_full], axis=1)

        scores = np.zeros_like(series)
        for deviations, below, above in zip(_deviations(series, means, full, self.centers), *self.bounds, strict=True):
            np.fmax(scores, np.maximum(deviations / above, deviations / -below), out=scores)
        stuck = np.where(np.isnan(x), 0.0, held / self.longest_hold)
        scores = np.concatenate([scores, stuck], axis=1).reshape(rows, len(CAUSES), sensors)
        return scores, Memory(readings, derived, x[-1], latest, held[-1])

    def run(self, values: Floats, elapsed: Floats) -> tuple[Floats, NDArray[np.int8]]:
        """Return each sensor's score over a whole run, and which of `CAUSES` gave it; both `(rows, sensors)`."""
        scores, causes, memory = np.empty(values.shape), np.empty(values.shape, np.int8), None
        for chunk in chunks(len(values)):
            by_cause, memory = self.advance(values[chunk], elapsed[chunk], memory)
            scores[chunk], causes[chunk] = by_cause.max(axis=1), by_cause.argmax(axis=1)
        return scores, causes

    def to_record(self) -> Record:
        """Return the checks as plain data."""
        parts = {f"relation{place}": relation.to_record() for place, relation in enumerate(self.relations)}
        description = {"window": self.window, "relations": len(parts)}
        arrays = {name: getattr(self, name) for name in _ARRAYS}
        return nest(description, {"scaler": self.scaler.to_record(), **parts}, arrays)

    @classmethod
    def from_record(cls, record: Record) -> Checks:
        """Rebuild the checks from what `to_record` gave."""
        relations = [Relation.from_record(part(record, f"relation{n}")) for n in range(record.description["relations"])]
        scaler = Scaler.from_record(part(record, "scaler"))
        sensors = len(scaler.center)
        arrays = stored_arrays(
            record, familiar=(2, sensors), centers=(3 * sensors,), bounds=(2, 2, 3 * sensors), longest_hold=(sensors,)
        )
        if min(scaler.spread.min(), arrays["bounds"].min(), arrays["longest_hold"].min()) <= 0:
            raise ValueError("its limits are not positive")
        return cls(record.description["window"], scaler, relations=relations, **arrays)


_ARRAYS = ("familiar", "centers", "bounds", "longest_hold")


def _scaled(values: Floats, scaler: Scaler) -> Floats:
    with np.errstate(over="ignore"):
        return np.clip((values - scaler.center) / scaler.spread, -FURTHEST, FURTHEST)


def _whole_steps(elapsed: Floats) -> Floats:
    return np.maximum(np.rint(elapsed), 1.0)


def _context(x: Floats, means: Floats, full: Floats, familiar: Floats) -> Floats:
    """`[readings, window means]` with NaN for those that a relation cannot rely on."""
    both = np.stack([x, np.where(full >= 0.7, means, np.nan)], axis=1)
    return np.where((both >= familiar[0]) & (both <= familiar[1]), both, np.nan).reshape(len(x), -1)


def _deviations(series: Floats, means: Floats, full: Floats, center: Floats | float) -> tuple[Floats, Floats]:
    """Of single rows, and of window means. A mean of fewer rows is noisier, and is shrunk to match."""
    return series - center, (means - center) * np.sqrt(full)


def _changes(x: Floats, steps: Floats, memory: Memory, window: int) -> tuple[Floats, Floats, Floats]:
    """The size of each change between adjacent rows, the count of readings without one, and the latest readings."""
    latest = np.concatenate([memory.latest[None], x])
    missing = np.isnan(x)
    if missing.any():
        source = np.where(np.isnan(latest), 0, np.arange(len(latest))[:, None])
        latest = np.take_along_axis(latest, np.maximum.accumulate(source, axis=0), axis=0)
    sizes = np.where(steps[:, None] == 1, abs(x - np.concatenate([memory.before[None], x[:-1]])), np.nan)
    same = (x == latest[:-1]).astype(np.float64)
    goes_on = (same + missing) * (steps[:, None] <= window)
    return sizes, recurrence(goes_on, same * goes_on, memory.held), latest[-1]
