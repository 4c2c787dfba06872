"""NHITS as a peer. Run by the Python of an environment that has neuralforecast, so it imports nothing of ranvier.

python nhits.py FOLDER reads job.json and table.csv there, and writes forecast.csv and times.json.
"""

from __future__ import annotations

import json
import sys
import time
from pathlib import Path
from statistics import median

import pandas as pd
from neuralforecast import NeuralForecast
from neuralforecast.losses.pytorch import MAE, MQLoss
from neuralforecast.models import NHITS

LOOKBACK = 168


def main(folder: Path) -> None:
    job = json.loads((folder / "job.json").read_text())
    table = pd.read_csv(folder / "table.csv", parse_dates=["ds"]).assign(unique_id=0)
    first, horizon, quantiles = job["first"], job["horizon"], job["quantiles"]
    model = NHITS(
        h=horizon,
        input_size=LOOKBACK,
        futr_exog_list=[name for name in table if name not in ("ds", "y", "unique_id")],
        loss=MQLoss(quantiles=quantiles) if quantiles else MAE(),
        max_steps=job["steps"],
        accelerator="cpu",
        logger=False,
        enable_progress_bar=False,
        enable_model_summary=False,
    )
    forecaster = NeuralForecast([model], freq="h")
    start = time.perf_counter()
    forecaster.fit(table[:first])
    fit_seconds = time.perf_counter() - start

    forecasts, seconds = [], []
    for origin in range(first, len(table), horizon):
        history, future = table[origin - LOOKBACK : origin], table[origin : origin + horizon].drop(columns="y")
        start = time.perf_counter()
        forecasts.append(forecaster.predict(history, futr_df=future))
        seconds.append(time.perf_counter() - start)
    pd.concat(forecasts).drop(columns=["unique_id", "ds"]).to_csv(folder / "forecast.csv", index=False)
    (folder / "times.json").write_text(json.dumps({"fit s": fit_seconds, "predict ms": 1e3 * median(seconds)}))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
