"""Rows that share a time: merged if they agree, and an error that names the likely cause if not."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ranvier.power.reading.grid import counted

_ZONE_BY_MONTH = {4: "Australia/Sydney", 10: "Europe/Berlin", 11: "America/New_York"}  # in which the clocks go back


def merge_repeats(
    table: pd.DataFrame, series: NDArray[Any], lines: NDArray[np.int64], notes: list[str]
) -> pd.DataFrame:
    """Return `table` with one row for each time and series."""
    times = pd.DatetimeIndex(table.index)
    if times.is_unique:
        return table
    keys = pd.DataFrame({"time": times, "series": series})
    repeated = keys.duplicated(keep=False).to_numpy()
    if repeated.any():
        rows, extra = table[repeated].reset_index(drop=True), keys.duplicated().to_numpy()
        groups = keys[repeated].groupby(["time", "series"], sort=False).ngroup().to_numpy()
        conflicts = (rows.groupby(groups).nunique() > 1).any(axis=1).to_numpy()
        # Even equal rows are two hours' values if the clocks went back between them.
        at_clock_change = times.tz is None and _could_be_clock_change(times[repeated])
        if conflicts.any() or at_clock_change:
            pair = np.flatnonzero(repeated)[groups == conflicts.argmax()]
            other = pair[max(1, int((~table.iloc[pair].duplicated().to_numpy()[1:]).argmax()) + 1)]
            message = f"the time {times[pair[0]]} is on lines {lines[pair[0]]} and {lines[other]}"
            message += " with different values" if conflicts.any() else ""
            raise ValueError(message + _advice(table, keys, at_clock_change))
        # One row may fill the other's empty cells.
        merged = rows.groupby(groups).first()
        table = table.copy()
        for position in np.flatnonzero(rows.isna().any()).tolist():
            table.iloc[np.flatnonzero(repeated), position] = merged.iloc[groups, position].to_numpy()
        notes.append(f"Merged {counted(int(extra.sum()), 'repeated row')}.")
        table = table[~extra]
    return table


def _could_be_clock_change(times: pd.DatetimeIndex) -> bool:
    month, day = times.month, times.day
    in_season = ((month == 10) & (day >= 25)) | (month.isin([4, 11]) & (day <= 7))
    return bool((in_season & (times.day_of_week == 6) & (times.hour <= 4)).all())


def _advice(table: pd.DataFrame, keys: pd.DataFrame, at_clock_change: bool) -> str:
    if at_clock_change:
        example = _ZONE_BY_MONTH[keys["time"][keys.duplicated()].iloc[0].month]
        return f'; the clocks went back that night, so give their zone, such as timezone="{example}"'
    candidates = [*table.select_dtypes(exclude="number"), *table.select_dtypes("integer")]
    repeats = keys.duplicated().sum()
    for name in candidates[:20]:
        labels = table[name].to_numpy()
        if table[name].nunique() <= len(table) / 2 and keys.assign(label=labels).duplicated().sum() <= repeats / 3:
            return f"; if {name!r} tells several series apart, give series={name!r}"
    if keys["time"].dt.tz is None and repeats < len(table) / 10:
        return "; if the clocks went back then, give their zone with timezone="
    return "; to keep both, give keep_repeats=True"
