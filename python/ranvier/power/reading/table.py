"""`read_table`: the steps from a file to a DataFrame."""

import datetime as dt
from collections.abc import Sequence
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa

from ranvier.power._columns import listed, require_columns
from ranvier.power.reading.binary import PARQUET, WORKBOOKS, read_parquet, read_workbook
from ranvier.power.reading.clock import interval_starts
from ranvier.power.reading.content import check_shape, decode, naming, read_bytes, unpack
from ranvier.power.reading.day_rows import stack_hours
from ranvier.power.reading.delimited import read_delimited
from ranvier.power.reading.grid import Grid, flags
from ranvier.power.reading.numbers import typed_columns
from ranvier.power.reading.repeats import merge_repeats
from ranvier.power.reading.stamps import refuse
from ranvier.power.reading.time_columns import take_time
from ranvier.power.reading.zones import named_zone
from ranvier.storage import StrPath


def read_table(
    path: StrPath,
    *,
    time: str | Sequence[str] | Literal[False] | None = None,
    timezone: str | dt.tzinfo | None = None,
    dayfirst: bool | None = None,
    series: str | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
    sheet: str | None = None,
    keep_repeats: bool = False,
    keep_garbled: bool = False,
) -> pd.DataFrame:
    """Read a time series from CSV, Excel or Parquet, also zipped, as utilities and spreadsheets write it.

    Returns a DataFrame on a sorted `DatetimeIndex` that holds the start of each row's interval. Gaps stay gaps.
    A table without dates, such as a battery's test run, keeps its rows in their order, numbered from 0.
    `table.attrs["notes"]` lists what was skipped, merged or inferred. Where a file can be read in two ways,
    a `ValueError` names the option that decides.

    Args:
        path: The file. Its kind is told from its content.
        time: The column with the time, or several, such as `["Date", "Hour"]`. By default they are found.
            A column of plain numbers, such as seconds into a run, becomes the index as it is. `False` looks for none.
        timezone: The zone of the file's clock, such as "Europe/Berlin" or "UTC-05:00". Times that carry an offset of
            their own are converted to it.
        dayfirst: Whether 01/02/2024 is the first of February. Needed only if no date in the file shows it.
        series: In a file with a row for each time and series, the column that names the series. It stays a
            column, of text, and each time appears once for each series.
        encoding: The encoding of text that is not UTF-8, UTF-16 or Windows-1252.
        decimal: The decimal mark, "." or ",". Needed only if no number in the file shows it.
        sheet: The sheet of a workbook. By default the largest.
        keep_repeats: Keep all rows that share a time. By default equal ones merge, and others are an error.
        keep_garbled: Leave a cell such as "12..3" among the numbers, as text. By default it is an error.

    Example:
        table = read_table("load.csv", timezone="Europe/Berlin")
    """
    zone = None if timezone is None else named_zone(timezone)
    with naming(path):
        grid = _read_grid(path, encoding, sheet)
        if series is not None:
            require_columns(grid.columns, [series], "it")
            refuse(grid, series, flags(grid.columns[series].is_null()), "so the row belongs to no series")
        stamps = None
        if time is not False:
            stack_hours(grid)
            stamps = take_time(grid, time, dayfirst)
        if series is not None and series not in grid.columns:
            raise ValueError(f"column {series!r} holds the time, so it cannot name the series")
        table = typed_columns(grid, decimal, [] if series is None else [series], keep_garbled)
        if stamps is not None:
            members = np.zeros(len(table), np.int64) if series is None else pd.factorize(table[series])[0]
            table.index = interval_starts(stamps, zone, table, members, grid.notes).rename("time")
            real = np.asarray(table.index.notna())
            table = table if real.all() else table[real]
            if not keep_repeats:
                table = merge_repeats(table, members[real], grid.lines[real], grid.notes)
            table = table if table.index.is_monotonic_increasing else table.sort_index(kind="stable")
        elif time:
            table = table.set_index(time if isinstance(time, str) else time[0])
        elif time is None:
            grid.notes.append("Found no dates, so the rows keep their order and are numbered (time=).")
    table.attrs["notes"] = grid.notes
    return table


def read_text_table(path: StrPath, encoding: str | None = None) -> pd.DataFrame:
    """Read a table such as a list of files and labels, in which every cell stays text and every row in its place."""
    with naming(path):
        grid = _read_grid(path, encoding, None)
        return typed_columns(grid, None, grid.columns)


def _read_grid(path: StrPath, encoding: str | None, sheet: str | None) -> Grid:
    """Read a file. The tables of a zip archive, such as one for each day, are joined."""
    tables = unpack(read_bytes(path))
    if len(tables) == 1:
        return _split(tables.popitem()[1], encoding, sheet)
    grids: list[Grid] = []
    for name, content in tables.items():
        with naming(name):
            grids.append(_split(content, encoding, sheet))
            if grids[-1].columns.keys() != grids[0].columns.keys():
                raise ValueError(f"its columns are not those of {next(iter(tables))}; unpack the one to read")
        check_shape(sum(len(grid.lines) for grid in grids), len(grids[0].columns))
    columns = {name: pa.concat_arrays([grid.columns[name] for grid in grids]) for name in grids[0].columns}
    notes = [f"Joined the files {listed(tables)}.", *dict.fromkeys(note for grid in grids for note in grid.notes)]
    return Grid(columns, np.concatenate([grid.lines for grid in grids]), grids[0].separator, notes)


def _split(content: bytes, encoding: str | None, sheet: str | None) -> Grid:
    if content.startswith(PARQUET):
        return read_parquet(content)
    if content.startswith(WORKBOOKS):
        return read_workbook(content, sheet)
    return read_delimited(decode(content, encoding))
