"""The figure of a monitored table."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from numpy.typing import NDArray

from ranvier._plotting import new_figure, plain
from ranvier.power._plotting import row_axis
from ranvier.power._runs import Floats
from ranvier.power.monitoring.events import blame

MOST_SENSORS = 3


def plot_alarms(readings: pd.DataFrame, scores: Floats, events: Sequence[NDArray[np.intp]]) -> Figure:
    """Draw the score with its events shaded, and below it the sensors most to blame, their own alarms in red."""
    shown = np.lexsort((-scores.max(axis=0, initial=0), -blame(scores)))[:MOST_SENSORS]
    figure, panels = new_figure(1 + len(shown), row_height=1.7)
    x, label = row_axis(readings.index)
    panels[0].plot(x, scores.max(axis=1), color="0.2", linewidth=0.8)
    panels[0].axhline(1, color="C3", linewidth=0.8, linestyle="--")
    panels[0].set_ylabel("score")
    panels[0].set_title(f"{len(events):,} event{'' if len(events) == 1 else 's'}", loc="left")
    if scores.max(initial=0) > 10:
        panels[0].set_yscale("symlog", linthresh=1)
    panels[0].set_ylim(bottom=0)
    for sensor, panel in zip(shown, panels[1:], strict=True):
        values, over = readings.iloc[:, sensor].to_numpy(), scores[:, sensor] > 1
        panel.plot(x, values, linewidth=0.7)
        panel.plot(x[over], values[over], ".", color="C3", markersize=2.5)
        panel.set_title(plain(readings.columns[sensor]), loc="left", fontsize="medium")
    spans = [(x[rows[0]], x[rows[-1]] - x[rows[0]]) for rows in events]
    for panel in panels if spans else ():
        panel.broken_barh(spans, (0, 1), transform=panel.get_xaxis_transform(), color="C3", alpha=0.15)
    panels[-1].set_xlabel(label)
    return figure
