"""`ranvier forecast`, `backtest`, `fit` and `predict`."""

from dataclasses import dataclass, fields, replace
from pathlib import Path
from textwrap import indent
from typing import Annotated

import pandas as pd
from typer import Argument, Option

from ranvier import power
from ranvier.cli.files import Results, load, stem
from ranvier.cli.options import (
    Epochs,
    File,
    Future,
    Members,
    Model,
    Output,
    Plot,
    Reading,
    Save,
    Seed,
    Series,
    column_names,
    moment,
    refuse_with_model,
)
from ranvier.cli.terminal import say
from ranvier.power._columns import listed, require_columns

TEST_SHARE = 0.2


@dataclass(frozen=True)
class Forecasting:
    """The settings of a `Forecaster`."""

    target: Annotated[str | None, Option("--target", "-t", help="The column to forecast, if there are several.")] = None
    horizon: Annotated[str | None, Option(help="Steps, or a duration such as 36h. By default a day.")] = None
    known: Annotated[list[str] | None, Option(help="Columns known ahead, such as a weather forecast.")] = None
    past: Annotated[list[str] | None, Option(help="Columns known only up to the time of the forecast.")] = None
    holidays: Annotated[str | None, Option(help="A country such as US, or with a region, DE-BY.")] = None
    series: Series = None
    quantiles: Annotated[str, Option(help="The levels of the band, or 'none'.")] = "0.1,0.5,0.9"
    minimum: Annotated[float | None, Option("--min", help="The least possible value, such as 0.")] = None
    maximum: Annotated[float | None, Option("--max", help="The greatest possible value.")] = None
    lookback: Annotated[str | None, Option(help="The past that a forecast sees: steps or a duration.")] = None
    network: Annotated[str, Option(help="auto, mlp, tcn, gru or lstm.")] = "auto"
    members: Members = None
    epochs: Epochs = None
    seed: Seed = 0

    def covariates(self, table: pd.DataFrame) -> list[str]:
        return [*column_names(self.known, table), *column_names(self.past, table)]

    def forecaster(self, table: pd.DataFrame) -> "power.Forecaster":
        """Return a forecaster for `table`, not yet fitted."""
        require_columns(table.columns, [*([self.target] if self.target else []), *self.covariates(table)])
        candidates = [self.target] if self.target else numeric_columns(table, self.covariates(table))
        if len(candidates) != 1:
            raise ValueError(f"name the column to forecast with --target; the table has {listed(candidates or table)}")
        try:
            levels = [] if self.quantiles == "none" else [float(level) for level in self.quantiles.split(",")]
        except ValueError:
            raise ValueError(f"--quantiles must be like 0.1,0.5,0.9 or none, not {self.quantiles!r}") from None
        return power.Forecaster(
            candidates[0],
            _span(self.horizon),
            known=column_names(self.known, table),
            past=column_names(self.past, table),
            holidays=self.holidays,
            quantiles=levels,
            bounds=(self.minimum, self.maximum),
            lookback=_span(self.lookback),
            series=self.series,
            network=self.network,
            members=self.members,
            epochs=self.epochs,
            seed=self.seed,
        )


def forecast(
    file: File,
    settings: Forecasting,
    *,
    future: Future = None,
    output: Output = None,
    plot: Plot = None,
    save: Save = None,
    reading: Reading,
) -> None:
    """Learn from a file, and write the forecast that follows it, with a plot."""
    results = Results([file, future], output or Path(f"{stem(file)}_forecast.csv"), plot, save)
    table = reading.read(file, settings.series, dated=True)
    forecaster = settings.forecaster(table)
    ahead = read_future(future, reading, forecaster, settings.series)
    _require_future(forecaster, table, ahead)
    _fit(forecaster, table, results)
    write_forecast(forecaster.predict(table, ahead), table, results)


def backtest(
    file: File,
    settings: Forecasting,
    *,
    start: Annotated[str | None, Option(help="The first time to forecast. By default the last fifth is.")] = None,
    step: Annotated[str | None, Option(help="The time between forecasts. By default one horizon.")] = None,
    model: Model = None,
    save: Save = None,
    output: Output = None,
    plot: Plot = None,
    reading: Reading,
) -> None:
    """Learn from the start of a file, forecast the rest as if it were happening, and score that."""
    results = Results([file, model], output or Path(f"{stem(file)}_backtest.csv"), plot, save)
    if model:
        changed = {field.name: getattr(settings, field.name) != field.default for field in fields(settings)}
        refuse_with_model(**changed, save=save)
    saved = load(model, "Forecaster") if model else None
    table = reading.read(file, saved.series if saved else settings.series, dated=True)
    forecaster = saved or settings.forecaster(table)
    require_columns(table.columns, [forecaster.target])
    times = pd.DatetimeIndex(table.index[table[forecaster.target].notna()])
    if times.empty:
        raise ValueError(f"the column {forecaster.target!r} is empty")
    first = moment("--start", start, times) if start else _default_start(times)
    if not times[0] < first <= times[-1]:
        raise ValueError(f"--start must lie after {times[0]} and no later than {times[-1]}, not at {first}")
    if not saved:
        _fit(forecaster, table[table.index < first], results)
    _write_backtest(forecaster.backtest(table, first, _span(step)), results)


def fit(
    file: File,
    settings: Forecasting,
    *,
    output: Annotated[Path | None, Option("--output", "-o", "--save", help="The model file to write.")] = None,
    reading: Reading,
) -> None:
    """Learn from a file, and save the forecaster."""
    results = Results([file], model=output or Path(f"{stem(file)}.safetensors"))
    table = reading.read(file, settings.series, dated=True)
    _fit(settings.forecaster(table), table, results)


def predict(
    model: Annotated[Path, Argument(metavar="MODEL", help="A forecaster that fit saved.")],
    file: File,
    *,
    future: Future = None,
    output: Output = None,
    plot: Plot = None,
    reading: Reading,
) -> None:
    """Write the forecast that follows a file, from a saved forecaster."""
    results = Results([model, file, future], output or Path(f"{stem(file)}_forecast.csv"), plot)
    forecaster = load(model, "Forecaster")
    table = reading.read(file, forecaster.series, dated=True)
    ahead = read_future(future, reading, forecaster, forecaster.series)
    _require_future(forecaster, table, ahead)
    write_forecast(forecaster.predict(table, ahead), table, results)


def numeric_columns(table: pd.DataFrame, without: list[str]) -> list[str]:
    return [name for name in table.select_dtypes("number").columns if name not in without]


def read_future(
    path: Path | None, reading: Reading, forecaster: "power.Forecaster", series: str | None
) -> pd.DataFrame | None:
    """Read the known columns for the time ahead: one set for all series, or one for each."""
    if path is None:
        return None
    if not forecaster.known:
        raise ValueError("--future gives the columns named with --known, but the forecaster has none")
    if series and series not in replace(reading, time=["none"]).read(path, quiet=True):
        series = None
    return reading.read(path, series, dated=True)


def write_forecast(result: pd.DataFrame, history: pd.DataFrame | None, results: Results) -> None:
    values = result["forecast"]
    say(f"Forecast for {result.index.min()} to {result.index.max()}: {figure(values.min())} to {figure(values.max())}")
    results.write_table(result)
    results.write_plot(power.plot_forecast(result, history))


def _write_backtest(result: pd.DataFrame, results: Results) -> None:
    scores = power.score(result)
    say(f"Backtest of {result['origin'].nunique():,} forecasts, {result.index.min()} to {result.index.max()}")
    say(f"{'':16}{'MAE':>10}{'RMSE':>10}{'MAPE':>10}")
    for name, prefix in (("ranvier", ""), ("seasonal naive", "naive ")):
        mae, rmse, mape = (scores[prefix + metric] for metric in ("MAE", "RMSE", "MAPE"))
        say(f"  {name:14}{figure(mae):>10}{figure(rmse):>10}{mape:>9.2f}%")
    if "coverage" in scores:
        say(f"  The band held {scores['coverage']:.1f}% of the values; pinball loss {figure(scores['pinball'])}")
    results.write_table(result)
    results.write_plot(power.plot_forecast(result))


def figure(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"


def _fit(forecaster: "power.Forecaster", table: pd.DataFrame, results: Results) -> None:
    forecaster.fit(table)
    say(f"Fitted {forecaster.target!r}\n{indent(str(forecaster.report), '  ')}")
    results.write_model(forecaster)


def _require_future(forecaster: "power.Forecaster", table: pd.DataFrame, future: pd.DataFrame | None) -> None:
    """Say before the training, not after it, that the known columns end too early."""
    require_columns(table.columns, [forecaster.target])
    if forecaster.known and future is None and table[forecaster.target].loc[table.index[-1] :].notna().all():
        raise ValueError(
            f"the forecast needs {listed(forecaster.known)} for the time after {table.index[-1]}: "
            f"give a file with --future, or add rows in which {forecaster.target!r} is empty"
        )


def _default_start(times: pd.DatetimeIndex) -> pd.Timestamp:
    """Return the time at which the last fifth starts: the first of its day, unless the table is short."""
    start = times[int(len(times) * (1 - TEST_SHARE))]
    if times[-1] - start < pd.Timedelta(days=2):
        return start
    return times[times.tz_localize(None) >= start.tz_localize(None).normalize()][0]


def _span(text: str | None) -> int | str | None:
    return int(text) if text and text.removeprefix("-").isdecimal() else text
