"""The memory and time of a forecaster on long tables: `python -m benchmarks.forecast_memory`.

The tables are simulated. Memory is the peak that NumPy and Python take beyond the table.
"""

from __future__ import annotations

import time
import tracemalloc

import numpy as np
import pandas as pd

from ranvier.power import Forecaster

LOOKBACK = 336


def simulated(rows: int) -> pd.DataFrame:
    """Return quarter-hourly load that follows the time of day and the temperature."""
    random, day = np.random.default_rng(0), np.arange(rows) / 96
    temperature = 10 * np.sin(2 * np.pi * day / 365) + random.normal(size=rows)
    load = 100 + 20 * np.sin(2 * np.pi * day) + abs(temperature) + random.normal(size=rows)
    return pd.DataFrame({"load": load, "temperature": temperature}, pd.date_range("1990", periods=rows, freq="15min"))


def main() -> None:
    print(f"{'rows':>12}{'table MB':>10}{'windows MB':>12}{'fit peak MB':>13}{'fit s':>8}")
    for rows in (100_000, 1_000_000, 4_000_000):
        table = simulated(rows)
        forecaster = Forecaster("load", 96, known="temperature", lookback=LOOKBACK, verbose=False)
        tracemalloc.start()
        start = time.perf_counter()
        forecaster.fit(table)
        seconds, peak = time.perf_counter() - start, tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        size, windows = table.memory_usage().sum(), rows * LOOKBACK * table.shape[1] * 4
        print(f"{rows:>12,}{size / 1e6:>10.0f}{windows / 1e6:>12,.0f}{peak / 1e6:>13.0f}{seconds:>8.1f}")


if __name__ == "__main__":
    main()
