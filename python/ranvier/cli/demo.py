"""`ranvier demo`: the whole job, offline, on simulated load."""

from pathlib import Path
from typing import Annotated

import numpy as np
import pandas as pd
from typer import Argument

from ranvier.cli.files import Results
from ranvier.cli.forecast import Forecasting, backtest, predict
from ranvier.cli.options import Epochs, Members, Reading, Seed
from ranvier.cli.terminal import say

DAYS = 460


def demo(
    folder: Annotated[Path, Argument(metavar="[FOLDER]", help="Where to write.")] = Path("ranvier-demo"),
    members: Members = None,
    epochs: Epochs = None,
    seed: Seed = 0,
) -> None:
    """Simulate fifteen months of a town's load, backtest a forecaster on it, and forecast the next day."""
    folder.mkdir(parents=True, exist_ok=True)
    file = folder / "simulated_load.csv"
    Results([], file).write_table(simulated_load(np.random.default_rng(seed)))
    settings = Forecasting("load", known=["temperature"], holidays="US", members=members, epochs=epochs, seed=seed)
    model, scored, tomorrow = folder / "load.safetensors", folder / "backtest.csv", folder / "forecast.csv"
    say(f"\n$ ranvier backtest {file} --target load --known temperature --holidays US --save {model} -o {scored}")
    backtest(file, settings, save=model, output=scored, reading=Reading())
    say(f"\n$ ranvier predict {model} {file} -o {tomorrow}")
    predict(model, file, output=tomorrow, reading=Reading())


def simulated_load(random: np.random.Generator) -> pd.DataFrame:
    """Return hourly load in MW and temperature in °C. The last day has only its temperature, as tomorrow does."""
    import holidays

    times = pd.date_range("2024-04-14", periods=24 * (DAYS + 1), freq="h", name="time")
    hour, day = times.hour.to_numpy(), times.day_of_year.to_numpy()

    def drift(hours: float) -> "pd.Series[float]":
        noise = pd.Series(random.normal(size=len(times))).ewm(span=hours).mean().ewm(span=hours / 4).mean()
        return noise.div(float(noise.std())).clip(-3, 3)

    def peak(at: float, width: float) -> "pd.Series[float]":
        return pd.Series(np.exp(-(((hour - at) / width) ** 2)))

    season, sun = np.cos(2 * np.pi * (day - 200) / 365), np.cos(2 * np.pi * (hour - 15) / 24)
    temperature = 13 + 11 * season + 4 * sun + 3.5 * drift(96)
    indoors = temperature.ewm(span=8).mean()  # buildings follow the weather with a lag
    holiday = holidays.country_holidays("US")
    day_off = [date.weekday() >= 5 or date in holiday for date in times.date]
    activity = np.where(day_off, 45 * peak(12, 4), 55 * peak(8, 2) + 85 * peak(13, 4.5)) + 80 * peak(19, 2.8)
    load = 300 + activity + 5 * (14 - indoors).clip(0) + 3.5 * (indoors - 19).clip(0) ** 1.5
    load *= 1 + 0.012 * drift(48) + 0.006 * random.normal(size=len(times))
    load.iloc[-24:] = np.nan
    return pd.DataFrame({"load": load, "temperature": temperature}).round(1).set_index(times)
