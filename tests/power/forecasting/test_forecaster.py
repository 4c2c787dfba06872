import copy
import pickle

import numpy as np
import pandas as pd
import pytest

import ranvier as rv
from ranvier.power import Forecaster, score
from ranvier.power.forecasting.columns import Column, wind_speeds
from ranvier.storage import Record

START = "2024-02-26"
QUANTILES = ["q0.1", "q0.5", "q0.9"]


def test_a_backtest_comes_near_the_noise_and_far_below_the_naive_forecast(fitted, table):
    result = fitted.backtest(table, START)
    assert list(result) == ["forecast", *QUANTILES, "origin", "actual", "naive"]
    assert result.index.equals(table[START:].index)
    np.testing.assert_array_equal(result["actual"], table["load"][START:])
    np.testing.assert_array_equal(result["naive"], table["load"].shift(168)[START:])
    errors = score(result)
    assert errors["MAE"] < 1.3  # the noise alone gives 0.8
    assert errors["naive MAE"] > 5
    assert fitted.report.validation_mae == pytest.approx(errors["MAE"], rel=0.35)


def test_predict_gives_what_the_backtest_gave(fitted, table):
    expected = fitted.backtest(table, START).loc["2024-03-05", ["forecast", *QUANTILES]]
    pd.testing.assert_frame_equal(fitted.predict(table[:"2024-03-04"], table["2024-03-05":]), expected, rtol=1e-5)


def test_the_future_may_be_the_rows_without_a_target(fitted, table):
    expected = fitted.predict(table[:"2024-03-04"], table["2024-03-05":])
    table.loc["2024-03-05":, "load"] = np.nan
    pd.testing.assert_frame_equal(fitted.predict(table), expected)


def test_origins_are_a_step_apart_and_the_last_horizon_may_be_short(fitted, table):
    result = fitted.backtest(table, "2024-03-09 18:00", step="12h")
    assert result.groupby("origin").size().tolist() == [24, 18, 6]
    assert result["origin"].iloc[0] == result.index[0] == pd.Timestamp("2024-03-09 18:00")


def test_a_backtest_on_the_training_rows_warns(fitted, table):
    with pytest.warns(UserWarning, match="learnt from times up to 2024-02-25 23:00"):
        fitted.backtest(table, "2024-02-20")


def test_a_history_shorter_than_the_lookback_still_forecasts(fitted, table):
    forecast = fitted.predict(table["2024-03-03":"2024-03-04"], table["2024-03-05":])["forecast"]
    yesterday = table["load"].diff(24)[START:].abs().mean()
    assert (forecast - table["load"]).abs().mean() < 0.4 * yesterday


@pytest.mark.parametrize(
    ("freq", "days", "horizon", "steps"),
    [
        ("5min", 16, None, 288),
        ("15min", 20, "90min", 6),
        ("h", 40, 1, 1),
        ("h", 40, 101, 101),
        ("D", 200, None, 7),
        ("7D", 700, 3, 3),
    ],
)
def test_any_step_and_horizon(fit, simulate, freq, days, horizon, steps):
    table = simulate(days, freq=freq)
    result = fit(table[:-steps], horizon=horizon, known="temperature").predict(table[:-steps], table)
    assert result.index.equals(table.index[-steps:])
    assert (result["forecast"] - table["load"]).abs().mean() < 0.5 * table["load"].std()


def test_a_table_of_one_day_gets_a_shorter_default_horizon(fit, simulate):
    table = simulate(1, freq="5min")
    assert len(fit(table).predict(table).dropna()) == 72


@pytest.mark.parametrize("network", ["mlp", "tcn", "gru", "lstm", [rv.RNN(4)], lambda past: rv.Dense(2)(past)])
def test_every_network_learns_and_is_saved(fit, table, network, tmp_path):
    forecaster = fit(table[:"2024-02-25"], known="temperature", network=network, epochs=3)
    result = forecaster.backtest(table, START)
    assert score(result)["MAE"] < 0.5 * score(result)["naive MAE"]
    forecaster.save(tmp_path / "f")
    pd.testing.assert_frame_equal(rv.load(tmp_path / "f").backtest(table, START), result, check_exact=True)


def test_a_past_column_informs_the_first_leads(fit, table):
    table["signal"] = np.random.default_rng(1).normal(size=len(table))
    table["load"] = 10 * table["signal"].shift(1)
    errors = score(fit(table[:"2024-02-25"], horizon=1, past="signal", epochs=6).backtest(table, START))
    assert errors["MAE"] < 0.2 * errors["naive MAE"]


def test_categories_are_learnt_and_a_new_one_is_allowed(fit, table):
    table["shift"] = np.random.default_rng(1).choice(["idle", "one", "two"], len(table))
    table["load"] += table["shift"].map({"idle": 0, "one": 60, "two": 20})
    forecaster = fit(table[:"2024-02-25"], known=["temperature", "shift"])
    assert score(forecaster.backtest(table, START))["MAE"] < 3
    assert forecaster.predict(table[:-24], table.assign(shift="three")).notna().all(axis=None)


def test_wind_components_give_their_speed():
    names = ["U100", "V100", "10u", "10v", "wind_u", "wind_v", "sun", "svn", "u"]
    speeds = wind_speeds([Column(name) for name in names])
    assert [(each.name, each.across) for each in speeds] == [("U100", "V100"), ("10u", "10v"), ("wind_u", "wind_v")]
    assert speeds[0].read(pd.DataFrame({"U100": [3], "V100": [-4]})).tolist() == [5]


def test_holidays_are_learnt(fit, simulate):
    table = simulate(1100, start="2021-01-01", freq="D")
    closed = [f"{year}-{day}" for year in (2021, 2022, 2023) for day in ("01-01", "05-01", "10-03", "12-25", "12-26")]
    table.loc[pd.to_datetime(closed), "load"] -= 50
    result = fit(table[:"2023-09"], known="temperature", holidays="DE", epochs=None).backtest(table, "2023-10-01")
    assert abs(result["forecast"] - result["actual"])[["2023-10-03", "2023-12-26"]].max() < 15


def test_one_model_serves_series_of_any_size_and_span(fit, simulate):
    small, large = (
        simulate(seed=1).assign(zone="small"),
        simulate(seed=2)["2024-01-20":"2024-03-08"].assign(zone="large"),
    )
    large["load"] *= 1000
    table = pd.concat([small, large]).sample(frac=1, random_state=0)
    forecaster = fit(table[table.index < START], known="temperature", series="zone")
    assert (forecaster.backtest(table, START).groupby("zone").apply(score, include_groups=False)["MAPE"] < 2).all()
    result = forecaster.predict(table, simulate(80)[["temperature"]])
    assert result.reset_index().groupby("zone")["index"].min().astype(str).tolist() == ["2024-03-09", "2024-03-11"]
    with pytest.raises(ValueError, match="not fitted on series 'smal'; did you mean 'small'"):
        forecaster.backtest(small.assign(zone="smal"), START)


@pytest.mark.parametrize("validation", [0.2, START])
def test_validation_rows_are_never_learnt(fit, table, validation):
    def forecast(table):
        return fit(table, validation=validation, network="mlp", epochs=1).predict(table[:"2024-02-20"])

    changed = table.copy()
    changed.loc[START:, "load"] += 5
    pd.testing.assert_frame_equal(forecast(changed), forecast(table), check_exact=True)


def test_the_same_seed_gives_the_same_file(fit, table, tmp_path):
    for name, seed in (("a", 1), ("b", 1), ("c", 2)):
        fit(table[:500], seed=seed, members=2).save(tmp_path / name)
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes() != (tmp_path / "c").read_bytes()


def test_saving_pickling_and_copying_keep_everything(fitted, table, tmp_path):
    fitted.save(tmp_path / "f")
    for twin in (rv.load(tmp_path / "f"), pickle.loads(pickle.dumps(fitted)), copy.deepcopy(fitted)):
        assert (repr(twin), twin.report) == (repr(fitted), fitted.report)
        pd.testing.assert_frame_equal(
            twin.predict(table[:-24], table), fitted.predict(table[:-24], table), check_exact=True
        )


@pytest.mark.parametrize(
    "array", ["predictor/linear", "predictor/widths", "reader/encoding/jumps", "reader/encoding/limits"]
)
def test_a_record_whose_parts_disagree_is_refused(fitted, array):
    description, arrays = fitted.to_record()
    with pytest.raises(ValueError, match="not match"):
        Forecaster.from_record(Record(description, arrays | {array: arrays[array][1:]}))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"horizon": 0}, "horizon must be a whole number"),
        ({"horizon": "soon"}, "duration such as"),
        ({"horizon": "90min"}, "not a whole number of steps of 1 hour"),
        ({"horizon": 1000}, "needs at least 2,000"),
        ({"quantiles": (10, 90)}, "between 0 and 1"),
        ({"bounds": (1, 0)}, r"bounds must be \(least, greatest\)"),
        ({"bounds": (0, 1)}, "leave out much of 'load'"),
        ({"holidays": "Atlantis"}, "no holidays for 'Atlantis'"),
        ({"network": "gur"}, "did you mean 'gru'"),
        ({"known": "Temperature"}, "did you mean 'temperature'"),
        ({"known": "load"}, "'load' is named twice"),
        ({"validation": "2030-01-01"}, "too little to validate"),
        ({"validation": 5}, "share between 0 and 1"),
    ],
)
def test_bad_settings_name_their_cause(fit, table, settings, message):
    with pytest.raises(ValueError, match=message):
        fit(table, **settings)


def test_calls_out_of_turn_name_their_cause(fitted, table):
    with pytest.raises(ValueError, match="not fitted"):
        Forecaster("load").predict(table)
    with pytest.raises(ValueError, match="the table ends at 2024-03-10 23:00"):
        fitted.backtest(table, "2025-01-01")


@pytest.mark.parametrize("time", ["01.03.2024", "03/01/2024", "1-3-24 06:00"])
def test_a_date_that_reads_two_ways_is_refused(fitted, fit, table, time):
    with pytest.raises(ValueError, match="start must be a time with the year first"):
        fitted.backtest(table, time)
    with pytest.raises(ValueError, match="year first"):
        fit(table, validation=time)
