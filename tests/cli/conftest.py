import shlex
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

from ranvier.cli import main


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def ranvier(tmp_path, monkeypatch, capsys):
    """Run a command line in an empty folder. Plots are built, but drawn only with `draw`, which is slow."""
    monkeypatch.chdir(tmp_path)

    def run(line, status=0, draw=False):
        with monkeypatch.context() as patch:
            if not draw:
                patch.setattr(Figure, "savefig", lambda *_, **__: None)
            outcome = Outcome(main(shlex.split(line)), *capsys.readouterr())
        assert outcome.status == status, outcome.err
        return outcome

    return run


@pytest.fixture
def load(tmp_path):
    """Twelve days of load and temperature, also written to load.csv."""
    times = pd.date_range("2024-01-01", periods=24 * 12, freq="h", name="time")
    wave = np.sin(times.hour.to_numpy() / 24 * 2 * np.pi)
    table = pd.DataFrame({"load": 100 + 20 * wave, "temperature": np.arange(len(times)) % 17}, times).round(2)
    table.to_csv(tmp_path / "load.csv")
    return table
