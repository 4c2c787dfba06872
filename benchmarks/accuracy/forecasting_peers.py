"""Day-ahead peers. Each returns `(test rows, quantiles or 1)` forecasts, and its times."""

from __future__ import annotations

import json
import subprocess
import tempfile
from pathlib import Path

import holidays
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from benchmarks.accuracy.forecasting_data import HORIZON, DayAhead
from benchmarks.accuracy.harness import Figures, timed

Forecast = tuple[NDArray[np.float64], Figures]


def last_week(task: DayAhead) -> Forecast:
    """The same hour a week before."""
    return task.table[[task.target]].shift(168)[task.first :].to_numpy(), {}


def climatology(task: DayAhead) -> Forecast:
    """The training quantiles of each hour of the day."""
    past = task.table[task.target][: task.first]
    by_hour = past.groupby(past.index.hour).quantile(list(task.quantiles)).unstack()
    return by_hour.loc[task.table.index[task.first :].hour].to_numpy(), {}


def lightgbm(task: DayAhead) -> Forecast:
    """Gradient boosting on hand-made features, one model for each quantile."""
    from lightgbm import LGBMRegressor

    features, target = _features(task), task.table[task.target]
    train = (np.arange(len(target)) < task.first) & target.notna()
    objectives = [{"objective": "quantile", "alpha": level} for level in task.quantiles] or [{"objective": "l2"}]
    trees = 400 if task.quantiles else 1500
    models = [LGBMRegressor(n_estimators=trees, learning_rate=0.03, verbose=-1, **each) for each in objectives]
    _, seconds = timed(lambda: [model.fit(features[train], target[train]) for model in models])
    return np.column_stack([model.predict(features[task.first :]) for model in models]), {"fit s": seconds}


def nhits(task: DayAhead, python: Path, steps: int = 1000) -> Forecast:
    """neuralforecast's NHITS with its default size and steps, on columns z-scored with the training part."""
    past = task.table[: task.first]
    scaled = ((task.table - past.mean()) / past.std()).ffill().rename(columns={task.target: "y"})
    job = {"first": task.first, "horizon": HORIZON, "quantiles": task.quantiles, "steps": steps}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        scaled.join(_calendar(task)).to_csv(folder / "table.csv", index_label="ds")
        (folder / "job.json").write_text(json.dumps(job))
        script = Path(__file__).with_name("nhits.py")
        run = subprocess.run([python.absolute(), "-I", script, folder], cwd=folder, capture_output=True, text=True)
        if run.returncode:
            raise RuntimeError(f"NHITS failed:\n{run.stderr}")
        forecast = pd.read_csv(folder / "forecast.csv").to_numpy()
        times = json.loads((folder / "times.json").read_text())
    return forecast * past[task.target].std() + past[task.target].mean(), times


def _calendar(task: DayAhead) -> pd.DataFrame:
    times = task.table.index
    turns = {"hour": times.hour / 24, "year": times.dayofyear / 365.25}
    columns = {f"{f.__name__}_{name}": f(2 * np.pi * turn) for name, turn in turns.items() for f in (np.sin, np.cos)}
    if task.holidays:
        days = holidays.country_holidays(task.holidays, years=set(times.year))
        columns |= {"saturday": times.day_of_week == 5, "sunday": times.day_of_week == 6}
        columns["holiday"] = pd.Index(times.date).isin(days)
    return pd.DataFrame({name: np.asarray(values, float) for name, values in columns.items()}, times)


def _features(task: DayAhead) -> pd.DataFrame:
    table, target = task.table, task.table[task.target]
    rows = np.arange(len(table))
    lead = (rows - task.first) % HORIZON
    known = table[task.known].copy()
    for height in (10, 100):
        if f"U{height}" in known:
            known[f"speed{height}"] = np.hypot(known[f"U{height}"], known[f"V{height}"])
    calendar = _calendar(task).assign(lead=lead, weekday=table.index.day_of_week)
    parts = [calendar, calendar.shift(24), known, known.shift(24), known.shift(168)]
    parts += [known.shift(steps) for steps in (1, 2, 3)] + [known.rolling(steps).mean() for steps in (6, 24, 72)]
    parts += [known.shift(-steps).where(pd.Series(lead + steps < HORIZON, table.index), axis=0) for steps in (1, 2)]
    parts += [target.shift(24 * days) for days in (1, 2, 3, 7, 14)]
    before_origin = np.maximum(rows - lead - 1, 0)
    parts += [target.rolling(steps).mean().iloc[before_origin] for steps in (1, 24, 168)]
    return pd.DataFrame(np.column_stack(parts), table.index).add_prefix("feature")
