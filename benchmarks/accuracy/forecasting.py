"""The forecasting tasks: day-ahead load, wind and solar, and the ETTh1 transformer."""

from __future__ import annotations

from collections.abc import Iterator
from statistics import median

import numpy as np
import pandas as pd

from benchmarks.accuracy import forecasting_data as data
from benchmarks.accuracy import forecasting_peers as peers
from benchmarks.accuracy.forecasting_data import HORIZON, DayAhead
from benchmarks.accuracy.harness import Figures, Options, Result, over_seeds, timed
from ranvier.power import Forecaster, score

ETT_HORIZON = 96
TIMED_FORECASTS = 60


def isone(options: Options) -> Iterator[Result]:
    """New England's load, each day of 2006 from midnight."""
    task = data.read_isone(options.folder)
    yield from _day_ahead(task, options)
    if options.peers and options.nhits_python:
        yield _peer("NHITS", task, peers.nhits(task, options.nhits_python))


def wind(options: Options) -> Iterator[Result]:
    """A wind farm's output a day at a time, as nine quantiles."""
    yield from _day_ahead(data.read_wind(options.folder), options)


def solar(options: Options) -> Iterator[Result]:
    """A solar plant's output a day at a time, as nine quantiles; coverage counts the hours with output."""
    yield from _day_ahead(data.read_solar(options.folder), options, producing_only=True)


def etth1(options: Options) -> Iterator[Result]:
    """Seven series of a transformer, 96 hours ahead from every origin."""
    table = data.read_etth1(options.folder)
    times = table.index.unique()
    naive: Figures = {}

    def run(seed: int) -> Figures:
        forecaster = Forecaster("value", ETT_HORIZON, series="series", seed=seed, verbose=False)
        known = table[table.index < times[data.ETT_VALIDATE]]
        _, seconds = timed(lambda: forecaster.fit(known, validation=times[data.ETT_TRAIN]))
        result = forecaster.backtest(table, start=times[data.ETT_VALIDATE], step=1)
        errors = score(result[result["origin"] <= times[-ETT_HORIZON]])
        naive.update({"MSE": errors["naive RMSE"] ** 2, "MAE": errors["naive MAE"]})
        return {"MSE": errors["RMSE"] ** 2, "MAE": errors["MAE"], "fit s": seconds}

    yield over_seeds("ranvier", run, options.seeds)
    yield Result("last week", naive)


def _day_ahead(task: DayAhead, options: Options, producing_only: bool = False) -> Iterator[Result]:
    def run(seed: int) -> Figures:
        settings = {"known": task.known, "holidays": task.holidays, "quantiles": task.quantiles, "bounds": task.bounds}
        forecaster = Forecaster(task.target, HORIZON, **settings, seed=seed, verbose=False)
        _, seconds = timed(lambda: forecaster.fit(task.table[: task.first]))
        figures = _figures(forecaster.backtest(task.table, task.start), producing_only)
        return figures | {"fit s": seconds, "predict ms": _predict_milliseconds(forecaster, task)}

    yield over_seeds("ranvier", run, options.seeds)
    if task.quantiles:
        yield _peer("climatology", task, peers.climatology(task), producing_only)
    else:
        yield _peer("last week", task, peers.last_week(task))
    if options.peers:
        yield _peer("LightGBM", task, peers.lightgbm(task), producing_only)


def _predict_milliseconds(forecaster: Forecaster, task: DayAhead) -> float:
    """The median time of one forecast from the whole history."""
    origins = range(task.first, len(task.table) - HORIZON, HORIZON)[:TIMED_FORECASTS]
    tables = [(task.table[:origin], task.table[task.known][origin : origin + HORIZON].ffill()) for origin in origins]
    return 1e3 * median(timed(lambda pair=pair: forecaster.predict(*pair))[1] for pair in tables)


def _peer(name: str, task: DayAhead, outcome: peers.Forecast, producing_only: bool = False) -> Result:
    values, times = outcome
    result = pd.DataFrame(np.sort(values), columns=[f"q{level}" for level in task.quantiles or (0.5,)])
    result = result.clip(*task.bounds).assign(actual=task.table[task.target][task.first :].to_numpy())
    return Result(name, _figures(result.assign(forecast=result["q0.5"]), producing_only) | times)


def _figures(result: pd.DataFrame, producing_only: bool) -> Figures:
    errors = score(result)
    if "coverage" not in errors:
        return {"MAPE %": errors["MAPE"]}
    coverage = score(result[result["actual"] > 0] if producing_only else result)["coverage"]
    return {"pinball": errors["pinball"], "coverage %": coverage}
