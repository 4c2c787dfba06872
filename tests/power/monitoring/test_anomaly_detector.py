import io
import pickle

import numpy as np
import pandas as pd
import pytest

import ranvier as rv
from ranvier.power import AnomalyDetector, _runs
from ranvier.power.monitoring.trailing import Trail

FAULT = slice(400, 500)


def pump(seed, rows=1000):
    """A simulated pump on a duty cycle: its power goes with the cube of its speed, its vibration with nothing."""
    random = np.random.default_rng(seed)
    speed = 1 + 0.5 * np.sin(np.arange(rows) * 2 * np.pi / 150 + random.uniform(0, 6))
    columns = {"speed": speed, "flow": 30 * speed, "power": 5 * speed**3, "vibration": np.full(rows, 2.0)}
    table = pd.DataFrame(columns, pd.date_range("2024", periods=rows, freq="min"))
    return table + random.normal(0, [0.003, 0.2, 0.05, 0.1], table.shape)


def faulty(sensor, change, rows=FAULT):
    table = pump(1)
    table.loc[table.index[rows], sensor] = change(table[sensor].iloc[rows])
    return table


def ragged(table):
    table = table.copy()
    table.iloc[:3, 0] = table.iloc[50:53, 1] = table.iloc[120:200, 0] = table.iloc[220] = table.iloc[::17, 3] = np.nan
    return table.drop(table.index[[70, 90, 91, *range(230, 280)]])


@pytest.fixture(scope="module")
def detector():
    return AnomalyDetector(seed=0).fit(pump(0, 2000))


def test_normal_operation_is_quiet_with_or_without_gaps(detector):
    table = pump(2, 5000)
    assert detector.predict(table).mean() < 0.002
    assert detector.predict(ragged(table).iloc[:300]).sum() == 0
    assert detector.anomaly_score(ragged(table)).notna().all()


@pytest.mark.parametrize(
    ("sensor", "change", "cause", "share"),
    [
        ("vibration", lambda values: values + 0.25, "level", 0.9),
        ("power", lambda values: values - 0.6, "relation", 0.9),  # within its range, and less than a line's error
        ("vibration", lambda values: values + np.resize([0.25, -0.25], 100), "noise", 0.9),
        ("vibration", lambda values: values.iloc[0], "stuck", 0.6),
    ],
)
def test_each_kind_of_fault_is_one_event_that_names_its_sensor(detector, sensor, change, cause, share):
    table = faulty(sensor, change)
    alarms, events = detector.predict(table), detector.events(table)
    assert alarms.iloc[FAULT].mean() >= share
    (event,) = events.itertuples()
    assert (event.sensors[0], event.cause, event.rows) == (sensor, cause, alarms.sum())
    assert table.index[400] <= event.start < event.end <= table.index[510]
    assert event.peak == detector.anomaly_score(table).max()


def test_a_spike_however_large_is_a_short_event(detector):
    table = faulty("flow", lambda values: 1e300, slice(400, 401))
    assert np.flatnonzero(detector.predict(table)).tolist() == [400, 401]  # out and back
    assert detector.events(table)["sensors"].tolist() == [["flow"]]


def test_a_cycle_is_held_close_to_its_extremes():
    table = pump(0, 3000)[["flow"]]
    detector = AnomalyDetector().fit(table.iloc[:2000])
    assert not detector.predict(table.iloc[2000:]).any()
    assert detector.predict(table.iloc[2000:] + 40).mean() > 0.95


def test_a_sensor_that_is_still_warming_up_may_go_on():
    random, time = np.random.default_rng(0), np.arange(1200)
    columns = {"oil": 40 + time / 100, "room": 20 + np.sqrt(time) / 10}
    table = pd.DataFrame(columns) + random.normal(0, 0.05, (1200, 2))
    detector = AnomalyDetector(seed=0).fit(table[:400])
    assert not detector.predict(table).any()
    assert "follows" not in detector.summary()


def test_a_glitch_in_the_normal_data_does_not_blind_its_sensor():
    normal = pump(0)[["vibration"]]
    normal.iloc[100] = 9999
    detector = AnomalyDetector().fit(normal)
    assert detector.predict(faulty("vibration", lambda values: values + 0.25)).iloc[FAULT].mean() > 0.9
    assert "left out of the normal data: 1" in detector.summary()


def test_a_constant_alarms_only_when_it_moves():
    table = pd.DataFrame({"breaker": np.arange(300) >= 250, "setpoint": 49.9})
    detector = AnomalyDetector().fit(table[:100])
    assert detector.predict(table.astype(np.float32)).tolist() == table["breaker"].tolist()


def test_units_do_not_matter():
    normal, table = pump(0)[["vibration"]], faulty("vibration", lambda values: values + 0.25)
    scores = [AnomalyDetector().fit(normal * a + b).anomaly_score(table * a + b) for a, b in ((1, 0), (1e6, 1e9))]
    np.testing.assert_allclose(*scores, rtol=1e-6)


def test_later_rows_change_no_earlier_score(detector):
    table = ragged(pump(1))
    changed = table.copy()
    changed.iloc[333:] *= 3
    changed.iloc[340:350] = np.nan
    scores = detector.sensor_scores(table).iloc[:333]
    np.testing.assert_array_equal(detector.sensor_scores(changed).iloc[:333], scores)
    np.testing.assert_allclose(detector.sensor_scores(table.iloc[:333]), scores, atol=1e-4)


def test_the_stream_gives_what_predict_gives(detector, monkeypatch):
    monkeypatch.setattr(_runs, "CHUNK_ROWS", 100)
    table, stream = ragged(faulty("vibration", lambda values: 3.0)).iloc[:470], detector.stream()
    verdicts = [stream.step(row) for _, row in table.iloc[:200].iterrows()]
    stream = pickle.loads(pickle.dumps(stream))
    with pytest.raises(ValueError, match="no column 'flow'"):
        stream.step({"speed": 1.0})
    verdicts += [stream.step(row, time) for time, row in table.iloc[200:].to_dict("index").items()]
    np.testing.assert_allclose([verdict.score for verdict in verdicts], detector.anomaly_score(table), atol=1e-4)
    assert list(map(bool, verdicts)) == detector.predict(table).tolist()
    assert verdicts[400].sensors == ["vibration"]


def test_trailing_means_are_those_of_pandas():
    random = np.random.default_rng(0)
    steps, values = random.choice([1.0, 1, 1, 2, 9], 200), random.normal(size=(200, 2))
    values[random.random(values.shape) < 0.3] = np.nan
    expected = pd.DataFrame(values, pd.to_timedelta(steps.cumsum(), "s")).rolling("5s").mean()
    first, _, trail = Trail.empty(5, 2).extend(values[:77], steps[:77])
    np.testing.assert_allclose(np.vstack([first, trail.extend(values[77:], steps[77:])[0]]), expected)


def test_alarms_on_both_sides_of_a_gap_are_two_events(detector):
    table = faulty("vibration", lambda values: values + 2)
    assert len(detector.events(table.drop(table.index[430:460]))) == 2


def test_no_alarms_and_no_rows_give_empty_tables(detector):
    for table in (pump(1), pump(1).iloc[:0]):
        events = detector.events(table)
        assert (len(events), list(events)) == (0, ["start", "end", "rows", "peak", "sensors", "cause"])
        assert detector.predict(table).dtype == bool


def test_separate_runs_are_not_joined():
    runs = [pump(seed, 100)[["flow"]].reset_index(drop=True) for seed in range(8)]
    table = runs[0].copy()
    table.iloc[50:] += 5 * np.sign(30 - table.iloc[50].item())  # a smaller jump than those between the runs
    assert AnomalyDetector().fit(runs).predict(table).iloc[50]


def test_a_saved_detector_comes_back_and_can_be_made_more_sensitive(detector, tmp_path):
    detector.save(tmp_path / "pump.safetensors")
    loaded, table = rv.load(tmp_path / "pump.safetensors"), pump(1)
    assert loaded.sensor_scores(table).equals(detector.sensor_scores(table))
    assert (loaded.summary(), repr(loaded)) == (detector.summary(), repr(detector))
    loaded.sensitivity = 2
    assert loaded.anomaly_score(table).equals(2 * detector.anomaly_score(table))


def test_the_plot_leads_with_the_sensor_to_blame_and_shows_its_name_as_text():
    names = {"vibration": r"$\bad{$"}
    detector = AnomalyDetector(["flow", *names.values()]).fit(pump(0).rename(columns=names))
    figure = detector.plot(faulty("vibration", lambda values: values + 2).rename(columns=names))
    figure.savefig(io.BytesIO(), dpi=20)
    assert [panel.get_title("left") for panel in figure.axes] == ["1 event", r"\$\bad{\$", "flow"]


def test_a_dead_sensor_is_pointed_out(detector):
    with pytest.warns(UserWarning, match="no values for 'speed'"):
        assert not detector.predict(pump(1).assign(speed=np.nan)).any()


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (lambda table: AnomalyDetector(["Flow"]).fit(table), "no column 'Flow'; did you mean 'flow'"),
        (lambda table: AnomalyDetector("flow").fit(table).predict(table[["speed"]]), "no column 'flow'"),
        (lambda table: AnomalyDetector("flow").fit(table.assign(flow=np.nan)), "'flow' has 0 values"),
        (lambda table: AnomalyDetector(window=30).fit(table), "at least 150 rows"),
        (lambda table: AnomalyDetector().fit(table.iloc[::-1]), "must increase"),
        (lambda table: AnomalyDetector().predict(table), "not fitted"),
        (lambda table: AnomalyDetector(sensitivity=0), "sensitivity must be above 0"),
    ],
)
def test_bad_input_is_named(action, message):
    with pytest.raises(ValueError, match=message):
        action(pump(0, 100))
