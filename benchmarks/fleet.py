"""Time a fleet of simulated meters on one and on two one-thread Dask workers: python -m benchmarks.fleet."""

import argparse
import tempfile
import time

import numpy as np
import pandas as pd
from distributed import LocalCluster

from ranvier.power import Fleet, Forecaster


def simulated_meters(count: int, days: int, seed: int) -> dict[str, pd.DataFrame]:
    """Return hourly readings, each meter with its own size, evening peak and noise."""
    random = np.random.default_rng(seed)
    times = pd.date_range("2024-01-01", periods=24 * days, freq="h")
    peaks = np.exp(-(((times.hour.to_numpy() - random.uniform(17, 21, (count, 1))) / 3) ** 2))
    readings = random.uniform(0.2, 2, (count, 1)) * (0.5 + peaks) * random.lognormal(0, 0.15, peaks.shape)
    return {f"meter {number}": pd.DataFrame({"kWh": row}, times) for number, row in enumerate(readings)}


def seconds_to_fit(forecaster: Forecaster, meters: dict[str, pd.DataFrame], workers: int) -> float:
    """Time `Fleet.fit`, saving included, on a cluster that is up and has done its imports."""
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    cluster = LocalCluster(n_workers=workers, preload=["ranvier.power.fleet"], **options)
    with cluster, tempfile.TemporaryDirectory() as folder:
        began = time.perf_counter()
        report = Fleet(folder, scheduler=cluster.scheduler_address).fit(forecaster, meters)
        seconds = time.perf_counter() - began
    if (report["status"] != "fitted").any():
        raise RuntimeError(report["error"].dropna().iloc[0])
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--series", type=int, default=200)
    parser.add_argument("--days", type=int, default=28)
    parser.add_argument("--members", type=int, help="networks for each series; by default the forecaster's own number")
    options = parser.parse_args()
    meters = simulated_meters(options.series, options.days, seed=0)
    forecaster = Forecaster("kWh", members=options.members)
    seconds = {}
    for workers in (1, 2):
        seconds[workers] = seconds_to_fit(forecaster, meters, workers)
        print(
            f"{options.series} series of {options.days} days, workers={workers}: {seconds[workers]:.1f} s", flush=True
        )
    print(f"two workers are {seconds[1] / seconds[2]:.2f} times as fast as one")


if __name__ == "__main__":
    main()
