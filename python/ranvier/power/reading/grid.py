"""A table's cells on their way from a file to a DataFrame."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

Cells = Any  # a pyarrow array: one column


@dataclass
class Grid:
    """Named columns. Text is trimmed and null where empty; only Parquet brings columns of other types."""

    columns: dict[str, Cells]
    lines: NDArray[np.int64]  # each row's line in the file, from 1
    separator: str = ""  # empty for workbooks and Parquet
    notes: list[str] = field(default_factory=list)

    def keep(self, rows: NDArray[np.bool_]) -> None:
        """Drop every row but `rows`."""
        if not rows.all():
            mask = pa.array(rows)
            self.columns = {name: cells.filter(mask) for name, cells in self.columns.items()}
            self.lines = self.lines[rows]

    def place(self, name: str, row: int) -> str:
        """Describe one cell for a message."""
        value = self.columns[name][row].as_py()
        return f"line {self.lines[row]} has {'nothing' if value is None else quoted(value)} in column {quoted(name)}"


def is_text(cells: Cells) -> bool:
    return bool(pa.types.is_string(cells.type))


def trimmed(cells: Cells) -> Cells:
    """Return text without the space and padding around it, and null where nothing is left."""
    text = pc.utf8_trim(cells, " \t\r\n\0\x1a\xa0\u202f\u3000\ufeff")
    return pc.if_else(pc.equal(text, ""), pa.scalar(None, pa.string()), text)


def flags(cells: Cells) -> NDArray[np.bool_]:
    """Return a boolean column as a NumPy array, false where it is null."""
    return np.array(pc.fill_null(cells, False).to_numpy(zero_copy_only=False), dtype=bool)


def matching(cells: Cells, pattern: str) -> NDArray[np.bool_]:
    """Return which cells match `pattern` as a whole, in any letter case."""
    return flags(pc.match_substring_regex(cells, f"(?i)^(?:{pattern})$"))


def sample(cells: Cells, size: int = 200) -> Cells:
    """Return up to `size` filled cells, spread over the column."""
    filled = cells.drop_null()
    return filled.take(np.linspace(0, len(filled) - 1, size).astype(np.int64)) if len(filled) > size else filled


def quoted(value: object) -> str:
    """Return a cell for a message: short, and with control characters spelled out."""
    text = str(value)
    return repr(text if len(text) <= 60 else text[:57] + "...")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
