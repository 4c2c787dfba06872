import csv
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import ranvier as rv
from ranvier import cli
from ranvier.cli import demo

QUICK = "--members 1 --epochs 1 --lookback 24"


def test_forecast_equals_fit_then_predict(ranvier, load):
    out = ranvier(f"forecast load.csv -t load --horizon 6h {QUICK}").out
    assert "288 rows" in out
    assert "seasonal naive" in out
    forecast = pd.read_csv("load_forecast.csv", index_col="time")
    assert list(forecast) == ["forecast", "q0.1", "q0.5", "q0.9"]
    assert list(forecast.index) == [f"2024-01-13 0{hour}:00:00" for hour in range(6)]
    ranvier(f"fit load.csv -t load --horizon 6 {QUICK}")
    ranvier("predict load.safetensors load.csv -o again.csv")
    assert Path("again.csv").read_text() == Path("load_forecast.csv").read_text()
    np.testing.assert_allclose(forecast["forecast"], rv.load("load.safetensors").predict(load)["forecast"], rtol=1e-6)
    assert "Forecaster('load', horizon=6" in ranvier("info load.safetensors").out
    assert "needs AnomalyDetector" in ranvier("monitor load.csv --model load.safetensors", status=1).err


def test_known_columns_from_a_second_file(ranvier, load):
    load[:-24].to_csv("past.csv")
    load[["temperature"]][-24:].to_csv("weather.csv")
    ranvier(f"forecast past.csv --known temperature --future weather.csv --quantiles none {QUICK}")
    assert pd.read_csv("past_forecast.csv").shape == (24, 2)


def test_backtest_learns_nothing_from_its_test_period(ranvier, load):
    outcome = ranvier(f"backtest load.csv -t load --start 2024-01-12 {QUICK}")
    assert "264 rows" in outcome.out
    assert outcome.err == ""
    result = pd.read_csv("load_backtest.csv")
    assert result["actual"].tolist() == load["load"][-24:].tolist()
    assert f"{(result['forecast'] - result['actual']).abs().mean():.4g}" in outcome.out


def test_demo(ranvier, monkeypatch):
    monkeypatch.setattr(demo, "DAYS", 30)
    assert "seasonal naive" in ranvier("demo --members 1 --epochs 1").out
    assert len(pd.read_csv("ranvier-demo/forecast.csv")) == 24
    assert Path("ranvier-demo/backtest.png").exists()


def test_info(ranvier, load):
    assert "instruction set" in ranvier("info").out
    load.drop(load.index[5:8]).to_csv("gap.csv")
    out = ranvier("info gap.csv").out
    assert "gaps: 1, the longest 4:00:00" in out
    assert "80 to 120" in out


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("forecast nothing.csv", 1, "nothing.csv: No such file"),
        ("forecast load.csv", 1, "--target; the table has 'load', 'temperature'"),
        ("forecast load.csv -t laod", 1, "did you mean 'load'?"),
        ("forecast load.csv --known temp", 1, "did you mean 'temperature'?"),
        ("forecast load.csv --known temperature", 1, "--future"),
        ("forecast load.csv -t load --quantiles low", 1, "--quantiles"),
        ("forecast load.csv --time none", 1, "found no dates"),
        ("forecast dates.csv", 1, "give --dayfirst or --monthfirst"),
        ("forecast load.csv -o missing/out.csv", 1, "does not exist"),
        ("forecast load.csv --plot out.bmp", 1, ".png"),
        ("forecast load.csv --save load_forecast.csv", 1, "the same file"),
        ("forecast load.csv --horizn 3", 2, "--horizon"),
        ("backtest load.csv -t load --start 01/02/2024", 1, "written like 2024-06-30"),
        ("backtest load.csv -t load --start 2030-01-01", 1, "no later than"),
        ("predict load.csv load.csv", 1, "not a ranvier file"),
        ("forcast", 2, "No such command"),
    ],
)
def test_a_mistake_gets_one_line(ranvier, load, line, status, message):
    Path("dates.csv").write_text("day,load\n01/02/2024,1\n01/03/2024,2\n")
    (error,) = ranvier(line, status).err.splitlines()
    assert message in error
    assert sorted(os.listdir()) == ["dates.csv", "load.csv"]


@pytest.mark.parametrize("output", ["-o ./load.csv", "-o link.csv", "-o hard.csv", "--save load.csv"])
def test_no_input_is_overwritten(ranvier, load, output):
    os.symlink("load.csv", "link.csv")
    os.link("load.csv", "hard.csv")
    before = Path("load.csv").read_bytes()
    assert "is an input" in ranvier(f"forecast load.csv -t load {output}", status=1).err
    assert Path("load.csv").read_bytes() == before


def test_names_stay_text(ranvier, load):
    names = ["=1+1", "a;@SUM(A1)", "\x1b[2J $\\frac$"]
    table = pd.concat([load[["load"]].assign(**{"+zone": name}) for name in names])
    table.rename(columns={"load": "\x1b[31m$^$"}).to_csv("zones.csv")
    outcome = ranvier(f"forecast zones.csv --series +zone {QUICK}", draw=True)
    assert "\x1b" not in outcome.out + outcome.err
    assert Path("zones_forecast.png").read_bytes().startswith(b"\x89PNG")
    with open("zones_forecast.csv", newline="") as file:
        assert {row[1] for row in csv.reader(file)} == {"'+zone", "'=1+1", "a;'@SUM(A1)", names[2]}


def test_without_the_extra_one_line_names_the_packages(ranvier, monkeypatch):
    monkeypatch.setattr(cli, "find_spec", lambda module: None if module in ("sklearn", "typer") else module)
    (error,) = ranvier("demo", status=1).err.splitlines()
    assert error.endswith("pip install scikit-learn typer")


def test_as_a_module():
    result = subprocess.run([sys.executable, "-m", "ranvier"], capture_output=True, text=True, check=True)
    assert "backtest" in result.stdout
