import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from sklearn.linear_model import RidgeCV

import ranvier as rv
from ranvier.power import StateEstimator, _runs
from ranvier.power.estimation.features import filled_from_others


def discharge(seed, rows=1200):
    """A simulated cell: a bent open-circuit voltage, a resistance, a slow polarisation, and a noisy voltmeter."""
    random = np.random.default_rng(seed)
    current = np.repeat(random.normal(-1, 1.5, rows // 5), 5)
    current += -1 - current.mean()  # every run ends at the same charge
    charge = 95 + np.cumsum(current) * 70 / rows
    voltage = 3.2 + 0.008 * charge + 0.05 * np.sin(charge / 15) + 0.03 * current + lfilter([0.001], [1, -0.95], current)
    columns = {"V": voltage + random.normal(0, 0.02, rows), "I": current, "soc": charge}
    return pd.DataFrame(columns, pd.date_range("2024", periods=rows, freq="s"))


def feeder(seed, rows):
    """Simulated separate cases, nearly linear."""
    random = np.random.default_rng(seed)
    load = random.uniform(0.3, 1.2, (rows, 1)) * random.uniform(0.8, 1.2, (rows, 3))
    buses = 1 - 0.02 * np.cumsum(load, axis=1)
    meters = np.column_stack([load.sum(axis=1) * random.normal(1, 0.01, rows), random.normal(buses[:, 1:], 0.001)])
    return pd.DataFrame(np.hstack([meters, buses]), columns=["P", "V1", "V2", "a", "b", "c"])


@pytest.fixture(scope="module")
def battery():
    return StateEstimator("soc", epochs=25, members=3, seed=0).fit([discharge(seed) for seed in range(6)])


@pytest.fixture(scope="module")
def voltages():
    return StateEstimator(["a", "b", "c"], epochs=20, seed=0).fit(feeder(0, 800))


def ragged(run):
    """The run with empty cells, an outage, a few missing rows and a long gap."""
    run = run.copy()
    run.iloc[:3, 0] = run.iloc[50:53, 1] = run.iloc[120:160, 0] = run.iloc[200] = np.nan
    return run.drop(run.index[[70, 90, 91, *range(230, 280)]])


def test_history_beats_what_one_row_can_tell(battery):
    run = discharge(10)
    assert battery.inputs_ == ["V", "I"]
    assert battery.evaluate(run).loc["soc", "MAE"] < 0.4  # the voltmeter's noise alone is worth 2.5 points
    assert "running means" in battery.summary()


def test_a_run_joined_anywhere_has_under_half_the_error_of_single_rows(battery):
    single = StateEstimator("soc", history=False, epochs=25, members=3, seed=0).fit([discharge(n) for n in range(6)])
    for first in (300, 600, 900):
        runs = [discharge(seed).iloc[first:] for seed in range(10, 16)]
        assert battery.evaluate(runs)["MAE"].item() < single.evaluate(runs)["MAE"].item() / 2


@pytest.mark.parametrize(("volts_per_degree", "used"), [(0.0, False), (0.01, True)])
def test_a_slow_input_is_used_only_if_it_matters(volts_per_degree, used):
    def in_a_room(seed):
        run, room = discharge(seed), 25 + 5 * np.sin(np.arange(1200) / 100 + 2 * seed)
        return run.assign(T=room, V=run["V"] + volts_per_degree * (room - 25))

    runs = [in_a_room(seed) for seed in range(6)]
    estimator = StateEstimator("soc", history=True, epochs=3, members=2, seed=0).fit(runs)
    assert estimator.predict(runs[0].assign(T=45)).equals(estimator.predict(runs[0])) != used
    assert estimator.summary().count("'T'") == (1 if used else 2)


def test_an_offset_in_the_current_does_not_build_up(battery):
    run = discharge(10)
    error = battery.predict(run.assign(I=run["I"] + 0.1)) - run["soc"]
    assert abs(error.iloc[-100:]).mean() < 3.5  # counting alone would be off by 7 by now


def test_later_rows_change_no_earlier_estimate(battery):
    run = ragged(discharge(10))
    changed = run.copy()
    changed.iloc[333:] = run.iloc[333:].to_numpy()[::-1] * 1.1
    changed.iloc[340:350] = np.nan
    np.testing.assert_array_equal(battery.predict(changed).iloc[:333], battery.predict(run).iloc[:333])
    np.testing.assert_allclose(battery.predict(run.iloc[:333]), battery.predict(run).iloc[:333], atol=1e-4)


def test_the_stream_gives_what_predict_gives(battery, monkeypatch):
    monkeypatch.setattr(_runs, "CHUNK_ROWS", 100)
    run, stream = ragged(discharge(10)).iloc[:300], battery.stream()
    expected = battery.predict(run)
    got = [stream.step(row) for _, row in run.iloc[:150].iterrows()]
    stream = pickle.loads(pickle.dumps(stream))
    got += [stream.step(values, time) for time, values in zip(run.index[150:], run.to_numpy()[150:, :2], strict=True)]
    np.testing.assert_allclose(got, expected, atol=1e-4, equal_nan=False)
    stream.reset()
    assert stream.step(run.iloc[0].to_dict()) == pytest.approx(expected.iloc[0], abs=1e-4)


def test_a_refused_row_leaves_the_stream_as_it_was(battery):
    run, stream = discharge(10), battery.stream()
    stream.step(run.iloc[0])
    wrong = {"no column 'I'": {"V": 3.7}, "'V'.*'high'": ["high", 1], "2 numbers": [1], "must increase": run.iloc[0]}
    for message, row in wrong.items():
        with pytest.raises(ValueError, match=message):
            stream.step(row)
    assert stream.step(run.iloc[1]) == pytest.approx(battery.predict(run).iloc[1], abs=1e-4)


def test_rows_across_a_long_gap_are_not_joined(battery):
    first, second = discharge(10), discharge(11).shift(30, "D")
    np.testing.assert_allclose(
        battery.predict(pd.concat([first, second]))[second.index], battery.predict(second), atol=1e-4
    )


def test_gaps_cost_little(battery):
    assert battery.evaluate(ragged(discharge(10)).iloc[20:]).loc["soc", "MAE"] < 0.8


def test_an_error_code_counts_as_missing_and_another_unit_is_refused(battery):
    run = discharge(10)
    with pytest.warns(UserWarning, match="'V' in the table is far outside"):
        estimate = battery.predict(run.assign(V=run["V"].mask(run.index == run.index[400], 9999)))
    assert abs(estimate - battery.predict(run)).max() < 0.2
    with pytest.raises(ValueError, match=r"'V'.*another unit"):
        battery.predict(run.assign(V=run["V"] * 1000))


def test_a_nearly_linear_problem_costs_nothing(voltages):
    train, test, meters = feeder(0, 800), feeder(1, 2000), voltages.inputs_
    scale = train[meters].std()
    ridge = RidgeCV().fit(train[meters] / scale, train[["a", "b", "c"]]).predict(test[meters] / scale)
    assert voltages.evaluate(test)["MAE"].mean() < 1.02 * abs(ridge - test[["a", "b", "c"]].to_numpy()).mean()
    assert voltages.held_out_error_.mean() == pytest.approx(voltages.evaluate(test)["MAE"].mean(), rel=0.1)


def test_separate_cases_are_estimated_alone(voltages):
    test = feeder(1, 50)
    pd.testing.assert_frame_equal(voltages.predict(test[::-1])[::-1], voltages.predict(test))
    pd.testing.assert_series_equal(
        voltages.stream().step(test.iloc[7]), voltages.predict(test).iloc[7], check_names=False
    )


def test_the_other_meters_stand_in_for_a_dead_one(voltages):
    test = feeder(1, 500)
    with pytest.warns(UserWarning, match="no values for 'V1'"):
        error = voltages.evaluate(test.assign(V1=np.nan))["MAE"].mean()
    assert error < 2 * voltages.evaluate(test)["MAE"].mean()


def test_filling_is_the_conditional_mean():
    random = np.random.default_rng(0)
    covariance = np.cov(random.normal(size=(4, 30)))
    x = np.where(random.random((40, 4)) < 0.4, np.nan, random.normal(size=(40, 4)))
    for row, got in zip(x, filled_from_others(x, covariance), strict=True):
        seen = ~np.isnan(row)
        np.testing.assert_allclose(
            got, covariance[:, seen] @ np.linalg.solve(covariance[seen][:, seen], row[seen]), atol=1e-4
        )


def test_large_offsets_constant_columns_and_sparse_targets():
    random = np.random.default_rng(0)
    table = pd.DataFrame({"x": random.uniform(-2, 2, 900), "fixed": 5.0, "flat": 7.0})
    truth = 1e9 + 1e6 * table["x"] ** 2
    estimator = StateEstimator(["y", "flat"], epochs=60, members=2, seed=0).fit(table.assign(y=truth[::3]))
    estimate = estimator.predict(table.assign(fixed=6.0))
    assert abs(estimate["y"] - truth).mean() < 0.05e6
    assert (estimate["flat"] == 7).all()


def test_results_follow_the_shape_of_the_request(battery):
    run = discharge(10)[["I", "V"]]
    assert battery.predict(run).name == "soc"
    assert battery.predict(run).index.equals(run.index)
    assert [len(part) for part in battery.predict([run, run.iloc[:1], run.iloc[:0]])] == [1200, 1, 0]
    assert list(battery.predict({"monday": run})) == ["monday"]


@pytest.mark.parametrize(("name", "table"), [("battery", discharge(10)), ("voltages", feeder(1, 50))])
def test_a_saved_estimator_comes_back(request, tmp_path, name, table):
    estimator = request.getfixturevalue(name)
    estimator.save(tmp_path / "model.safetensors")
    loaded = rv.load(tmp_path / "model.safetensors")
    assert loaded.predict(table).equals(estimator.predict(table))
    assert (loaded.summary(), repr(loaded)) == (estimator.summary(), repr(estimator))


def test_a_record_whose_parts_disagree_is_refused(battery):
    record = battery.to_record()
    record.arrays["pipeline/spans"] = record.arrays["pipeline/spans"][:1]
    with pytest.raises(ValueError, match="broadcast"):
        StateEstimator.from_record(record)


def test_the_same_seed_gives_the_same_estimates():
    run = discharge(0, 300)
    first, second = (StateEstimator("soc", history=True, epochs=3, members=2, seed=1).fit(run) for _ in range(2))
    assert first.predict(run).equals(second.predict(run))


def test_the_plot_shows_estimate_truth_and_error(battery):
    run = discharge(10)
    states, errors = battery.plot(run).axes
    np.testing.assert_array_equal(states.lines[1].get_ydata(), battery.predict(run))
    np.testing.assert_allclose(errors.lines[0].get_ydata(), battery.predict(run) - run["soc"])
    assert len(battery.plot(run[["V", "I"]]).axes) == 1


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (lambda run: StateEstimator("SOC").fit(run), "no column 'SOC'; did you mean 'soc'"),
        (
            lambda run: StateEstimator("soc").fit({"a.csv": run, "b.csv": run[["V", "soc"]]}),
            "'b.csv' has no column 'I'",
        ),
        (lambda run: StateEstimator("soc", ["V", "I"]).fit(run.assign(I=np.nan)), "'I' has no values"),
        (lambda run: StateEstimator("soc").fit(run.iloc[:5]), "at least 20 rows"),
        (lambda run: StateEstimator("soc").fit(run[["soc"]]), "no column of measurements"),
        (lambda run: StateEstimator("soc").fit([]), "no runs"),
        (lambda run: StateEstimator("soc").predict(run), "not fitted"),
        (lambda run: StateEstimator("soc", ["V", "soc"]), "'soc' cannot be both"),
        (lambda run: StateEstimator("soc", history="yes"), "history must be"),
    ],
)
def test_bad_input_is_named(action, message):
    with pytest.raises(ValueError, match=message):
        action(discharge(0, 100))


def test_a_missing_input_is_named(battery):
    with pytest.raises(ValueError, match="no column 'I'"):
        battery.predict(discharge(0, 100)[["V"]])
