"""Text with a separator between cells."""

import csv
import io
import re
from collections import Counter
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv

from ranvier.power.reading.content import check_shape
from ranvier.power.reading.grid import Grid, counted
from ranvier.power.reading.layout import HEAD_ROWS, Layout, cut_out, find_layout, kind_of

_SEPARATORS = "\t;|,"  # a tie goes to the earlier: commas also occur inside numbers and names
_HEAD_CHARACTERS = 2**21
_CELLS_PER_CHARACTER = 20  # short and empty lines are padded, which must not multiply a file's size


def read_delimited(text: str) -> Grid:
    """Split text into a grid, finding its separator and its header."""
    if re.match(r"\s*<(?:[!?]|html|table|head|body|meta|div|style)", text, re.IGNORECASE):
        raise ValueError("it is a web page or XML, not a table; open it in a spreadsheet and save it as CSV or .xlsx")
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    if text.count("\0", 0, 1000) > len(text[:1000]) / 4:
        raise ValueError('it is not text, or is UTF-16 without a byte-order mark and needs encoding="utf-16-le"')
    try:
        text, separator = _find_separator(text)
        head, ends = _head(text, separator)
        check_shape(1, max(map(len, head), default=0))
        layout = find_layout(head)
        skipped = ends[layout.start - 1] if layout.start else 0
        return _read_body(text.split("\n", skipped)[skipped:], separator, layout, skipped)
    except (csv.Error, pa.ArrowInvalid) as error:
        raise ValueError(f"it cannot be split into cells, perhaps for a quote that is never closed ({error})") from None


def _head(text: str, separator: str) -> tuple[list[list[str]], list[int]]:
    """Return the first rows, and the line on which each ends."""
    end = text.find("\n", _HEAD_CHARACTERS)
    reader = csv.reader(io.StringIO(text if end < 0 else text[:end]), delimiter=separator, skipinitialspace=True)
    rows = [(row, reader.line_num) for row in islice(reader, HEAD_ROWS)]
    return [row for row, _ in rows], [line for _, line in rows]


def _find_separator(text: str) -> tuple[str, str]:
    """Return the text, respaced if need be, and the separator that leaves the most numbers and dates whole."""
    start = text[:_HEAD_CHARACTERS]

    def merit(separator: str) -> tuple[bool, int, int]:
        try:
            rows = [row for row in _head(start, separator)[0] if len(row) > 1]
        except csv.Error:
            return False, 0, 0
        values = sum(len(cell) + 1 for row in rows for cell in row[:50] if kind_of(cell) in ("number", "date"))
        return bool(rows), values, max(Counter(map(len, rows)).values(), default=0)

    merits = {separator: merit(separator) for separator in _SEPARATORS if separator in start}
    separator = max(merits, key=merits.__getitem__, default=",")
    values = merits[separator][1] if merits else 0
    if not values and merit(" ")[1]:
        return re.sub(" +", "\t", re.sub(r"(?m)^ +", "", text)), "\t"
    if re.search(f'{re.escape(separator)} +"[^"\n]', start):
        text = re.sub(f'{re.escape(separator)} +"(?=[^"\n])', f'{separator}"', text)
    return text, separator


def _read_body(body: list[str], separator: str, layout: Layout, skipped: int) -> Grid:
    content = "".join(body).encode()
    if not content.strip():
        raise ValueError("it has no rows of data")
    width, rows = max(len(layout.kinds), 1), content.count(b"\n") + 1
    full_width = max(width, len(layout.names))
    check_shape(rows, full_width)
    if rows * full_width > _CELLS_PER_CHARACTER * len(content) + 2**20:
        raise ValueError(f"it has {full_width:,} columns, but nearly all of its {rows:,} lines are empty or short")
    ragged: dict[int, str] = {}

    def set_aside(row: Any) -> str:
        ragged[row.number - 1] = row.text
        return "skip"

    keys = [str(column) for column in range(width)]
    table = pyarrow.csv.read_csv(
        pa.BufferReader(content + b"\n"),
        pyarrow.csv.ReadOptions(column_names=keys, use_threads=False, block_size=2**24),
        pyarrow.csv.ParseOptions(
            delimiter=separator, newlines_in_values=True, ignore_empty_lines=False, invalid_row_handler=set_aside
        ),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(keys, pa.string()), check_utf8=False),
    )
    columns = [column.combine_chunks() for column in table.columns]
    columns += [pa.nulls(len(table), pa.string())] * (full_width - width)
    count = len(table) + len(ragged)
    if count < rows:
        _check_quotes(content, separator, skipped)
    if ragged:
        extra = [_fit_row(text, separator, layout, full_width, skipped + row + 1) for row, text in ragged.items()]
        regular = np.delete(np.arange(count), list(ragged))
        order = np.argsort(np.concatenate([regular, list(ragged)]))
        columns = [
            pa.concat_arrays([cells, pa.array(more, pa.string())]).take(order)
            for cells, more in zip(columns, zip(*extra, strict=True), strict=True)
        ]
    return cut_out(layout, columns, np.arange(count) + skipped + 1, separator)


def _check_quotes(content: bytes, separator: str, skipped: int) -> None:
    """Cells may hold line breaks, but a stray quote must not swallow the rows after it."""
    reader = csv.reader(io.StringIO(content.decode()), delimiter=separator, strict=True)
    line = 0
    try:
        for _ in reader:
            line = reader.line_num
    except csv.Error:
        raise ValueError(f"line {skipped + line + 1} has a quote that is not closed at the end of its cell") from None


def _fit_row(text: str, separator: str, layout: Layout, width: int, line: int) -> list[str]:
    """Pad or cut a row of another length than the rest. Only a note, not data, may lose cells."""
    row = next(csv.reader([text], delimiter=separator), [])
    if any(cell.strip() for cell in row[width:]) and layout.is_data(row):
        raise ValueError(f"line {line} has {len(row)} cells, but the table has {counted(width, 'column')}")
    return row[:width] + [""] * (width - len(row))
