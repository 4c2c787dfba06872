import io

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import ranvier as rv
from examples.line_simulator import CHANNELS, fault_admittance, relay_phasors, simulate
from ranvier.power import WaveformClassifier
from ranvier.power.waveforms.sampling import resampled

SMALL = {"width": 8, "n_networks": 2, "n_filters": 300, "epochs": 3}
UNITS = {name: "kV" if name.startswith("V") else "kA" for name in CHANNELS}


@pytest.fixture(scope="module")
def classifier():
    records, labels = simulate(12, seed=0)
    for record in records:
        record["trip"], record.attrs["units"] = False, UNITS
    return WaveformClassifier(**SMALL).fit(records, labels)


@pytest.fixture(scope="module")
def fresh():
    return simulate(4, seed=1)


def test_it_tells_simulated_line_faults_apart(classifier, fresh):
    assert (classifier.channels_, classifier.sample_rate_) == (list(CHANNELS), 3200)
    assert classifier.score(*fresh) >= 0.95
    assert classifier.held_out_accuracy_ >= 0.95
    assert classifier.confusion_matrix().sum(axis=1).tolist() == [12] * 11


@pytest.mark.parametrize("rate", [1200, 4800, 10_000])
def test_records_at_another_rate_are_resampled(classifier, rate):
    assert classifier.score(*simulate(4, seed=2, rate=rate)) >= 0.95


@pytest.mark.parametrize(
    "seconds",
    [
        np.arange(400) / 800,
        np.round(np.arange(3840) / 7680, 6),
        np.r_[np.arange(1000) / 4000, 0.25 + np.arange(500) / 2000],
    ],
    ids=["slower", "faster, rounded", "two rates"],
)
def test_resampling_keeps_the_wave(seconds):
    found = resampled("r", np.sin(100 * np.pi * seconds)[:, None], seconds, 1000)[:, 0]
    assert len(found) == 500
    np.testing.assert_allclose(found[:-1], np.sin(100 * np.pi * np.arange(499) / 1000), atol=0.01)


def test_resampling_does_not_alias():
    seconds = np.arange(4000) / 8000
    assert np.abs(resampled("r", np.sin(2 * np.pi * 950 * seconds)[:, None], seconds, 1000)[20:-20]).max() < 0.01


def test_order_case_units_and_kind_of_index_do_not_matter(classifier, fresh):
    record = fresh[0][1]
    other = (1000 * record).rename(columns=lambda name: f" {name.lower()}").iloc[:, ::-1].assign(note="x")
    other.index = pd.Timestamp("2024-05-01") + pd.to_timedelta(record.index, unit="s")
    other.attrs["units"] = {f" {name.lower()}": unit[1:] for name, unit in UNITS.items()}
    expected = classifier.predict_log_proba(record)
    np.testing.assert_allclose(classifier.predict_log_proba([other, record.to_numpy()]), [*expected] * 2, atol=1e-2)


def test_missing_samples_and_padding_are_bridged(classifier, fresh):
    records = np.pad(np.array(fresh[0]), ((0, 0), (0, 90), (0, 0)), constant_values=np.nan)
    records[:, 5::40, 3] = np.nan
    np.testing.assert_array_equal(classifier.predict(records), classifier.predict(fresh[0]))


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda record: record.drop(columns="IB"), "record 'b.cfg' has no channel 'IB'"),
        (lambda record: record.assign(IB=np.nan), "record 'b.cfg' has no values in channel 'IB'"),
        (lambda record: record.assign(IB="open"), "record 'b.cfg' must be numbers"),
        (lambda record: record.iloc[::-1], "sample 2 is not later"),
        (lambda record: record.set_axis(record.index * 1e6), "is its index in seconds"),
        (lambda record: record.to_numpy().T, r"shape \(6, 256\)"),
    ],
)
def test_a_bad_record_is_named(classifier, fresh, spoil, message):
    with pytest.raises(ValueError, match=message):
        classifier.predict({"a.cfg": fresh[0][0], "b.cfg": spoil(fresh[0][1])})


def test_a_channel_of_few_records_is_left_out_but_one_of_most_is_required(fresh):
    records, labels = fresh
    with pytest.warns(UserWarning, match="'IN'"):
        fitted = WaveformClassifier(**SMALL).fit([records[0].assign(IN=0.0), *records[1:]], labels)
    assert fitted.channels_ == list(CHANNELS)
    with pytest.raises(ValueError, match="record 0 has no channel 'IA'"):
        fitted.fit([records[0].drop(columns="IA"), *records[1:]], labels)


def test_the_confusion_matrix_has_room_for_an_unknown_class(classifier, fresh):
    counts = classifier.confusion_matrix(fresh[0][1:3], ["AG", "$odd$"])
    assert (counts.loc["AG", "AG"], counts.loc["$odd$", "BG"], counts.to_numpy().sum()) == (1, 1, 2)
    assert classifier.plot_confusion(fresh[0][1:3], ["AG", "$odd$"]).axes[0].get_title() == "1 of 2 right"


def test_the_explanation_points_at_the_burst():
    random = np.random.default_rng(0)
    records, starts = random.normal(0, 0.2, (41, 200)), random.integers(20, 160, 41)
    for record, start in zip(records[::2], starts[::2], strict=True):
        record[start : start + 20] += np.sin(np.arange(20))
    fitted = WaveformClassifier(**SMALL).fit(records[:40], ["burst", r"$\calm"] * 20)
    assert starts[40] <= fitted.explain(records[40]).idxmax() < starts[40] + 20
    fitted.plot_explanation(records[1]).savefig(io.BytesIO(), dpi=30)


def test_it_is_saved_and_cloned(classifier, fresh, tmp_path):
    classifier.save(tmp_path / "faults.safetensors")
    loaded = rv.load(tmp_path / "faults.safetensors")
    assert loaded.get_params() == clone(classifier).get_params()
    assert (loaded.units_, loaded.held_out_accuracy_) == (classifier.units_, classifier.held_out_accuracy_)
    np.testing.assert_array_equal(loaded.predict_proba(fresh[0]), classifier.predict_proba(fresh[0]))


@pytest.mark.parametrize(("fault", "earthed"), [("BC", False), ("BCG", True), ("ABC", False), ("AG", True)])
def test_only_simulated_earth_faults_have_a_zero_sequence(fault, earthed):
    currents = relay_phasors(fault_admittance(fault, 10.0), 0.5, 0.2)[3:]
    assert (abs(currents.sum()) > 1e-6) == earthed


@pytest.mark.parametrize(("name", "per_second"), [("t", 1), ("Time (ms)", 1000)])
def test_a_column_of_times_gives_the_rate_and_is_no_channel(classifier, name, per_second):
    records, labels = simulate(2, seed=2, rate=4800)
    indexed = [record.set_axis(pd.Index(record.index * per_second, name=name)) for record in records]
    plain = [record.reset_index() for record in indexed]
    for tables in (indexed, plain):
        np.testing.assert_allclose(classifier.predict_proba(tables), classifier.predict_proba(records), atol=1e-4)
    learnt = WaveformClassifier(**SMALL).fit(plain, labels)
    assert (learnt.channels_, learnt.sample_rate_) == (list(CHANNELS), 4800)
    assert WaveformClassifier(channels=[name, CHANNELS[0]], **SMALL).fit(plain, labels).sample_rate_ is None
