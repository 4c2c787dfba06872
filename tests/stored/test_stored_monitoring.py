"""Files written by release 0.1.0 must open, and give the same, in every later release. Never write them again."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import ranvier as rv

FOLDER = Path(__file__).parent


def readings():
    """Forty seconds with an empty cell, missing rows, a spike and a frozen sensor."""
    time = np.arange(40.0)
    a = np.sin(time**2)
    table = pd.DataFrame({"a": a, "b": a**2 + 0.02 * np.cos(time**3)}, pd.date_range("2025", periods=40, freq="s"))
    table.iloc[5, 0], table.iloc[20, 1], table.iloc[30:, 0] = np.nan, 4.0, 0.5
    return table.drop(table.index[12:15])


@pytest.mark.parametrize(("kind", "method"), [("StateEstimator", "predict"), ("AnomalyDetector", "sensor_scores")])
def test_a_stored_file_gives_what_it_did(kind, method):
    expected, stored = (
        json.loads((FOLDER / "monitoring.json").read_text())[kind],
        rv.load(FOLDER / f"{kind}.safetensors"),
    )
    assert type(stored).__name__ == kind
    np.testing.assert_allclose(getattr(stored, method)(readings()), expected, rtol=1e-3, atol=1e-3)
