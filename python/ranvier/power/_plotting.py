"""A table's rows on the x axis of a figure."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ranvier._plotting import plain


def row_axis(index: pd.Index) -> tuple[NDArray[Any], str]:
    """Return where a table's rows go on the x axis, and its label. Labels that do not rise give way to row numbers."""
    if isinstance(index, pd.DatetimeIndex) and index.is_monotonic_increasing:
        return index.tz_localize(None).to_numpy(), "time" if index.tz is None else f"time ({index.tz})"
    if isinstance(index, pd.TimedeltaIndex) and index.is_monotonic_increasing:
        return index.total_seconds().to_numpy(), "seconds"
    if index.dtype.kind in "iuf" and index.is_monotonic_increasing:
        return index.to_numpy(), plain(index.name or "row")
    return np.arange(len(index)), "row"
