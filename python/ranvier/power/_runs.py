"""Tables of measurements as arrays: their columns, and the time between their rows. A run is one such table."""

from __future__ import annotations

import re
import warnings
from collections.abc import Hashable, Iterable, Mapping, Sequence
from datetime import datetime, timedelta
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from ranvier._checks import number
from ranvier.power._columns import listed, require_columns
from ranvier.power._times import timestamp
from ranvier.storage import Record

Floats = NDArray[np.float64]
Name = str | int
Runs = pd.DataFrame | Sequence[pd.DataFrame] | Mapping[Any, pd.DataFrame]
Row = Mapping[Any, Any] | pd.Series | ArrayLike

# Rows computed at a time, so that memory does not grow with the table.
CHUNK_ROWS = 4096

_CLOCK_NAME = re.compile(r"(?i)(^|[^a-z])(time|timestamp|datetime|seconds|elapsed|index|unnamed)([^a-z]|$)|^t$")


def named_runs(runs: Runs) -> dict[str, pd.DataFrame]:
    """Return each run under the name that messages call it by."""
    if isinstance(runs, Mapping):
        named = {f"run {str(name)!r}": run for name, run in runs.items()}
    elif isinstance(runs, (list, tuple)):
        named = {f"run {place}": run for place, run in enumerate(runs)}
    else:
        return {"the table": as_table(runs)}
    if not named:
        raise ValueError("there are no runs: give a DataFrame, or a list of them")
    return {where: as_table(run, where) for where, run in named.items()}


def as_table(run: object, where: str = "the table") -> pd.DataFrame:
    """Return a DataFrame as it is, and a Series or an array as one."""
    if isinstance(run, pd.DataFrame):
        return run
    if isinstance(run, (pd.Series, np.ndarray)) and run.ndim in (1, 2):
        return pd.DataFrame(run)
    raise TypeError(f"{where} must be a pandas DataFrame, not {type(run).__name__}")


def column_names(option: str, names: Hashable | Iterable[Hashable]) -> list[Name]:
    """Return one name or several as a list that a saved file can hold."""
    several = list(names) if isinstance(names, Iterable) and not isinstance(names, str) else [names]
    plain: list[Any] = [name.item() if isinstance(name, np.generic) else name for name in several]
    if not plain:
        raise ValueError(f"{option} must name at least one column")
    for name in plain:
        if not isinstance(name, (str, int)):
            raise ValueError(f"{option} must be column names, as text or whole numbers; got {name!r}")
    if len(set(plain)) < len(plain):
        raise ValueError(f"{option} names {pd.Index(plain)[pd.Index(plain).duplicated()][0]!r} twice")
    return plain


def measured_columns(runs: Mapping[str, pd.DataFrame], without: Sequence[Name] = ()) -> list[Name]:
    """Return the columns of the first run that hold measurements: not text, dates, or a count of time or rows."""
    where, table = next(iter(runs.items()))
    names = [name for name, column in table.items() if name not in without and _is_measurement(name, column)]
    if not names:
        raise ValueError(f"{where} has no column of measurements to learn from; it has {listed(table) or 'none'}")
    return column_names("the columns", names)


def _is_measurement(name: Hashable, column: pd.Series) -> bool:
    if column.dtype.kind == "O":
        # A sensor with a stray word in it is still a sensor; `column_values` then points at the word.
        sample = column.dropna().iloc[:1000].astype(object)
        return bool(pd.to_numeric(sample, errors="coerce").notna().sum() > len(sample) / 2)
    is_clock = _CLOCK_NAME.search(str(name)) and column.is_monotonic_increasing
    return column.dtype.kind in "biuf" and bool(column.notna().any()) and not is_clock


def column_values(table: pd.DataFrame, names: Sequence[Name], where: str = "the table") -> Floats:
    """Return the named columns as `(rows, columns)`, with NaN for an empty cell."""
    require_columns(table.columns, names, where)
    values = np.empty((len(table), len(names)))
    for position, name in enumerate(names):
        column = table[name]
        if not isinstance(column, pd.Series):
            raise ValueError(f"{where} has several columns called {name!r}")
        if column.dtype.kind in "biuf":
            numbers = column.to_numpy(np.float64, na_value=np.nan)
            wrong = np.isinf(numbers)
        elif column.dtype.kind == "O":
            numbers = pd.to_numeric(column.astype(object), errors="coerce").to_numpy(np.float64, na_value=np.nan)
            wrong = ~np.isfinite(numbers) & (column.notna() & (column.astype(str).str.strip() != "")).to_numpy()
        else:
            raise ValueError(f"the column {name!r} of {where} must hold numbers, not {column.dtype}")
        if wrong.any():
            row = int(wrong.argmax())
            found = f"{str(column.iloc[row])!r} at {table.index[row]}"
            raise ValueError(f"the column {name!r} of {where} must hold finite numbers, but has {found}")
        values[:, position] = numbers
    return values


def require_values(values: Floats, names: Sequence[Name], where: str) -> None:
    """Raise `ValueError` for the first column of `values` that is empty throughout."""
    empty = np.isnan(values).all(axis=0)
    if len(values) and empty.any():
        raise ValueError(f"the column {names[int(empty.argmax())]!r} has no values in {where}")


def warn_of_empty(values: Floats, names: Sequence[Name], where: str, consequence: str) -> None:
    """Warn of columns that are empty throughout. Single gaps are expected, but this is more likely a wrong export."""
    if len(values) > 1 and (empty := np.flatnonzero(np.isnan(values).all(axis=0))).size:
        warnings.warn(
            f"{where} has no values for {listed(names[i] for i in empty.tolist())}, {consequence}", stacklevel=4
        )


def row_values(row: Row, names: Sequence[Name]) -> Floats:
    """Return one row, by name or in the order of `names`, as `(1, columns)`."""
    cells: Any = row
    if isinstance(row, (Mapping, pd.Series)):
        by_name = dict(row.items()) if isinstance(row, pd.Series) else row
        require_columns(by_name, names, "the row")
        cells = [by_name[name] for name in names]
    elif isinstance(row, pd.DataFrame) or np.shape(cells) != (len(names),):
        raise ValueError(f"a row must be a dict, a Series, or {len(names)} numbers for {listed(names)}")
    try:
        values = np.array([cells], np.float64)
        if values.ndim == 2 and not np.isinf(values).any():
            return values
    except (TypeError, ValueError):
        pass
    return column_values(pd.DataFrame([list(cells)], columns=list(names), dtype=object), names, "the row")


def usual_step(runs: Mapping[str, pd.DataFrame]) -> float | None:
    """Return the median of the seconds between rows, or None if no run is indexed by time."""
    gaps = [seconds for where, run in runs.items() if (seconds := _seconds_between(run.index, where)) is not None]
    return _median(np.concatenate(gaps)) if any(map(len, gaps)) else None


def stored_step(description: Mapping[str, Any]) -> float | None:
    """Return the step that a saved file states."""
    step = description["step_seconds"]
    return None if step is None else number("the step", step, above=0)


def stored_arrays(record: Record, **shapes: tuple[int, ...]) -> dict[str, Floats]:
    """Return the named arrays of a saved file, refusing any that is not finite or has another shape."""
    for name, shape in shapes.items():
        if record.arrays[name].shape != shape or not np.isfinite(record.arrays[name]).all():
            raise ValueError(f"its array {name!r} is not finite numbers of shape {shape}")
    return {name: record.arrays[name] for name in shapes}


def elapsed_steps(table: pd.DataFrame, step: float | None, where: str = "the table") -> Floats:
    """Return the time since the row before, in steps of `step` seconds: infinite for the first row.

    Rows count as one step apart unless both the table and the data that gave `step` are indexed by time.
    """
    elapsed = np.ones(len(table))
    elapsed[:1] = np.inf
    if step is not None and (seconds := _seconds_between(table.index, where)) is not None:
        elapsed[1:] = seconds / step
        if len(seconds) >= 10 and not 0.6 < _median(elapsed[1:]) < 1.7:
            message = f"the rows of {where} are {_median(seconds):g} s apart, but the model's step is {step:g} s"
            warnings.warn(f"{message}: resample the table for its usual accuracy", stacklevel=4)
    return elapsed


def _median(values: Floats) -> float:
    return float(np.quantile(values, 0.5, method="lower"))


def _seconds_between(index: pd.Index, where: str) -> Floats | None:
    times = index.to_timestamp() if isinstance(index, pd.PeriodIndex) else index
    if not isinstance(times, (pd.DatetimeIndex, pd.TimedeltaIndex)):
        return None
    if times.hasnans:
        raise ValueError(f"{where} has no time in row {int(times.isna().argmax())}")
    seconds: Floats = np.diff(times.view(np.int64)) * (np.timedelta64(1, times.unit) / np.timedelta64(1, "s"))
    if (seconds <= 0).any():
        row = int((seconds <= 0).argmax())
        raise ValueError(
            f"the times of {where} must increase, but {times[row + 1]} follows {times[row]}: sort the rows and merge "
            "repeated times, as read_table does, or drop the index to take the rows as they stand"
        )
    return seconds


def stream_time(row: Row, time: Any) -> Any:
    """Return a streamed row's time: the one given, or the label of a row taken from a table indexed by time."""
    if time is None and isinstance(row, pd.Series) and isinstance(row.name, (datetime, timedelta, pd.Period)):
        time = row.name
    if isinstance(time, pd.Period):
        return time.to_timestamp()
    if time is None or isinstance(time, (timedelta, np.timedelta64)):
        return time if time is None else pd.Timedelta(time)
    if not isinstance(time, (str, datetime, np.datetime64)) or (stamp := timestamp(time)) is None:
        raise ValueError(f"time must be a date and time with the year first, or a timedelta; got {time!r}")
    return stamp


def stream_elapsed(previous: Any, time: Any, step: float | None) -> Floats:
    """Return what `elapsed_steps` gives for a row at `time` after one at `previous`; either may be None."""
    if step is None or previous is None or time is None:
        return np.ones(1)
    if time <= previous:
        raise ValueError(f"times must increase, but {time} follows {previous}; reset() starts a new run")
    return np.array([(time - previous).to_timedelta64() / np.timedelta64(1, "s") / step])


def chunks(rows: int) -> list[slice]:
    """Return slices that cover `rows` rows, `CHUNK_ROWS` at a time."""
    return [slice(first, first + CHUNK_ROWS) for first in range(0, rows, CHUNK_ROWS)]
