"""Where the table lies among a sheet's rows: titles above, the header, rows of units, totals and notes below."""

import re
import unicodedata
from bisect import bisect
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, repeat, zip_longest
from statistics import multimode
from typing import Literal

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from ranvier.power.reading.grid import Cells, Grid, counted, flags, quoted, trimmed
from ranvier.power.reading.numbers import MISSING
from ranvier.power.reading.stamps import CLOCK, DATE

HEAD_ROWS = 300  # the header lies within these
FOOT_ROWS = 100
_STRAY_ROWS = 3  # rows above the header that may look like data, such as the date of the export

Row = Sequence[str]
Kind = Literal["empty", "number", "date", "text"]

_REST = r'(?:[^,;|\t"]|, |(?<=:\d\d:\d\d),\d)*'  # of a date's cell: no separator, or a wrong one would seem to fit
_DATE = re.compile(rf"(?:{DATE})(?:(?:[ T_:-]|, ){_REST})?|{CLOCK}(?!\d){_REST}", re.IGNORECASE)
_NUMBER = re.compile(r"[-+−($€£ ]*[.,]?\d[\d.,'’ \xa0\u2009\u202f]*(?:e[-+]?\d+)?[-)%€ ]*", re.IGNORECASE)  # noqa: RUF001
_UNIT = re.compile(
    r"[\[(].*[\])]|[kmg]?(?:w|va|var|v|a)h?(?:/\w+)?|(?:°|deg ?)?[cfk]|%|-+|m/s|hz|[hk]?pa|m?bar|m?s|p\.?u\.?|units?"
    r"|[dmy]{2,4}[-./].*|hh:mm.*|(?:utc|gmt).*|ts|rn|avg|smp",
    re.IGNORECASE,
)
_TOTAL = re.compile(r"(?:grand )?(?:totals?|sum|summe|gesamt|average|mean|m(?:in|ax)(?:imum)?):?", re.IGNORECASE)


def kind_of(cell: str) -> Kind:
    """Say what a cell looks like."""
    cell = cell.strip()
    if cell.replace(".", "", 1).isdecimal():  # most are, and this is quick
        return "number"
    if cell.lower() in MISSING:
        return "empty"
    if len(cell) > 100:
        return "text"
    if _DATE.fullmatch(cell):
        return "date"
    return "number" if _NUMBER.fullmatch(cell) else "text"


@dataclass
class Layout:
    """The column names, the first row of data, and what a row of data looks like."""

    names: list[str]
    header: Row
    start: int
    kinds: list[Kind]
    notes: list[str]

    def is_data(self, row: Row) -> bool:
        return _is_data([kind_of(cell) for cell in row], self.kinds)


def find_layout(head: Sequence[Row]) -> Layout:
    """Find the header among the first rows of a sheet."""
    filled = [number for number, row in enumerate(head) if _filled(row)]
    if not filled:
        raise ValueError("it is empty")
    cell_kinds = {number: [kind_of(cell) for cell in head[number]] for number in filled}
    kinds = _column_kinds(list(cell_kinds.values()))
    data = [number for number in filled if _is_data(cell_kinds[number], kinds)]
    if not {"date", "number"} & set(kinds) or not data:
        width = Counter(_filled(head[number]) for number in filled).most_common(1)[0][0]
        position = next(number for number in filled if _filled(head[number]) >= width)
        start = position + 1
    else:
        header = _header_row(head, cell_kinds, kinds, data)
        if header is None and _counts_up(head[filled[0]]) and data[1:]:
            header = filled[0]
        if header is None:
            names = distinct_names([""] * max(len(head[number]) for number in data))
            return Layout(names, [], data[0], kinds, ["There is no header, so the columns are numbered."])
        position = header
        # A first row with a mistake in it is data all the same, and must not vanish among the units.
        start = next(n for n in filled if n > position and (n in data or "number" in cell_kinds[n]))
        if set(kinds[len(head[position]) :]) - {"empty"}:
            raise ValueError(
                f"the header on line {position + 1} has {counted(len(head[position]), 'name')}, "
                f"but line {start + 1} has {counted(len(head[start]), 'cell')}"
            )
    notes = []
    if titles := sum(number < position for number in filled):
        notes.append(f"Skipped {counted(titles, 'row')} above the header on line {position + 1}.")
    if units := sum(position < number < start for number in filled):
        notes.append(f"Skipped {counted(units, 'row')} of units below the header.")
    names = _names(head[position], head[position - 1] if position else [], len(kinds))
    return Layout(names, head[position], start, kinds, notes)


def cut_out(layout: Layout, columns: Sequence[Cells], lines: NDArray[np.int64], separator: str = "") -> Grid:
    """Make a grid of the rows from `layout.start` on, without empty rows, repeated headers and the footer."""
    names = distinct_names([*layout.names, *[""] * (len(columns) - len(layout.names))])
    grid = Grid(dict(zip(names, map(trimmed, columns), strict=False)), lines, separator, list(layout.notes))
    filled, is_header = np.zeros(len(lines), bool), np.full(len(lines), bool(layout.header))
    for cells, name in zip(grid.columns.values(), chain(layout.header, repeat("")), strict=False):
        filled |= flags(cells.is_valid())
        if name.strip() and is_header.any():
            is_header &= flags(pc.equal(cells, name.strip()))
    if is_header.any():
        grid.notes.append(f"Skipped {counted(int(is_header.sum()), 'repetition')} of the header.")
    grid.keep(filled & ~is_header)
    _drop_footer(grid, layout)
    if not len(grid.lines):
        raise ValueError("it has no rows of data")
    for name, heading in zip_longest(names, layout.header[: len(names)], fillvalue=""):
        if not heading.strip() and name in grid.columns and grid.columns[name].null_count == len(grid.lines):
            del grid.columns[name]
    return grid


def _drop_footer(grid: Grid, layout: Layout) -> None:
    end, first_text = len(grid.lines), ""
    while end > max(0, len(grid.lines) - FOOT_ROWS):
        row = [cells[end - 1].as_py() or "" for cells in grid.columns.values()]
        text = next(cell for cell in row if cell)
        is_total = "number" in layout.kinds and bool(_TOTAL.fullmatch(text))
        if "date" in layout.kinds:
            # A date with a mistake in it is left for the reader of dates to name.
            date = row[layout.kinds.index("date")]
            is_footer = not layout.is_data(row) and (is_total or not date[:1].isdigit() or _filled(row) == 1)
        else:
            is_footer = is_total or not (layout.is_data(row) or "number" in map(kind_of, row))
        if not is_footer:
            break
        end, first_text = end - 1, text
    if end < len(grid.lines):
        skipped = counted(len(grid.lines) - end, "row")
        grid.notes.append(f"Skipped {skipped} below the data, from line {grid.lines[end]}: {quoted(first_text)}.")
        grid.keep(np.arange(len(grid.lines)) < end)


def _column_kinds(head: list[list[Kind]]) -> list[Kind]:
    """Return each column's commonest kind, over the later rows that hold values if any do: a footer holds few."""
    rows = [row for row in head if "date" in row or "number" in row] or head
    rows = rows[len(rows) // 2 :]
    rows = [row for row in rows if "date" in row] or rows
    width = max(multimode(map(len, rows)), key=Counter(map(len, head)).__getitem__)
    counts = [Counter(row[column] for row in rows if column < len(row)) for column in range(width)]
    order: tuple[Kind, ...] = ("date", "number", "text")
    return [max(order, key=count.__getitem__) if set(count) - {"empty"} else "empty" for count in counts]


def _is_data(row: list[Kind], kinds: list[Kind]) -> bool:
    pairs = list(zip(kinds, row, strict=False))
    if "date" in kinds:
        return ("date", "date") in pairs
    return "number" not in kinds or pairs.count(("number", "number")) > pairs.count(("number", "text"))


def _header_row(head: Sequence[Row], cells: dict[int, list[Kind]], kinds: list[Kind], data: list[int]) -> int | None:
    """Return the row above the data that names the most columns. `cells` holds the kinds in each filled row."""
    used = [column for column, kind in enumerate(kinds) if kind != "empty"]
    values = [column for column in used if kinds[column] != "date"]
    whole = [row for row in data if _filled(head[row]) > 1 and ("number" in cells[row] or "number" not in kinds)]
    merits = {}
    for row in cells.keys() - data:
        passed, words = (
            bisect(whole, row),
            sum(cells[row][column] == "text" for column in used if column < len(cells[row])),
        )
        # A title may look like data, but only a row of words may have such rows above it.
        if row < data[-1] and (not passed or (passed <= _STRAY_ROWS and words >= max(2, len(used) - 1))):
            named = 0 if 0 < cells[row].count("date") <= words else _filled(head[row], values)

            merits[row] = (named, not _is_units(head[row]), -passed, words, row)
    return head.index(head[max(merits, key=merits.__getitem__)]) if merits else None  # the first, if it is repeated


def _filled(row: Row, columns: Sequence[int] | None = None) -> int:
    cells = row if columns is None else [row[column] for column in columns if column < len(row)]
    return sum(map(bool, map(str.strip, cells)))


def _counts_up(row: Row) -> bool:
    """Say whether a row is 0, 1, 2 or 1, 2, 3 and so on, as the names of buses or samples are."""
    cells = [cell.strip() for cell in row if cell.strip()]
    return len(cells) > 2 and any(cells == list(map(str, range(first, first + len(cells)))) for first in (0, 1))


def _is_units(row: Row) -> bool:
    return 2 * sum(bool(_UNIT.fullmatch(cell.strip())) for cell in row) > _filled(row)


def _names(header: Row, above: Row, width: int) -> list[str]:
    """Return the column names. Where they repeat, the row of groups above tells them apart."""
    names = [" ".join(unicodedata.normalize("NFC", cell).split()) for cell in header]
    names += [""] * (width - len(names))
    repeats, group = Counter(names), ""
    if _filled(above) > 1 and "date" not in map(kind_of, above):
        for column, name in enumerate(names):
            heading = above[column].strip() if column < len(above) else ""
            group = heading or group
            if not name or repeats[name] > 1:
                names[column] = f"{group} {name}".strip() if name else heading
    return distinct_names(names)


def distinct_names(names: list[str]) -> list[str]:
    """Number the columns that have no name, or the name of an earlier one."""
    taken: dict[str, None] = {}
    for column, name in enumerate(names, start=1):
        name = name or f"column {column}"
        while name in taken:
            name = f"{name} ({column})"
        taken[name] = None
    return list(taken)
