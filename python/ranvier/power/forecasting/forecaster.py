"""`Forecaster`: from a table of history to forecasts with calibrated quantiles."""

from __future__ import annotations

import time
import warnings
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import asdict
from datetime import date
from inspect import signature
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

import ranvier as rv
from ranvier.fitting import nest, part
from ranvier.fitting.windows import Rows
from ranvier.power._times import timestamp
from ranvier.power.forecasting import settings
from ranvier.power.forecasting.calendars import Calendar, check_region
from ranvier.power.forecasting.clock import DAY, duration, zone_name
from ranvier.power.forecasting.columns import Column, wind_speeds
from ranvier.power.forecasting.encoding import Encoding
from ranvier.power.forecasting.examples import NEVER_HELD_OUT, Source, interleaved_folds
from ranvier.power.forecasting.fitted import Reader, Values, forecast, naive
from ranvier.power.forecasting.grid import Grid, Schema, add_future, check_table, find_step, lay_out, require_future
from ranvier.power.forecasting.networks import Network, check_network
from ranvier.power.forecasting.predictor import Predictor
from ranvier.power.forecasting.report import FitReport
from ranvier.power.forecasting.training import Trained, train
from ranvier.storage import Record, Saveable

Time = str | date | np.datetime64

MEMBERS = 8
MAX_BACKTEST_VALUES = 200_000_000
SPIKE_MEMORY = 16  # steps before the look-back that decide whether its first values are spikes


class _Fit(NamedTuple):
    reader: Reader
    predictor: Predictor
    report: FitReport
    trained_until: int  # the tick of the last target that a network learnt


class Forecaster(Saveable):
    """Forecasts a column of a table, from its past, the calendar and other columns.

    | Setting | Meaning |
    |---|---|
    | `target` | the column to forecast |
    | `horizon` | steps, or a duration such as `"36h"`; by default a day, or a week for daily data |
    | `known` | columns known ahead, such as a weather forecast; text columns are categories |
    | `past` | columns known only up to the time of the forecast |
    | `holidays` | a country such as `"US"`, or with a region, `"DE-BY"` |
    | `quantiles` | levels such as `(0.1, 0.5, 0.9)`, which give the columns `q0.1`, ... |
    | `bounds` | the least and greatest value, such as `(0, None)` |
    | `lookback` | steps or a duration; by default 14 days, or 14 weeks for daily data |
    | `series` | the column that names each row's series, for one model over many |
    | `network` | `"auto"`, `"mlp"`, `"tcn"`, `"gru"`, `"lstm"`, or your own layers to summarise the look-back |
    | `members`, `epochs` | the size of the ensemble and the length of training; fewer are faster |
    | `seed`, `verbose` | fixes all randomness; shows a progress bar in a terminal or notebook |

    >>> times = pd.date_range("2024-01-01", periods=24 * 30, freq="h")
    >>> table = pd.DataFrame({"load": 100 + 20 * np.sin(times.hour / 24 * 2 * np.pi)}, times)
    >>> forecaster = Forecaster("load", quantiles=(0.1, 0.9), members=1).fit(table)
    >>> forecaster.predict(table).columns.tolist()
    ['forecast', 'q0.1', 'q0.9']
    """

    def __init__(
        self,
        target: Hashable,
        horizon: settings.Span | None = None,
        *,
        known: Hashable | Iterable[Hashable] = (),
        past: Hashable | Iterable[Hashable] = (),
        holidays: str | None = None,
        quantiles: Iterable[float] | None = (),
        bounds: settings.Bounds | None = (None, None),
        lookback: settings.Span | None = None,
        series: Hashable | None = None,
        network: Network = "auto",
        members: int | None = None,
        epochs: int | None = None,
        seed: int | None = 0,
        verbose: bool = True,
    ) -> None:
        self.target, self.known, self.past = settings.name(target), settings.names(known), settings.names(past)
        self.series = None if series is None else settings.name(series)
        self.horizon, self.lookback = settings.span("horizon", horizon), settings.span("lookback", lookback)
        self.quantiles, self.bounds = settings.quantiles(quantiles), settings.bounds(bounds)
        self.members = settings.count("members", members, 1, settings.MAX_MEMBERS)
        self.epochs = settings.count("epochs", epochs, 1, settings.MAX_STEPS)
        self.seed = settings.count("seed", seed, 0, 2**64 - 1)
        self.holidays, self.network, self.verbose = holidays, network, bool(verbose)
        self._fit: _Fit | None = None
        check_network(network)
        if holidays is not None:
            check_region(holidays)
        name, uses = Counter([self.target, self.series, *self.known, *self.past]).most_common(1)[0]
        if uses > 1:
            raise ValueError(f"the column {name!r} is named twice among target, known, past and series")

    @property
    def report(self) -> FitReport:
        """What `fit` found in its table, and its error on held-out times."""
        return self._fitted.report

    @property
    def _fitted(self) -> _Fit:
        if self._fit is None:
            raise ValueError("this Forecaster is not fitted yet: call fit first")
        return self._fit

    def fit(self, table: pd.DataFrame, validation: float | Time | None = None) -> Forecaster:
        """Learn from `table`, a DataFrame indexed by time, and return the forecaster.

        By default each network holds out other weeks, so that the ensemble learns from all of them. `validation` is
        a share of the last times, or the time from which, that no network learns from.
        """
        began = time.perf_counter()
        schema = self._schema(table)
        grid = lay_out(table, schema, room=0)
        present = ~np.isnan(grid.values[:, 0])
        length = int((grid.ends - grid.starts).max())
        layout = settings.layout(schema.step, self.horizon, self.lookback, length, int(present.sum()))
        grid = lay_out(table, schema, room=layout.horizon)
        present = ~np.isnan(grid.values[:, 0])
        self._check_bounds(grid.values[present, 0])
        learnt = present if validation is None else _before_validation(grid, present, validation)
        days = grid.clock.local(grid.ticks[learnt], None) // DAY
        calendar = Calendar.fit(self.holidays, int(days.min()), int(days.max()))
        reader = Reader(
            schema, layout, Encoding.fit(grid, learnt, layout.lookback), calendar, zone_name(grid.clock.zone)
        )
        features, spikes = reader.features(grid)

        usable = ~np.isnan(features.target.values[:, 0])
        complete = usable & ~np.isnan(grid.values[:, schema.first_known :]).any(axis=1)
        if 2 * (complete & learnt).sum() > (usable & learnt).sum():
            usable &= complete | ~learnt
        members = self.members or MEMBERS
        if validation is None:
            folds = interleaved_folds(grid.ticks, usable, max(members, MEMBERS), max(layout.week, layout.horizon))
        else:
            folds = np.where(learnt, NEVER_HELD_OUT, 0).astype(np.int8)
        source = Source(features, usable, folds)
        trained = train(
            source,
            self.network,
            sorted({0.5, *self.quantiles}),
            limits=settings.limits(self.bounds),
            members=members,
            folds=members if validation is None else 1,
            epochs=self.epochs,
            seed=self.seed,
            verbose=self.verbose,
        )
        counts = {
            name: grid.counts[name] for name in ("missing_rows", "missing_values", "repeated_rows", "off_grid_rows")
        }
        error, naive_error = _held_out_errors(reader, source, trained)
        report = FitReport(
            rows=len(table),
            series=len(grid.names),
            step=duration(schema.step),
            horizon=layout.horizon,
            lookback=layout.lookback,
            spikes=spikes,
            network=trained.network,
            members=members,
            validation_mae=error,
            naive_mae=naive_error,
            seconds=time.perf_counter() - began,
            **counts,
        )
        self._fit = _Fit(reader, trained.predictor, report, int(grid.ticks[learnt].max()))
        return self

    def predict(self, history: pd.DataFrame, future: pd.DataFrame | None = None) -> pd.DataFrame:
        """Forecast one horizon from the step after each series' last target value in `history`.

        `future` holds the known columns for that time, matched by time; without it they are read from the rows at the
        end of `history` whose target is empty. The result has the median as `forecast`, and the quantiles.
        """
        reader, predictor, *_ = self._fitted
        reader.schema.check(history, "history")
        grid = lay_out(history, reader.schema, reader.layout.horizon, keep=reader.layout.lookback + SPIKE_MEMORY)
        if self.known:
            if future is not None:
                add_future(grid, future, reader.schema)
            require_future(grid, reader.schema)
        values = forecast(reader, predictor, reader.features(grid)[0], grid.ends, self.bounds)
        rows = grid.ends[:, None] + np.arange(reader.layout.horizon)
        return self._frame(grid, rows.ravel(), values.reshape(rows.size, -1), history.index.name, {})

    def backtest(self, table: pd.DataFrame, start: Time, step: settings.Span | None = None) -> pd.DataFrame:
        """Forecast `table` from `start` on as if it were happening, without refitting.

        Origins are `step` apart, by default one horizon. The result is that of `predict`, with the `origin` (the
        first time of each forecast), the `actual` value and the seasonal `naive` forecast.
        """
        reader, predictor, _, trained_until = self._fitted
        layout = reader.layout
        reader.schema.check(table, "the table")
        apart = settings.steps("step", settings.span("step", step) or layout.horizon, layout.step)
        grid = lay_out(table, reader.schema, layout.horizon)
        origins = _origins(grid, _tick(grid, "start", start), apart, layout.step)
        if len(origins) * layout.horizon * len(predictor.levels) > MAX_BACKTEST_VALUES:
            raise ValueError(f"this backtest would hold over {MAX_BACKTEST_VALUES:,} values: give a larger step")
        if grid.ticks[origins].min() <= trained_until:
            message = f"the forecaster learnt from times up to {grid.clock.stamp(trained_until)}, so this backtest"
            warnings.warn(f"{message} will flatter it: fit on the rows before {start}", stacklevel=2)
        features = reader.features(grid)[0]
        rows = origins[:, None] + np.arange(layout.horizon)
        inside = rows < grid.ends[grid.series_at(origins), None]
        more = {
            "origin": grid.clock.stamps(np.broadcast_to(grid.ticks[origins, None], rows.shape)[inside]),
            "actual": grid.values[rows[inside], 0],
            "naive": naive(features, origins, rows)[inside],
        }
        values = forecast(reader, predictor, features, origins, self.bounds)[inside]
        return self._frame(grid, rows[inside], values, table.index.name, more)

    def _schema(self, table: pd.DataFrame) -> Schema:
        series = [] if self.series is None else [self.series]
        check_table(table, [self.target, *self.past, *self.known, *series], "the table")
        target = Column(self.target)
        past, known = ([Column.of(table, name) for name in names] for names in (self.past, self.known))
        return Schema(target, past, known + wind_speeds(known), self.series, find_step(table, target, self.series))

    def _check_bounds(self, values: Values) -> None:
        low, high = settings.limits(self.bounds)
        slack = 0.05 * (values.max() / 2 - values.min() / 2)  # an inverter draws a little at night
        if np.mean((values < low - slack) | (values > high + slack)) > 0.25:
            found = f"{self.target!r}, which runs from {values.min():g} to {values.max():g}"
            raise ValueError(f"bounds={self.bounds} leave out much of {found}")

    def _frame(self, grid: Grid, rows: Rows, values: Values, name: Hashable, more: Mapping[str, Any]) -> pd.DataFrame:
        levels = list(self._fitted.predictor.levels)
        columns: dict[Hashable, Any] = {"forecast": values[:, levels.index(0.5)]}
        columns.update({f"q{level:g}": values[:, levels.index(level)] for level in self.quantiles})
        columns.update(more.items())
        label = "series" if self.series in columns else self.series
        if label is not None:
            columns = {label: pd.Index(grid.names)[grid.series_at(rows)], **columns}
        frame = pd.DataFrame(columns, grid.clock.stamps(grid.ticks[rows]).rename(name))
        frame.attrs = {"target": self.target, "series": label}
        return frame

    def _settings(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in signature(Forecaster).parameters}

    def __repr__(self) -> str:
        defaults = Forecaster(self.target)._settings()
        changed = (f", {name}={value!r}" for name, value in self._settings().items() if value != defaults[name])
        return f"Forecaster({self.target!r}{''.join(changed)})"

    def to_record(self) -> Record:
        """Return the settings and everything that `fit` learnt, as plain data."""
        reader, predictor, report, trained_until = self._fitted
        network: Any = self.network
        if not isinstance(network, str):
            network = None if callable(network) else [layer.config() for layer in network]
        facts = {name: value for name, value in asdict(report).items() if name not in ("step", "seconds")}
        description = {"settings": self._settings() | {"network": network}, "report": facts}
        parts = {"reader": reader.to_record(), "predictor": predictor.to_record()}
        return nest({**description, "trained_until": trained_until}, parts)

    @classmethod
    def from_record(cls, record: Record) -> Forecaster:
        """Rebuild a forecaster from what `to_record` gave."""
        saved = record.description["settings"]
        network = saved["network"]
        if not isinstance(network, str):
            network = _lost_function if network is None else [rv.layers.from_config(each) for each in network]
        forecaster = cls(**saved | {"network": network})
        reader, predictor = Reader.from_record(part(record, "reader")), Predictor.from_record(part(record, "predictor"))
        if list(predictor.levels) != sorted({0.5, *forecaster.quantiles}):
            raise ValueError("its networks do not give its quantiles")
        report = FitReport(**record.description["report"], step=duration(reader.layout.step))
        forecaster._fit = _Fit(reader, predictor, report, int(record.description["trained_until"]))
        return forecaster


def _lost_function(past: Any) -> Any:
    raise ValueError("a file holds no code: set `network` to your function again before you refit this forecaster")


def _tick(grid: Grid, setting: str, value: Any) -> int:
    if isinstance(value, (str, date, np.datetime64)) and (stamp := timestamp(value)) is not None:
        return int(grid.clock.ticks(pd.DatetimeIndex([stamp]))[0])
    given = f"a {type(value).__name__}" if hasattr(value, "shape") and value.shape else repr(value)
    raise ValueError(f"{setting} must be a time with the year first, such as '2024-06-30', not {given}")


def _before_validation(grid: Grid, present: NDArray[np.bool_], validation: Any) -> NDArray[np.bool_]:
    if isinstance(validation, Real) and 0 < float(validation) < 1:
        cut = int(np.quantile(grid.ticks[present], 1 - float(validation), method="higher"))
    elif isinstance(validation, pd.DataFrame):
        raise ValueError("put the validation rows at the end of the table, and give their first time as validation")
    else:
        cut = _tick(grid, "validation, unless it is a share between 0 and 1,", validation)
    learnt: NDArray[np.bool_] = present & (grid.ticks < cut)
    if learnt.sum() < settings.MIN_VALUES or learnt.sum() == present.sum():
        raise ValueError(
            f"validation={validation!r} leaves too little to {'validate' if learnt[present].all() else 'fit'} on"
        )
    return learnt


def _origins(grid: Grid, start: int, apart: int, step: int) -> Rows:
    """Return the rows from the tick `start` on, `apart` steps apart, that have a target value before them."""
    origins = []
    for first, end in zip(grid.starts, grid.ends, strict=True):
        offset = -((grid.ticks[first] - start) // step)
        origins.append(np.arange(first + (offset if offset > 0 else (offset - 1) % apart + 1), end, apart))
    if not any(map(len, origins)):
        last = grid.clock.stamp(grid.ticks[grid.ends - 1].max())
        raise ValueError(f"there is nothing to forecast from {grid.clock.stamp(start)} on: the table ends at {last}")
    return np.concatenate(origins)


def _held_out_errors(reader: Reader, source: Source, trained: Trained) -> tuple[float, float]:
    """Return the mean absolute error of the forecaster and of the naive forecast, in the target's units."""
    examples, held_out, grid = trained.examples, trained.held_out, source.features.grid
    spread = np.broadcast_to(reader.scaling(grid, examples.origins)[1], held_out.shape)[held_out]
    naive_errors = (naive(source.features, examples.origins, examples.rows) - grid.values[examples.rows, 0])[held_out]
    count = max(1, len(spread))
    return float(abs(trained.errors * spread).sum() / count), float(abs(naive_errors).sum() / count)
