"""Alarms grouped into events."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ranvier.power._runs import Floats, Name
from ranvier.power.monitoring.checks import CAUSES


def event_rows(alarms: NDArray[np.bool_], elapsed: Floats, window: int) -> list[NDArray[np.intp]]:
    """Return the alarmed rows of each event. Alarms at most a window apart belong together."""
    rows = np.flatnonzero(alarms)
    times = np.cumsum(np.minimum(elapsed, window + 1))[rows]
    return np.split(rows, np.flatnonzero(np.diff(times) > window + 0.5) + 1) if len(rows) else []


def blame(scores: Floats) -> Floats:
    """Return each sensor's part in the alarms of `(rows, sensors)`: the sum of the logarithms of its scores above 1."""
    total: Floats = np.log(np.maximum(scores, 1.0)).sum(axis=0)
    return total


def event_table(
    events: Sequence[NDArray[np.intp]], scores: Floats, causes: NDArray[np.int8], index: pd.Index, names: Sequence[Name]
) -> pd.DataFrame:
    """Return a row for each event, as `AnomalyDetector.events` describes."""
    sensors, main_causes = [], []
    for rows in events:
        parts = blame(scores[rows])
        ranked = np.argsort(-parts, kind="stable")
        # A sensor that only brushes its limit in the course of a long event is not behind it.
        sensors.append([names[sensor] for sensor in ranked if parts[sensor] >= 0.05 * parts.max()])
        over = rows[scores[rows, ranked[0]] > 1]
        main_causes.append(CAUSES[np.bincount(causes[over, ranked[0]]).argmax()])
    columns = {
        "start": index[[rows[0] for rows in events]],
        "end": index[[rows[-1] for rows in events]],
        "rows": np.array([len(rows) for rows in events], np.int64),
        "peak": np.array([scores[rows].max() for rows in events], np.float64),
        "sensors": pd.Series(sensors, dtype=object),
        "cause": pd.Series(main_causes, dtype=str),
    }
    return pd.DataFrame(columns)
