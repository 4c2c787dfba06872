"""Tables as they really come: gaps, repeats, clock changes, stray stamps and futures out of order."""

import numpy as np
import pandas as pd
import pytest

from ranvier.power import score
from ranvier.power.forecasting import time_step

START = "2024-02-26"


def test_missing_rows_are_gaps_and_are_counted(fit, table):
    kept = np.random.default_rng(0).random(len(table)) > 0.2
    kept[[0, 5, 6, 1343, -1]], kept[600:1000] = True, False
    table.iloc[5, 0] = np.inf
    table.iloc[6, 1] = np.nan
    forecaster = fit(table[kept][:"2024-02-25"], known="temperature")
    assert (forecaster.report.missing_rows, forecaster.report.missing_values) == ((~kept[:1344]).sum(), 2)
    assert "2 missing values" in str(forecaster.report)
    result = forecaster.backtest(table[kept], START)
    pd.testing.assert_frame_equal(result, forecaster.backtest(table[kept].reindex(table.index), START))
    assert result[["forecast", "naive"]].notna().all(axis=None)
    assert score(result)["MAE"] < 2.5


def test_a_gap_longer_than_the_lookback_gives_no_nan(fitted, table):
    result = fitted.backtest(table.drop(table["2024-02-01":"2024-03-03"].index), START)
    assert result.drop(columns="actual").notna().all(axis=None)


def test_order_equal_repeats_and_types_change_nothing(fitted, table):
    expected = fitted.backtest(table, START)
    untidy = pd.concat([table, table[-300:-200]]).sample(frac=1, random_state=0)
    untidy = untidy.astype({"load": "Float64", "temperature": object}).assign(remark="text")
    untidy.index = untidy.index.as_unit("s")
    untouched = untidy.copy()
    pd.testing.assert_frame_equal(fitted.backtest(untidy, START), expected)
    pd.testing.assert_frame_equal(untidy, untouched)


def test_conflicting_repeats_name_the_time(fit, table):
    assert fit(pd.concat([table, table[10:13]])).report.repeated_rows == 3
    with pytest.raises(ValueError, match=r"2024-01-01 10:00:00 occurs 2 times with different values of 'load'$"):
        fit(pd.concat([table, table[10:11] + 1]))
    with pytest.raises(ValueError, match="series="):
        fit(pd.concat([table, table + 1]))


@pytest.mark.parametrize(
    ("start", "day", "hours"), [("2024-02-01", "2024-03-31", 23), ("2024-09-01", "2024-10-27", 25)]
)
def test_clock_changes_lose_and_move_nothing(fit, simulate, start, day, hours):
    table = simulate(start=start, zone="Europe/Berlin")
    first = table.loc[day].index[0]
    forecaster = fit(table[table.index < first], known="temperature")
    result = forecaster.backtest(table, day)
    assert (len(result.loc[day]), str(result.index.tz), str(result["origin"].dt.tz)) == (hours, *["Europe/Berlin"] * 2)
    np.testing.assert_array_equal(result["actual"], table["load"][first:])
    assert score(result)["MAE"] < 2  # an hour's slip would cost 3.3

    in_utc = forecaster.backtest(table.tz_convert("UTC"), first)
    assert str(in_utc.index.tz) == "UTC"
    np.testing.assert_array_equal(in_utc["forecast"], result["forecast"])

    without_zone = forecaster.backtest(table.tz_localize(None), day)
    expected = table["load"][first:].tz_localize(None).groupby(level=0).mean()
    np.testing.assert_allclose(without_zone["actual"].dropna(), expected)
    assert without_zone["actual"].dropna().index.equals(expected.index)
    local = table.tz_localize(None)
    assert forecaster.predict(local[local.index < day], local).notna().all(axis=None)


def test_days_stay_at_local_midnight(fit, simulate):
    table = simulate(300, freq="D", zone="Europe/Berlin")
    forecaster = fit(table)
    assert forecaster.report.off_grid_rows == forecaster.report.missing_rows == 0
    assert forecaster.predict(table).index.equals(pd.date_range("2024-10-27", periods=7, tz="Europe/Berlin"))


def test_stray_and_jittered_stamps_find_their_step(fitted, fit, table):
    stray = table[100:102].shift(freq="7min") + 5
    assert fit(pd.concat([table, stray])).report.off_grid_rows == 2
    jitter = pd.to_timedelta(np.random.default_rng(0).integers(-3000, 3000, len(table)), "ms")
    assert time_step(table.index + jitter) == pd.Timedelta("1h")
    np.testing.assert_array_equal(
        fitted.predict(table.set_axis(table.index + jitter)[:-24], table), fitted.predict(table[:-24], table)
    )


def test_the_future_is_matched_by_time(fitted, table):
    history, future = table[:"2024-03-04"], table.loc["2024-03-05", ["temperature"]]
    expected = fitted.predict(history, future)
    for other in (future.sample(frac=1, random_state=0), table.assign(load=0.0)):
        pd.testing.assert_frame_equal(fitted.predict(history, other), expected, check_exact=True)
    for holed in (future.drop(future.index[7]), future.mask(future == future.iloc[7]), future[:7]):
        with pytest.raises(ValueError, match="'temperature' has no value at 2024-03-05 07:00"):
            fitted.predict(history, holed)
    with pytest.raises(ValueError, match="'temperature' has no value at 2024-03-05 00:00"):
        fitted.predict(history)
    with pytest.raises(ValueError, match="only one of history and future has a time zone"):
        fitted.predict(history, future.tz_localize("UTC"))


@pytest.mark.parametrize("freq", ["15min", "D"])
def test_a_history_of_another_step_is_refused(fitted, simulate, freq):
    with pytest.raises(ValueError, match="not the forecaster's 1 hour"):
        fitted.predict(simulate(freq=freq), simulate(80))


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda table: table.reset_index(), "must be indexed by time"),
        (lambda table: table["load"], "must be a pandas DataFrame"),
        (lambda table: table[:0], "has no rows"),
        (lambda table: table[:5], "needs at least 12"),
        (lambda table: table.assign(load=np.nan), "'load' is empty"),
        (lambda table: table.assign(temperature=np.nan), "'temperature' is empty"),
        (lambda table: table[["load", "load", "temperature"]], "several columns called 'load'"),
        (lambda table: table.astype(object).replace(table.iloc[3, 1], "err"), "has 'err' at 2024-01-01 03:00"),
        (lambda table: table.set_axis([pd.NaT, *table.index[1:]]), "row 0 of the table has no time"),
        (lambda table: table.set_axis([pd.Timestamp("1970"), *table.index[1:]]), "between 1970-01-01"),
        (lambda table: table[:40].set_axis(pd.date_range("2020", periods=40, freq="MS")), "monthly"),
    ],
)
def test_bad_tables_name_their_cause(fit, table, spoil, message):
    with pytest.raises(ValueError, match=message):
        fit(spoil(table), known="temperature")
