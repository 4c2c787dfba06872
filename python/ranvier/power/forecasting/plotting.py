"""The picture of a forecast or a backtest."""

from __future__ import annotations

from collections.abc import Hashable
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from ranvier.power._columns import require_columns
from ranvier.power.forecasting.clock import ticks
from ranvier.power.forecasting.scoring import quantile_columns

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MAX_PANELS = 6
MAX_FORECASTS = 14  # of a backtest; more would blur
HISTORY_HORIZONS = 5
BLUE = "#1f6fb4"


def plot_forecast(
    result: pd.DataFrame, history: pd.DataFrame | pd.Series | None = None, *, title: str | None = None
) -> Figure:
    """Return a matplotlib figure of what `predict` or `backtest` gave, with its bands.

    `history` is the table or its target column, of which the end is drawn before the forecast. Each of the first six
    series gets a panel. Of a backtest, the last 14 forecasts that do not overlap are drawn; slice it to see others.

    >>> times = pd.date_range("2024-01-01", periods=3, freq="h")
    >>> len(plot_forecast(pd.DataFrame({"forecast": [1.0, 3.0, 2.0]}, times)).axes)
    1
    """
    from matplotlib import dates

    from ranvier._plotting import new_figure, plain

    require_columns(result.columns, ["forecast"], "the result to plot")
    if result.empty or not isinstance(result.index, pd.DatetimeIndex):
        raise ValueError("the result to plot must have rows, indexed by time")
    target, series = result.attrs.get("target"), result.attrs.get("series")
    names = list(result[series].unique()[:MAX_PANELS]) if series in result else [None]
    figure, panels = new_figure(len(names), row_height=3.8 if len(names) == 1 else 2.2)
    for name, panel in zip(names, panels, strict=True):
        rows = _without_overlap(_of_series(result, series, name))
        if history is not None:
            _draw_history(panel, _target(history, target, series, name), rows)
        _draw_forecast(panel, rows)
        panel.set_ylabel(plain(name if name is not None else "" if target is None else target))
        panel.margins(x=0)
    locator = dates.AutoDateLocator(tz=result.index.tz)  # type: ignore[no-untyped-call]
    formatter = dates.ConciseDateFormatter(locator, tz=result.index.tz)  # type: ignore[no-untyped-call]
    panels[-1].xaxis.set_major_locator(locator)
    panels[-1].xaxis.set_major_formatter(formatter)
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=6, frameon=False)
    kind = "Backtest" if "actual" in result else "Forecast"
    panels[0].set_title(plain(title or (kind if target is None else f"{kind} of {target}")), loc="left")
    return figure


def _of_series(table: pd.DataFrame, series: Hashable, name: Hashable) -> pd.DataFrame:
    return table[(table[series] == name).to_numpy()] if series in table else table


def _target(history: pd.DataFrame | pd.Series, target: Hashable, series: Hashable, name: Hashable) -> pd.Series:
    if isinstance(history, pd.Series):
        return history
    require_columns(history.columns, [target], "history")
    return _of_series(history, series, name)[target]


def _without_overlap(rows: pd.DataFrame) -> pd.DataFrame:
    if "origin" not in rows:
        return rows
    spans = pd.Series(rows.index, pd.Index(rows["origin"])).groupby(level=0).agg(["min", "max"])
    chosen = [len(spans) - 1]
    while len(chosen) < MAX_FORECASTS and (earlier := int((spans["max"] < spans["min"].iloc[chosen[-1]]).sum())):
        chosen.append(earlier - 1)
    short = len(rows) < 24 * len(spans) and rows.index.is_unique  # forecasts of a few steps read as one line
    return rows.iloc[-24 * MAX_FORECASTS :] if short else rows[rows["origin"].isin(spans.index[chosen]).to_numpy()]


def _draw_history(panel: Axes, values: pd.Series, rows: pd.DataFrame) -> None:
    if "actual" in rows:
        return
    before = (
        pd.to_numeric(values[values.index < rows.index[0]]).sort_index().iloc[-max(HISTORY_HORIZONS * len(rows), 48) :]
    )
    gaps = np.diff(ticks(pd.DatetimeIndex(before.index)))
    if len(gaps):  # a line must not run across missing rows
        before = before.mask(np.append(gaps > 2 * np.median(gaps), False))
    panel.plot(before.index, before.to_numpy(float), color="0.15", linewidth=1.1, label="actual")
    panel.axvline(rows.index[0], color="0.6", linewidth=0.8, linestyle=":")


def _draw_forecast(panel: Axes, rows: pd.DataFrame) -> None:
    quantiles = list(quantile_columns(rows).items())
    bands = len(quantiles) // 2
    for depth in range(bands):
        (low, low_level), (high, high_level) = quantiles[depth], quantiles[-1 - depth]
        label = f"{100 * (high_level - low_level):.3g}% band" if depth == 0 else None
        panel.fill_between(rows.index, rows[low], rows[high], color=BLUE, alpha=0.25 / bands**0.6, lw=0, label=label)
    if "naive" in rows:
        panel.plot(rows.index, rows["naive"], color="#d98c3f", linewidth=0.7, alpha=0.7, label="seasonal naive")
    if "actual" in rows:
        panel.plot(rows.index, rows["actual"], color="0.15", linewidth=1.1, label="actual")
    panel.plot(rows.index, rows["forecast"], color=BLUE, marker="o" if len(rows) < 8 else "", label="forecast")
