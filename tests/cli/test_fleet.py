from pathlib import Path

import pandas as pd

FIT = "--models models --jobs 1 --horizon 6 --members 1 --epochs 1 --lookback 24"


def test_a_file_for_each_series(ranvier, load):
    Path("meters").mkdir()
    Path("meters/broken.csv").write_text("time,load\n")
    load[["load"]].to_csv("meters/north.csv.gz")
    outcome = ranvier(f"fleet fit meters {FIT}", status=3)
    assert "1 fitted, 0 skipped, 1 failed" in outcome.out
    assert "broken.csv: it has no rows" in outcome.err
    assert "0 fitted, 1 skipped" in ranvier(f"fleet fit meters {FIT}", status=3).out
    ranvier("fleet predict meters/north.csv.gz --models models")
    assert pd.read_csv("fleet_forecast.csv")["series"].tolist() == ["north"] * 6


def test_conflicting_rows_fail_their_own_series_alone(ranvier, load):
    pd.concat([load.assign(meter="01"), load.assign(meter="02"), load[:1].assign(meter="02", load=0)]).to_csv(
        "long.csv"
    )
    ranvier(f"fleet fit long.csv --series meter -t load {FIT}", status=3)
    assert pd.read_csv("fleet_report.csv")["status"].tolist() == ["fitted", "failed"]
    ranvier("fleet predict long.csv --series meter --models models", status=3)
    assert set(pd.read_csv("fleet_forecast.csv", dtype=str)["meter"]) == {"01"}


def test_a_garbled_number_fails_its_own_series_alone(ranvier, load):
    rows = pd.concat([load.assign(meter="A"), load.assign(meter="B")]).to_csv(sep=";", decimal=",").splitlines()
    rows[-5] = rows[-5].replace(",", ",,", 1)
    Path("long.csv").write_text("\n".join(rows))
    assert ",," in ranvier(f"fleet fit long.csv --series meter -t load {FIT}", status=3).err
    assert pd.read_csv("fleet_report.csv")["status"].tolist() == ["fitted", "failed"]
    ranvier("fleet predict long.csv --series meter --models models", status=3)
    assert abs(pd.read_csv("fleet_forecast.csv")["forecast"].mean() - load["load"].mean()) < 2 * load["load"].std()


def test_a_column_for_each_series_and_one_weather_forecast(ranvier, load):
    load.assign(other=10 * load["load"])[:-6].to_csv("wide.csv")
    load[["temperature"]].to_csv("weather.csv")
    ranvier(f"fleet fit wide.csv --known temperature {FIT}")
    ranvier("fleet predict wide.csv --future weather.csv --models models")
    means = pd.read_csv("fleet_forecast.csv").groupby("series")["forecast"].mean()
    assert list(means.index) == ["load", "other"]
    assert 9 < means["other"] / means["load"] < 11
