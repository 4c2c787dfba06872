"""A forecaster written by release 0.1.0 must open, and give the same, in every later release. Never write it again."""

import json
from pathlib import Path

import numpy as np
import pandas as pd

import ranvier as rv

FOLDER = Path(__file__).parent


def readings():
    """Twelve days with Easter, a clock change and a gap."""
    times = pd.date_range("2024-03-20", periods=24 * 12, freq="h", tz="Europe/Berlin")
    steps = np.arange(len(times))
    table = pd.DataFrame({"load": 120 + 20 * np.sin(steps / 3.82), "temperature": 10 + 5 * np.cos(steps / 17)}, times)
    return table.drop(times[230:245])


def test_a_stored_file_gives_what_it_did():
    forecast = rv.load(FOLDER / "Forecaster.safetensors").predict(readings()[:-24], readings())
    np.testing.assert_allclose(forecast, json.loads((FOLDER / "forecaster.json").read_text()), rtol=1e-4)
