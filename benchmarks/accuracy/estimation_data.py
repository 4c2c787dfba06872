"""The battery runs and their protocol."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

INPUTS = ["Voltage", "Current", "Battery_Temp_degC"]
TRAINING_CYCLES = ["Cycle_1", "Cycle_2", "Cycle_3", "Cycle_4", "NN"]
TEST_CYCLES = ["HWFTa", "HWFTb", "LA92", "US06"]
CAPACITY_AH = 2.9
COLD_STARTS = (0.25, 0.5, 0.75)

Estimate = Callable[[pd.DataFrame], ArrayLike]


def battery_runs(folder: Path, cycles: list[str]) -> list[pd.DataFrame]:
    """Return one table per drive cycle, with the state of charge in percent as "soc"."""
    tables = [pd.read_csv(folder / "battery" / f"25degC_{cycle}_1Hz.csv.gz") for cycle in cycles]
    return [table[INPUTS].assign(soc=100 * (1 + table["Ah"] / CAPACITY_AH)) for table in tables]


def battery_errors(estimate: Estimate, runs: list[pd.DataFrame]) -> dict[str, float]:
    """Return the MAE in points, as the mean over whole runs and over runs joined part of the way through."""

    def error(run: pd.DataFrame) -> float:
        return float(np.abs(np.asarray(estimate(run[INPUTS])) - run["soc"].to_numpy()).mean())

    joined_late = [run.iloc[int(share * len(run)) :] for run in runs for share in COLD_STARTS]
    return {
        "MAE": float(np.mean([error(run) for run in runs])),
        "cold MAE": float(np.mean([error(run) for run in joined_late])),
    }
