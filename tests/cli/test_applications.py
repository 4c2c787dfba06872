from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import ranvier as rv


def write_wave(path, amplitude, seed, rate=1000):
    seconds = np.arange(rate // 25) / rate
    current = amplitude * np.sin(2 * np.pi * 50 * seconds) + np.random.default_rng(seed).normal(0, 0.05, len(seconds))
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    pd.DataFrame({"Time (ms)": 1000 * seconds, "IA": current}).round(4).to_csv(path, index=False)


def test_classify(ranvier):
    for seed in range(8):
        write_wave(f"records/{'fault' if seed % 2 else 'normal'}/{seed}.csv", 5 if seed % 2 else 1, seed)
    write_wave("new/a.csv", 5, 10, rate=2000)
    write_wave("new/b.csv", 1, 11)
    ranvier("classify new --train records --save relay.safetensors")
    assert pd.read_csv("predicted_labels.csv")["label"].tolist() == ["fault", "normal"]
    assert rv.load("relay.safetensors").sample_rate_ == pytest.approx(1000)
    assert "new/b.csv: normal" in ranvier("classify new/b.csv --model relay.safetensors").out

    Path("records/labels.csv").write_text(
        "File;Label\n"
        + "".join(f"{path.parent.name}\\{path.name};0{int(path.stem) % 2}\n" for path in Path("records").glob("*/*"))
    )
    ranvier("classify --train records/labels.csv")
    assert rv.load("classifier.safetensors").classes_.tolist() == ["00", "01"]
    assert pd.read_csv("confusion.csv").shape == (2, 3)

    Path("records/sag").mkdir()
    assert "records/sag holds no file" in ranvier("classify --train records", status=1).err


def test_estimate_on_tables_without_dates(ranvier):
    cases = pd.DataFrame(np.random.default_rng(0).uniform(size=(220, 2)), columns=["P", "Q"])
    cases["V"] = 1 - 0.05 * cases["P"] - 0.02 * cases["Q"]
    cases[:200].to_csv("cases.csv", index=False)
    cases[200:].to_csv("checked.csv", index=False)
    cases[200:].drop(columns="V").to_csv("new.csv", index=False)
    out = ranvier("estimate checked.csv --train cases.csv -t V --no-history --members 2 --epochs 2 --save v.model").out
    assert "MAE" in out
    ranvier("estimate new.csv --model v.model")
    np.testing.assert_allclose(pd.read_csv("new_estimate.csv")["V"], cases["V"][200:], atol=2e-3)
    assert "cannot go with --model" in ranvier("estimate new.csv --model v.model -t P", status=1).err
    assert "did you mean 'V'" in ranvier("estimate new.csv --train cases.csv -t v", status=1).err


def test_monitor(ranvier):
    times = pd.date_range("2024-01-01", periods=500, freq="min", name="time")
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(500, 2)), times, ["flow", "=heat"]).assign(
        row=range(500)
    )
    table.iloc[440:470, 1] += 20
    table.to_csv("pump.csv")
    ranvier("monitor pump.csv --normal-until '2024-01-01 06:40' --ignore row --save pump.model")
    events = pd.read_csv("pump_events.csv", parse_dates=["start"])
    worst = events.loc[events["peak"].idxmax()]
    assert times[440] <= worst["start"] < times[450]
    assert worst["sensors"].startswith("'=heat")
    table[:400].to_csv("calm.csv")
    assert "Events: 0" in ranvier("monitor calm.csv --model pump.model").out
    assert "--normal-rows" in ranvier("monitor pump.csv", status=1).err
