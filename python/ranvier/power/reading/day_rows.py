"""Tables with a row for each day and a column for each hour."""

import re

import numpy as np
import pyarrow as pa

from ranvier.power.reading.grid import Grid, flags, matching, sample

_HOUR_NAME = re.compile(r"(?:h|he|hr|hour)?[ _]?(\d\d?)|(\d\d?:\d\d)(?::00)?(?: ?- ?[\d:]+)?", re.IGNORECASE)


def stack_hours(grid: Grid) -> bool:
    """Turn columns such as H1 to H24, or 00:00 to 23:30, into the columns "hour" and "value". Say whether it did."""
    hours = {name: match[1] or match[2] for name in grid.columns if (match := _HOUR_NAME.fullmatch(name))}
    labels = list(hours.values())
    are_clocks = len(labels) >= 24 and all(":" in label for label in labels)
    are_hours = [label.zfill(2) for label in labels] in [
        [f"{hour:02}" for hour in range(first, last + 1)] for first, last in ((0, 23), (1, 24), (1, 25))
    ]
    if not (are_clocks or are_hours) or {"hour", "value"} & set(grid.columns):
        return False
    others = [sample(cells) for name, cells in grid.columns.items() if name not in hours]
    if any(matching(cells.cast(pa.string()), r".*[ T]\d?[1-9]:\d\d.*").any() for cells in others):
        return False  # the rows have times of their own, so these are, say, meters 1 to 24
    if are_clocks and labels[-1] in ("0:00", "00:00"):
        labels[-1] = "24:00"
    rows, slots = np.divmod(np.arange(len(grid.lines) * len(labels)), len(labels))
    values = pa.concat_arrays([grid.columns[name].cast(pa.string()) for name in hours])
    values = values.take(slots * len(grid.lines) + rows)
    # What is left describes the day, such as its total, and holds for each of its hours.
    grid.columns = {name: cells.take(rows) for name, cells in grid.columns.items() if name not in hours}
    grid.columns |= {"hour": pa.array(labels).take(slots), "value": values}
    grid.lines = grid.lines[rows]
    grid.keep(flags(values.is_valid()))
    grid.notes.append(f"Stacked the {len(labels)} columns for the times of day into the column 'value'.")
    return True
