"""Forecast each day's hourly load from midnight with a dense, a convolutional and an LSTM network.

    python examples/load_forecast.py isone.csv.gz

The file has hourly rows with the columns time, demand and temperature. The networks learn from the years before
--year and forecast every day of it. The observed temperature stands in for a weather forecast, which flatters them
a little. This shows the network API at work; `ranvier.power.Forecaster` does the same job in one call.
"""

import argparse
import time

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view
from pandas.tseries.holiday import USFederalHolidayCalendar

import ranvier as rv

HORIZON = 24  # hours
LAGS = (24, 48, 168)  # none is shorter than the horizon, so every past load is known when the forecast is made
EPOCHS = 20

# Each reads (HORIZON, features), a row for each hour ahead, and gives (HORIZON,).
NETWORKS = {
    "dense": [rv.Flatten(), rv.Dense(256, activation="relu"), rv.Dense(256, activation="relu"), rv.Dense(HORIZON)],
    "convolutional": [
        *(rv.Conv1D(48, 5, dilation=dilation, padding="same", activation="relu") for dilation in (1, 3, 9)),
        rv.Dense(1),
        rv.Flatten(),
    ],
    "LSTM": [rv.LSTM(48, return_sequences=True, bidirectional=True), rv.Dense(1), rv.Flatten()],
}


def features(table: pd.DataFrame) -> pd.DataFrame:
    """What is known about each hour a day ahead: earlier loads, the temperature and the calendar."""
    times = table.index
    holiday = pd.Series(times.normalize().isin(USFederalHolidayCalendar().holidays(times[0], times[-1])), times)
    columns = {f"load {lag}": np.log(table["demand"]).shift(lag) for lag in LAGS}
    for lag in (0, *LAGS):
        columns[f"temperature {lag}"] = table["temperature"].shift(lag)
        columns[f"holiday {lag}"] = holiday.shift(lag)
    for name, turns in {"hour": times.hour / 24, "season": times.day_of_year / 365.25}.items():
        columns[f"{name} sine"], columns[f"{name} cosine"] = np.sin(2 * np.pi * turns), np.cos(2 * np.pi * turns)
    columns |= {f"weekday {day}": times.day_of_week == day for day in range(7)}
    return pd.DataFrame(columns, times).astype(float)


def windows(values: pd.Series | pd.DataFrame) -> np.ndarray:
    """The HORIZON rows that start at each hour, as a view: nothing is copied."""
    return np.moveaxis(sliding_window_view(np.ascontiguousarray(values, np.float32), HORIZON, axis=0), -1, 1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("path", help="a CSV file, which may be compressed")
    parser.add_argument("--year", type=int, default=2006, help="the year to forecast (default: 2006)")
    options = parser.parse_args()

    table = pd.read_csv(options.path, index_col="time", parse_dates=True).sort_index().asfreq("h")
    table = table.loc[: str(options.year)]
    inputs, target = features(table), np.log(table["demand"])
    past = table.index.year < options.year  # the scaling, too, sees only these rows
    center, spread = target[past].mean(), target[past].std()
    x = windows((inputs - inputs[past].mean()) / inputs[past].std())
    y = windows((target - center) / spread)

    complete = windows(inputs.notna().all(axis=1) & np.isfinite(target)).all(axis=1)
    starts = table.index[: len(x)]
    train = np.flatnonzero(complete & past[HORIZON - 1 :])  # from every hour: 24 times as many examples as days
    test = np.flatnonzero(complete & (starts.year == options.year) & (starts.hour == 0))
    if not len(train) or not len(test):
        parser.error(f"the file needs whole days both in {options.year} and before it")
    actual = windows(table["demand"])[test]

    print(f"{len(train):,} windows to learn from, {len(test)} days of {options.year} to forecast; {rv.info()}")
    for name, layers in NETWORKS.items():
        began = time.perf_counter()
        model = rv.Sequential(layers, input_shape=x.shape[1:], seed=0)
        optimizer = rv.AdamW(rv.OneCycle(3e-3), weight_decay=0.1)
        model.fit(x, y, rows=train, loss="mae", optimizer=optimizer, epochs=EPOCHS, batch_size=64)
        forecast = np.exp(center + spread * model.predict(x[test]))
        error = np.mean(np.abs(forecast - actual) / actual)
        print(f"{name:<14} MAPE {error:.2%} in {time.perf_counter() - began:.1f} s")


if __name__ == "__main__":
    main()
