"""A table laid out on a regular grid of times, so that a missing row is a gap and never a join."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ranvier.fitting.windows import Rows
from ranvier.power._columns import require_columns
from ranvier.power.forecasting.clock import HOUR, Clock, Ticks, grid_phase, spelled, ticks, usual_gap
from ranvier.power.forecasting.columns import Column, column

# A grid this much longer than its table comes from a wrong stamp, and would only fill the memory.
MAX_STEPS_PER_ROW = 20
ALWAYS_ALLOWED_STEPS = 100_000


@dataclass(frozen=True)
class Schema:
    """What a forecaster reads of a table. Its columns are in the order target, past, known."""

    target: Column
    past: Sequence[Column]
    known: Sequence[Column]
    series: Hashable | None
    step: int

    @property
    def columns(self) -> list[Column]:
        """Every column that is read."""
        return [self.target, *self.past, *self.known]

    @property
    def first_known(self) -> int:
        """The place of the first known column."""
        return 1 + len(self.past)

    def check(self, table: pd.DataFrame, where: str) -> None:
        """Raise `ValueError` unless `table` has times and every column."""
        series = [] if self.series is None else [self.series]
        check_table(table, [*(each.name for each in self.columns), *series], where)


@dataclass(frozen=True)
class Grid:
    """Series one after another, each from its first target value to `room` empty steps after its last."""

    values: NDArray[np.float64]  # (rows, columns)
    ticks: Ticks  # (rows,)
    starts: Rows  # (series,) the first row of each
    ends: Rows  # (series,) the row after its last target value
    room: int
    names: list[Hashable]
    clock: Clock
    counts: Counter[str]  # of missing, repeated and off-grid rows, and of missing values

    def spans(self) -> Iterator[tuple[Hashable, slice]]:
        """Yield the name and the rows of each series, with its room."""
        for name, start, end in zip(self.names, self.starts, self.ends, strict=True):
            yield name, slice(start, end + self.room)

    def series_at(self, rows: Rows) -> Rows:
        """Return the number of the series to which each row belongs."""
        return np.searchsorted(self.starts, rows, side="right") - 1


def check_table(table: pd.DataFrame, names: Sequence[Hashable], where: str) -> None:
    """Raise `ValueError` unless `table` is a DataFrame with rows, on times, with these columns."""
    if not isinstance(table, pd.DataFrame):
        raise ValueError(f"{where} must be a pandas DataFrame, not {type(table).__name__}")
    if not isinstance(table.index, pd.DatetimeIndex):
        raise ValueError(
            f"{where} must be indexed by time, but its index holds {table.index.dtype}: "
            "read it with read_table, or use set_index with pandas.to_datetime"
        )
    if not all(name in table.columns for name in names):
        require_columns(table.columns, names, where)
    if not len(table):
        raise ValueError(f"{where} has no rows")
    if table.index.hasnans:
        raise ValueError(f"row {table.index.isna().argmax()} of {where} has no time")


def find_step(table: pd.DataFrame, target: Column, series: Hashable | None) -> int:
    """Return the usual time from one target value of a series to the next."""
    times, present = ticks(pd.DatetimeIndex(table.index)), ~np.isnan(target.read(table))
    if not present.any():
        raise ValueError(f"the column {target.name!r} is empty")
    return usual_gap(np.concatenate([np.diff(times[rows[present[rows]]]) for _, rows in _split(table, series, times)]))


def lay_out(table: pd.DataFrame, schema: Schema, room: int, keep: int | None = None) -> Grid:
    """Return `table` on its grid; with `keep`, only that many steps up to each series' last target value."""
    index, step = pd.DatetimeIndex(table.index), schema.step
    clock = Clock.of(index, step)
    times, present = clock.ticks(index), ~np.isnan(schema.target.read(table))
    names, chosen, grids = [], [], []
    for name, rows in _split(table, schema.series, times):
        seen = times[rows[present[rows]]]
        if not len(seen):
            continue
        if keep is not None:
            seen = seen[seen > seen[-1] - keep * step]
        phase = grid_phase(seen, step)
        first, last = (phase + _slots(seen[[0, -1]], phase, step) * step).tolist()
        if (last - first) // step > max(ALWAYS_ALLOWED_STEPS, MAX_STEPS_PER_ROW * len(seen)):
            gap = int(np.diff(seen).argmax())
            between = f"{clock.stamp(seen[gap])} and {clock.stamp(seen[gap + 1])}"
            raise ValueError(f"the table is nearly all gaps, the longest between {between}: is one of these wrong?")
        grid = np.arange(first, last + (room + 1) * step, step)
        names.append(name)
        grids.append(grid)
        chosen.append(_within(rows, times, grid, step))
    if not names:
        raise ValueError(f"the column {schema.target.name!r} is empty")

    edges = np.cumsum([0, *map(len, grids)])
    values, counts = np.full((edges[-1], len(schema.columns)), np.nan), Counter[str]()
    all_rows = np.concatenate(chosen)
    read = np.column_stack([each.read(table, all_rows) for each in schema.columns])
    _check_step(times[all_rows[present[all_rows]]], step)
    own_columns = np.array([each.across is None for each in schema.columns])
    parts = np.split(read, np.cumsum([len(rows) for rows in chosen[:-1]], dtype=int))
    for name, rows, part, grid, (start, stop) in zip(names, chosen, parts, grids, pairwise(edges), strict=True):
        own, merged = _merge_repeats(times[rows], part, schema.columns, clock, name)
        filled = _place(own, merged, grid, step, values[start:stop])[: len(grid) - room]
        counts["repeated_rows"] += len(rows) - len(own)
        counts["off_grid_rows"] += int(np.count_nonzero((own - grid[0]) % step))
        counts["missing_rows"] += int(np.count_nonzero(~filled))
        counts["missing_values"] += int(np.count_nonzero(np.isnan(values[start : stop - room][filled]) & own_columns))
    return Grid(values, np.concatenate(grids), edges[:-1], edges[1:] - room, room, names, clock, counts)


def add_future(grid: Grid, future: pd.DataFrame, schema: Schema) -> None:
    """Write the known columns of `future` after each series' end. Without a series column it serves them all."""
    check_table(future, [each.name for each in schema.known], "future")
    index = pd.DatetimeIndex(future.index)
    if (index.tz is None) != (grid.clock.zone is None):
        raise ValueError("only one of history and future has a time zone: give both theirs with tz_localize")
    times = grid.clock.ticks(index)
    shared = schema.series is None or schema.series not in future.columns
    by_series = dict(_split(future, None if shared else schema.series, times))
    read = np.column_stack([each.read(future) for each in schema.known])
    for name, end in zip(grid.names, grid.ends, strict=True):
        ahead = slice(end, end + grid.room)
        rows = _within(by_series.get(None if shared else name, np.arange(0)), times, grid.ticks[ahead], schema.step)
        known = grid.values[ahead, schema.first_known :]
        known[:] = np.nan
        own, merged = _merge_repeats(times[rows], read[rows], schema.known, grid.clock, name)
        _place(own, merged, grid.ticks[ahead], schema.step, known)


def require_future(grid: Grid, schema: Schema) -> None:
    """Raise `ValueError` for the first hole in the known columns after a series' end."""
    for name, end in zip(grid.names, grid.ends, strict=True):
        holes = np.argwhere(np.isnan(grid.values[end : end + grid.room, schema.first_known :]))
        for row, place in holes.tolist():
            stamp = grid.clock.stamp(grid.ticks[end + row])
            if grid.clock.zone is None and len(holes) * schema.step <= HOUR * len(schema.known) and _may_skip(stamp):
                continue
            first, last = grid.clock.stamps(grid.ticks[[end, end + grid.room - 1]])
            raise ValueError(
                f"{schema.known[place].name!r} has no value at {stamp}{of_series(name)}: "
                f"the future must give it from {first} to {last}"
            )


def of_series(name: Hashable) -> str:
    """Return the words that name a series in a message, if there are several."""
    return "" if name is None else f" in series {name!r}"


def _split(table: pd.DataFrame, series: Hashable | None, times: Ticks) -> Iterator[tuple[Hashable, Rows]]:
    """Yield each series' name and its rows in order of time."""
    if series is None:
        yield None, np.argsort(times, kind="stable")
        return
    codes, names = pd.factorize(column(table, series), sort=True)
    if codes.min() < 0:
        raise ValueError(f"the column {series!r} names no series at {table.index[int(codes.argmin())]}")
    yield from zip(names.tolist(), np.split(np.lexsort((times, codes)), np.bincount(codes).cumsum()[:-1]), strict=True)


def _slots(times: Ticks, first: int, step: int) -> Rows:
    return (times - first + step // 2) // step


def _within(rows: Rows, times: Ticks, grid: Ticks, step: int) -> Rows:
    low, high = np.searchsorted(times[rows], [grid[0] - step // 2, grid[-1] + step - step // 2])
    return rows[low:high]


def _check_step(times: Ticks, step: int) -> None:
    gaps = np.diff(times)
    gaps = gaps[gaps > 0]
    if len(gaps) > 3 and np.count_nonzero(abs(gaps - step) < 0.25 * step) < 0.05 * len(gaps):
        found = spelled(usual_gap(gaps))
        raise ValueError(f"the table has a step of {found}, not the forecaster's {spelled(step)}: resample it")


def _merge_repeats(
    times: Ticks, values: NDArray[np.float64], columns: Sequence[Column], clock: Clock, name: Hashable
) -> tuple[Ticks, NDArray[np.float64]]:
    """Return sorted rows with one for each time. An hour that a clock without a zone showed twice gives its mean."""
    if (times[1:] != times[:-1]).all():
        return times, values
    distinct, firsts, repeats = np.unique(times, return_index=True, return_counts=True)
    low, high = np.fmin.reduceat(values, firsts), np.fmax.reduceat(values, firsts)
    conflicts = np.flatnonzero((low < high).any(axis=1))
    for row in conflicts:
        stamp = clock.stamp(distinct[row])
        nearby = distinct[conflicts[abs(distinct[conflicts] - distinct[row]) < 48 * HOUR]]
        if clock.zone is None and repeats[row] == 2 and np.ptp(nearby) < HOUR and _may_repeat(stamp):
            continue
        place = int((low[row] < high[row]).argmax())
        hint = "; if the table holds several series, name their column with series=" if name is None else ""
        raise ValueError(
            f"{stamp} occurs {repeats[row]} times{of_series(name)} with different values of "
            f"{columns[place].name!r}{hint if len(conflicts) > len(distinct) / 2 else ''}"
        )
    numeric = np.array([each.categories is None for each in columns])
    return distinct, np.where(numeric, low + (high - low) / 2, low)


def _may_repeat(stamp: pd.Timestamp) -> bool:
    """Clocks go back in the night to a Sunday, in the autumn of either hemisphere."""
    night = stamp + pd.Timedelta(hours=1)
    return night.day_of_week == 6 and night.hour <= 4 and stamp.month in (2, 3, 4, 9, 10, 11)


def _may_skip(stamp: pd.Timestamp) -> bool:
    """The hour that clocks skip in North America, or in Europe from Lisbon to Helsinki."""
    american, european = 8 <= stamp.day <= 14 and stamp.hour == 2, stamp.day >= 25 and 1 <= stamp.hour <= 3
    return stamp.month == 3 and stamp.day_of_week == 6 and (american or european)


def _place(
    times: Ticks, values: NDArray[np.float64], grid: Ticks, step: int, out: NDArray[np.float64]
) -> NDArray[np.bool_]:
    """Write to each step the values stamped nearest to it, and return which steps had a row."""
    slots = _slots(times, grid[0], step)
    if (slots[1:] != slots[:-1]).all():
        out[slots] = values
    else:
        order = np.lexsort((abs(times - grid[slots]), slots))
        for place, each in enumerate(values.T):
            present = order[~np.isnan(each[order])]
            taken, nearest = np.unique(slots[present], return_index=True)
            out[taken, place] = each[present[nearest]]
    filled = np.zeros(len(grid), bool)
    filled[slots] = True
    return filled
