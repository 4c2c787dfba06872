"""Scales, spikes, bounds, calibration, and that no forecast sees its future."""

import numpy as np
import pandas as pd
import pytest

from ranvier.power import score

START = "2024-02-26"


def solar(table):
    sun = np.sin(2 * np.pi * (table.index.hour - 6) / 24).to_numpy().round(9).clip(0)
    return table.assign(load=(sun * (table["temperature"] / 12 + table["load"] % 1 / 5)).clip(0, 1))


def test_huge_targets_and_a_constant_column_cost_no_skill(fit, table):
    def error(table):
        return score(fit(table[:"2024-02-25"], known=["temperature", "fixed"]).backtest(table, START))["MAE"]

    table["fixed"] = 7.0
    assert error(table) < 2
    assert error(table.assign(load=1e6 * table["load"] + 1e9)) / 1e6 == pytest.approx(error(table), rel=0.02)


def test_a_constant_target_is_forecast_exactly_and_followed_when_it_moves(fit, table):
    forecaster = fit(table.assign(load=5.0), quantiles=(0.1, 0.9))
    assert (forecaster.predict(table.assign(load=5.0)) == 5).all(axis=None)
    np.testing.assert_allclose(forecaster.predict(table.assign(load=9.0)), 9, rtol=1e-5)


def test_a_new_level_is_followed(fitted, table):
    table["load"] += 300
    assert score(fitted.backtest(table, START))["MAE"] < 4


def test_a_trend_is_followed(fit, table):
    table["load"] += np.arange(len(table)) / 12
    errors = score(fit(table[:"2024-02-11"], known="temperature", members=2, epochs=None).backtest(table, START))
    assert errors["MAE"] < 0.25 * errors["naive MAE"]


@pytest.mark.parametrize("bounds", [(0, 1), (None, None)])
def test_quantiles_keep_their_order_their_bounds_and_the_night(fit, table, bounds):
    table, levels = solar(table), (0.01, 0.1, 0.45, 0.5, 0.55, 0.9, 0.99)
    result = fit(table[:"2024-02-25"], known="temperature", quantiles=levels, bounds=bounds).backtest(table, START)
    quantiles = result.filter(regex="^q")
    assert (np.diff(quantiles) >= 0).all()
    assert quantiles.equals(quantiles.clip(*bounds))
    assert (quantiles.between_time("18:00", "06:00") == 0).all(axis=None)
    assert quantiles.at_time("12:00")["q0.5"].mean() > 0.5


def test_quantiles_are_calibrated(fitted, simulate):
    errors = score(fitted.backtest(simulate(140, seed=5), START))
    assert 73 < errors["coverage"] < 90


def test_spikes_are_counted_and_shrugged_off(fit, table):
    def error(dirty):
        forecaster = fit(dirty[:"2024-02-25"], known="temperature")
        return (forecaster.backtest(dirty, START)["forecast"] - table["load"]).abs().mean(), forecaster.report.spikes

    dirty = table.copy()
    dirty.iloc[[300, 700, 701, 1100, 1367, 1500], 0] = [-9999, 1e30, 1e30, 400, 400, -9999]
    (clean_error, none), (dirty_error, some) = error(table), error(dirty)
    assert (none, some) == (0, 4)
    assert dirty_error < 1.15 * clean_error


@pytest.mark.parametrize("zone", [None, "America/New_York"])
def test_a_forecast_keeps_its_bits_whatever_follows_its_origin(fit, simulate, zone):
    random, table = np.random.default_rng(0), simulate(80, zone=zone)
    table["price"] = random.normal(size=len(table))
    table.loc[random.random(len(table)) < 0.1, ["load", "price"]] = np.nan
    forecaster = fit(table[:"2024-02-25"], horizon=30, known="temperature", past="price", quantiles=(0.1, 0.9))
    for origin in table.index[[1400, 1660, 1680, 1700]]:  # the clocks change at row 1,658
        table.loc[origin - pd.Timedelta(hours=1), "load"] = random.choice([np.nan, 900])
        changed, later = table.copy(), table.index >= origin
        changed.loc[later, ["load", "price"]] = random.choice([np.nan, 0, 900, 1e9], (later.sum(), 2))
        changed.iloc[-1] = 1.0
        before, after = (forecaster.backtest(each, origin)[:30].drop(columns="actual") for each in (table, changed))
        pd.testing.assert_frame_equal(before, after, check_exact=True)
