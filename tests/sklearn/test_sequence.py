import pickle

import numpy as np
import pytest
from sklearn.metrics import r2_score
from sklearn.model_selection import GridSearchCV, cross_val_score

import ranvier as rv
from ranvier.sklearn import SequenceClassifier, SequenceRegressor

SMALL = {"width": 8, "n_networks": 2, "n_filters": 200, "epochs": 15, "random_state": 0}


def tones(count, seed, equal=False):
    """Records of two channels, their angular frequencies, and whether those are high."""
    random = np.random.default_rng(seed)
    high = np.arange(count) % 2 == 1
    speeds = random.uniform(0.3, 0.5, count) + 0.6 * high
    steps = [np.arange(40 if equal else random.integers(30, 50))[:, None] for _ in speeds]
    records = [np.sin(s * t + random.uniform(0, 7, 2)) + random.normal(0, 0.1, t.shape) for s, t in zip(speeds, steps)]  # noqa: B905
    return records, speeds, np.where(high, "high", "low")


@pytest.mark.parametrize("network", ["auto", "conv", "gru", "lstm", [rv.Conv1D(8, 7, activation="relu")]], ids=str)
def test_every_network_learns_from_unequal_records_and_is_saved(network, tmp_path):
    (records, _, labels), (fresh, _, truth) = tones(48, 0), tones(20, 1)
    classifier = SequenceClassifier(network, **SMALL | {"learning_rate": 0.03}).fit(records, labels)
    assert classifier.score(fresh, truth) >= 0.95
    probabilities = classifier.predict_proba(fresh)
    alone = np.vstack([classifier.predict_proba([record]) for record in fresh[:5]])
    np.testing.assert_allclose(alone, probabilities[:5], atol=1e-5)
    classifier.save(tmp_path / "classifier")
    for copy in (rv.load(tmp_path / "classifier"), pickle.loads(pickle.dumps(classifier))):
        np.testing.assert_array_equal(copy.predict_proba(fresh), probabilities)


def test_layers_that_need_a_fixed_length_get_one():
    records, _, labels = tones(40, 0, equal=True)
    layers = [rv.Flatten(), rv.Dense(32, "relu")]
    assert SequenceClassifier(layers, n_networks=1, random_state=0).fit(records, labels).score(records, labels) == 1


@pytest.mark.parametrize("network", ["auto", "conv"])
def test_units_and_a_constant_channel_do_not_change_a_regression(network, tmp_path):
    (records, speeds, _), (fresh, truth, _) = tones(60, 0), tones(20, 1)

    def in_units(plain, gain, offset):
        return [gain * np.column_stack([record, np.ones(len(record))]) + offset for record in plain]

    skills = []
    for gain, offset in ((1, 0), (1e6, 1e9)):
        y = np.column_stack([gain * speeds + offset, 0 * speeds])
        SequenceRegressor(network, **SMALL | {"epochs": 40}).fit(in_units(records, gain, offset), y).save(
            tmp_path / "r"
        )
        predicted = rv.load(tmp_path / "r").predict(in_units(fresh, gain, offset))
        skills.append(r2_score(gain * truth + offset, predicted[:, 0]))
    assert skills[1] == pytest.approx(skills[0], abs=0.01)
    assert skills[0] > 0.8
    assert predicted.dtype == np.float32
    assert not predicted[:, 1].any()


@pytest.mark.parametrize("equal", [True, False])
def test_searches_run_on_arrays_and_on_lists(equal):
    records, speeds, labels = tones(24, 0, equal)
    x = np.array(records) if equal else records
    search = GridSearchCV(SequenceClassifier(**SMALL), {"network": ["auto", "gru"]}, cv=2, error_score="raise")
    assert search.fit(x, labels).best_score_ == 1
    assert cross_val_score(SequenceRegressor(**SMALL), x, speeds, cv=2, error_score="raise").min() > 0.8


def test_amplitude_and_position_both_carry_the_class():
    random = np.random.default_rng(0)
    labels = np.arange(120) % 4
    x = random.normal(0, 0.1, (120, 128))
    for record, label in zip(x, labels, strict=True):
        start = (30, 70)[label % 2] + random.integers(12)
        record[start : start + 12] += (1, 2)[label // 2] * np.sin(np.arange(12) + random.uniform(0, 7))
    assert SequenceClassifier(**SMALL).fit(x[:40], labels[:40]).score(x[40:], labels[40:]) >= 0.95


@pytest.mark.parametrize("counts", [(1, 1, 1), (2, 2, 2), (20, 20, 1), (30, 2, 3)], ids=str)
def test_classes_of_very_few_records(counts):
    random = np.random.default_rng(0)

    def draw(labels):
        return np.sin(np.outer(0.3 + 0.5 * labels, np.arange(64)) + random.uniform(0, 7, (len(labels), 1)))

    labels, truth = np.repeat([0, 1, 2], counts), np.arange(30) % 3
    assert SequenceClassifier(**SMALL).fit(draw(labels), labels).score(draw(truth), truth) >= 0.9


@pytest.mark.parametrize("x", [np.zeros((6, 20, 2)), np.arange(6.0).reshape(6, 1, 1)], ids=["flat", "one step"])
def test_degenerate_records_give_probabilities(x):
    classifier = SequenceClassifier(**SMALL).fit(x, [0, 0, 0, 1, 1, 1])
    np.testing.assert_allclose(classifier.predict_proba(1e30 * x).sum(axis=1), 1, rtol=1e-6)


@pytest.mark.parametrize(
    ("records", "labels", "message"),
    [
        ([np.ones((5, 2)), np.ones((2, 5))], [0, 1], r"record 1 has shape \(2, 5\)"),
        ([np.ones(5), [1, 2, np.inf]], [0, 1], "record 1 holds NaN or infinity at step 2"),
        ([np.ones(5), []], [0, 1], "record 1 must be real numbers"),
        (np.ones((3, 5)), [0, 1], "3 records, but y has 2"),
        (np.ones((2, 5)), ["a", "a"], "at least two classes"),
        (np.ones((2, 5)), [0.5, 1.5], "continuous"),
        (np.ones((2, 5)), ["a", None], "mixes text"),
        ([], [], "no records"),
    ],
)
def test_bad_data_is_named(records, labels, message):
    with pytest.raises(ValueError, match=message):
        SequenceClassifier().fit(records, labels)


def test_one_bare_record_is_not_taken_for_many_short_ones():
    records = np.random.default_rng(0).normal(size=(4, 20, 1))
    with pytest.raises(ValueError, match="for one record"):
        SequenceClassifier(**SMALL).fit(records, [0, 1, 0, 1]).predict(records[0])
