"""Excel workbooks and Parquet files."""

import datetime as dt
import io
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pyarrow as pa

from ranvier.power._columns import listed, suggestion
from ranvier.power.reading.content import MAX_BYTES, ZIP, check_shape, zip_members
from ranvier.power.reading.grid import Cells, Grid, trimmed
from ranvier.power.reading.layout import HEAD_ROWS, cut_out, find_layout

PARQUET = b"PAR1"
WORKBOOKS = (ZIP, b"\xd0\xcf\x11\xe0")
MAX_SHEET_CELLS = 50_000_000  # from A1 to the last cell with a value; each takes some 100 bytes while it is read

_FILLED_CELL = re.compile(rb"""<(?:\w+:)?c\s[^<>]*?\br=["']([A-Za-z]+)(\d+)["'][^<>/]*>""")


def read_workbook(content: bytes, sheet: str | None) -> Grid:
    """Read the sheet of an .xlsx or .xls workbook that `sheet` names, or else the one with the most cells."""
    from python_calamine import CalamineWorkbook

    if content.startswith(ZIP):
        _check_sheets(zip_members(content))
    with _damage("workbook"):
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
    if sheet is not None and sheet not in book.sheet_names:
        raise ValueError(f"it has no sheet {sheet!r}; {suggestion(sheet, book.sheet_names)}")
    with _damage("workbook"), warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*load_merged_cells")  # an option that older releases do not have
        sheets = map(book.get_sheet_by_name, book.sheet_names if sheet is None else [sheet])
        chosen = max(sheets, key=lambda candidate: candidate.height * candidate.width)
        rows = [[_as_text(value) for value in row] for row in chosen.to_python(skip_empty_area=False)]
    check_shape(len(rows), len(rows[0]) if rows else 0)
    layout = find_layout(rows[:HEAD_ROWS])
    columns = [pa.array(cells[layout.start :], pa.string()) for cells in zip(*rows, strict=True)]
    grid = cut_out(layout, columns, np.arange(layout.start, len(rows)) + 1)
    if sheet is None and len(book.sheet_names) > 1:
        grid.notes.insert(0, f"Read {chosen.name!r}, the largest of the sheets {listed(book.sheet_names)} (sheet=).")
    return grid


def read_parquet(content: bytes) -> Grid:
    """Read a Parquet file. Numbers, booleans and times keep their types."""
    import pyarrow.parquet

    with _damage("Parquet file"):
        file = pyarrow.parquet.ParquetFile(pa.BufferReader(content))
        size = sum(file.metadata.row_group(group).total_byte_size for group in range(file.num_row_groups))
    check_shape(file.metadata.num_rows, file.metadata.num_columns)
    if size > 2 * MAX_BYTES:
        raise ValueError(f"it unpacks to {size:,} bytes, more than the limit of {2 * MAX_BYTES:,}")
    with _damage("Parquet file"):
        table = file.read()
        columns = {name: _plain(cells) for name, cells in zip(table.column_names, table.columns, strict=True)}
    if not len(table):
        raise ValueError("it has no rows of data")
    # pandas stores an index without a name as a column, which is of use only if it holds the time.
    index = columns.get("__index_level_0__")
    if index is not None and pa.types.is_integer(index.type):
        del columns["__index_level_0__"]
    return Grid(columns, np.arange(len(table)) + 1)


def _plain(column: Any) -> Cells:
    cells, kind = column.combine_chunks(), column.type
    if pa.types.is_decimal(kind):
        return cells.cast(pa.float64())
    kept = (pa.types.is_integer, pa.types.is_floating, pa.types.is_boolean, pa.types.is_timestamp, pa.types.is_nested)
    return cells if any(is_kind(kind) for is_kind in kept) else trimmed(cells.cast(pa.string()))


def _check_sheets(members: dict[str, bytes]) -> None:
    """Refuse a sheet with one far-off cell: the reader would set aside memory for all the cells before it."""
    if "xl/workbook.xml" not in members:
        raise ValueError("it is not an .xlsx or .xls workbook; save it as one, or as CSV")
    for xml in members.values():
        last_row, letters = 0, {b"A"}
        for cell in _FILLED_CELL.finditer(xml):
            letters.add(cell[1])
            last_row = max(last_row, int(cell[2]))
        last_letters = max((name.upper() for name in letters), key=lambda name: (len(name), name))
        last_column = sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(last_letters[::-1][:8]))
        if last_row * last_column > MAX_SHEET_CELLS:
            raise ValueError(
                f"a sheet reaches row {last_row:,} and column {last_column:,}, "
                f"more than the limit of {MAX_SHEET_CELLS:,} cells"
            )


def _as_text(value: object) -> str:
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    if isinstance(value, dt.timedelta):  # how a sheet holds 24:00
        minutes, seconds = divmod(round(value.total_seconds()), 60)
        return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    return str(value)


@contextmanager
def _damage(what: str) -> Iterator[None]:
    try:
        yield
    except (KeyboardInterrupt, SystemExit, MemoryError):
        raise
    except BaseException as error:  # a panic in the workbook reader is no Exception
        raise ValueError(f"it is a damaged or protected {what}: {error}") from error
