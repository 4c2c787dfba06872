"""What an engineer would otherwise write to estimate the state of charge. Each fits, and returns its estimator."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from benchmarks.accuracy.estimation_data import INPUTS, Estimate

SPANS = (5, 20, 60, 200, 600)
CROP_ROWS, CROPS_PER_BATCH, LSTM_UPDATES = 1000, 16, 1200


def ridge(runs: list[pd.DataFrame]) -> Estimate:
    from sklearn.linear_model import RidgeCV
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    return _on_running_means(make_pipeline(StandardScaler(), RidgeCV()), runs)


def lightgbm(runs: list[pd.DataFrame]) -> Estimate:
    from lightgbm import LGBMRegressor

    return _on_running_means(LGBMRegressor(n_estimators=500, learning_rate=0.05, random_state=0, verbose=-1), runs)


def _on_running_means(model: Any, runs: list[pd.DataFrame]) -> Estimate:
    def features(run: pd.DataFrame) -> pd.DataFrame:
        means = [run[["Voltage", "Current"]].ewm(span=rows).mean().add_suffix(f"_{rows}") for rows in SPANS]
        return pd.concat([run[INPUTS], *means], axis=1)

    model.fit(pd.concat(map(features, runs)), pd.concat(run["soc"] for run in runs))
    return lambda run: model.predict(features(run))


def pytorch_lstm(runs: list[pd.DataFrame]) -> Estimate:
    """An LSTM of 64 units, trained on random crops so that it learns to start anywhere."""
    import torch

    torch.manual_seed(0)
    random = np.random.default_rng(0)
    everything = pd.concat(runs)
    mean, spread = everything.mean(), everything.std()
    scaled = [torch.tensor(((run - mean) / spread)[[*INPUTS, "soc"]].to_numpy(np.float32)) for run in runs]
    lstm, head = torch.nn.LSTM(len(INPUTS), 64, batch_first=True), torch.nn.Linear(64, 1)
    weights = [*lstm.parameters(), *head.parameters()]
    optimizer = torch.optim.Adam(weights)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 1e-2, total_steps=LSTM_UPDATES)
    for _ in range(LSTM_UPDATES):
        picked = [scaled[index] for index in random.integers(len(scaled), size=CROPS_PER_BATCH)]
        batch = torch.stack([run.narrow(0, random.integers(len(run) - CROP_ROWS + 1), CROP_ROWS) for run in picked])
        optimizer.zero_grad()
        torch.nn.functional.l1_loss(head(lstm(batch[..., :-1])[0]), batch[..., -1:]).backward()
        torch.nn.utils.clip_grad_norm_(weights, 1.0)
        optimizer.step()
        schedule.step()

    def estimate(run: pd.DataFrame) -> NDArray[np.float64]:
        x = torch.tensor(((run[INPUTS] - mean[INPUTS]) / spread[INPUTS]).to_numpy(np.float32))
        with torch.no_grad():
            return head(lstm(x[None])[0]).numpy().ravel() * spread["soc"] + mean["soc"]

    return estimate
