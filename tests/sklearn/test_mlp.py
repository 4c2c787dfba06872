import inspect
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import neural_network
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import ranvier as rv
from ranvier.sklearn import MLPClassifier, MLPRegressor, Perceptron, _tabular

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

X = np.random.default_rng(0).normal(size=(120, 4))
SMOOTH = StandardScaler().fit_transform(np.column_stack([np.sin(X[:, 0]) + X[:, 1], X[:, 2] * X[:, 3]]))
TARGETS = {
    "binary": X[:, 0] > X[:, 1],
    "multiclass": X[:, :3].argmax(axis=1),
    "multilabel": (X[:, :3] > 0).astype(int),
    "regression": SMOOTH[:, 0],
}


def both(task, **parameters):
    ours = MLPRegressor if task == "regression" else MLPClassifier
    return ours(**parameters), getattr(neural_network, ours.__name__)(**parameters)


@pytest.mark.parametrize("task", ["binary", "regression"])
def test_parameters_and_defaults_are_scikit_learns(task):
    ours, theirs = both(task)
    assert theirs.get_params().items() <= ours.get_params().items()


@pytest.mark.parametrize("task", TARGETS)
@pytest.mark.parametrize(
    "options",
    [
        {"solver": "sgd", "learning_rate_init": 0.05, "activation": "logistic"},
        {"solver": "sgd", "learning_rate": "invscaling", "learning_rate_init": 0.1, "momentum": 0},
        {"solver": "sgd", "learning_rate": "adaptive", "momentum": 0, "tol": 10, "n_iter_no_change": 1},
        {"solver": "adam", "learning_rate_init": 0.01, "activation": "tanh"},
        {"solver": "lbfgs", "activation": "tanh"},
    ],
    ids=lambda options: options.get("learning_rate", options["solver"]),
)
def test_training_follows_scikit_learns_step_by_step(task, options):
    common = {"hidden_layer_sizes": (7, 5), "alpha": 0.3, "batch_size": 40, "shuffle": False, "random_state": 3}
    ours, theirs = (mlp.fit(X, TARGETS[task]) for mlp in both(task, max_iter=8, **common, **options))
    for found, expected in zip(ours.coefs_ + ours.intercepts_, theirs.coefs_ + theirs.intercepts_, strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-3)
    assert (ours.n_iter_, ours.n_layers_, ours.n_outputs_) == (theirs.n_iter_, theirs.n_layers_, theirs.n_outputs_)
    assert ours.loss_ == pytest.approx(theirs.loss_, rel=0.02)  # the penalty is taken after the epoch


@pytest.mark.skipif("loss" not in inspect.signature(neural_network.MLPRegressor).parameters, reason="needs 1.7")
@pytest.mark.parametrize("solver", ["sgd", "lbfgs"])
def test_the_poisson_loss_follows_scikit_learns(solver):
    counts = np.random.default_rng(0).poisson(np.exp(X[:, 0]))
    options = {"loss": "poisson", "solver": solver, "activation": "tanh", "max_iter": 6, "random_state": 0}
    ours, theirs = (mlp.fit(X, counts, sample_weight=1 + counts % 2) for mlp in both("regression", **options))
    np.testing.assert_allclose(ours.predict(X), theirs.predict(X), rtol=1e-3)


@pytest.mark.parametrize(("gain", "offset"), [(1e6, 1e9), (1e-9, 0), (1, 1e12)])
def test_the_targets_units_do_not_matter(gain, offset):
    plain = MLPRegressor(random_state=0).fit(X, SMOOTH)
    scaled = MLPRegressor(random_state=0).fit(X, gain * SMOOTH + offset)
    assert scaled.score(X, gain * SMOOTH + offset) == pytest.approx(plain.score(X, SMOOTH), abs=1e-3)
    by_hand = np.maximum(X @ scaled.coefs_[0] + scaled.intercepts_[0], 0) @ scaled.coefs_[1] + scaled.intercepts_[1]
    np.testing.assert_allclose(scaled.predict(X), by_hand, rtol=0, atol=1e-3 * gain)


def test_constant_columns_and_targets_give_bounded_output():
    x, y = np.column_stack([X, np.full(120, 3.0)]), np.column_stack([SMOOTH[:, 0], np.zeros(120)])
    predicted = MLPRegressor(random_state=0, early_stopping=True, learning_rate_init=0.01).fit(x, y).predict(x)
    assert np.mean((predicted[:, 0] - y[:, 0]) ** 2) < 0.1
    assert not predicted[:, 1].any()


def test_partial_fit_learns_after_a_night_of_zeros():
    watts = 1e6 * np.maximum(X[:, 0], 0)
    regressor = MLPRegressor(random_state=0, learning_rate_init=0.01).partial_fit(X[:20], np.zeros(20))
    assert not regressor.predict(X).any()
    for _ in range(60):
        regressor.partial_fit(X, watts)
    assert regressor.score(X, watts) > 0.95


@pytest.mark.parametrize("names", [["b", "a"], [True, False], [1000, -7], np.array(["b", "a"], object), [2.0, 5.0]])
def test_any_labels_work_with_early_stopping_and_then_partial_fit(names, tmp_path):
    y = np.asarray(names)[TARGETS["binary"].astype(int)]
    classifier = MLPClassifier(early_stopping=True, learning_rate_init=0.03, validation_fraction=0.3, random_state=0)
    assert classifier.fit(X, y).score(X, y) > 0.9
    assert classifier.best_validation_score_ == max(classifier.validation_scores_)
    classifier.partial_fit(X[:1], y[:1]).save(tmp_path / "c")
    assert rv.load(tmp_path / "c").predict(X).dtype == y.dtype


def test_a_class_with_one_row_stays_out_of_validation():
    y = np.where(np.arange(120) == 0, "rare", TARGETS["binary"].astype(str))
    classifier = MLPClassifier(early_stopping=True, validation_fraction=0.9, max_iter=2).fit(X, y)
    assert classifier.predict_proba(X).shape == (120, 3)


def test_a_row_without_weight_has_no_say():
    y, weights = np.where(np.arange(120) < 10, 1e9, SMOOTH[:, 0]), np.arange(120) >= 10
    regressor = MLPRegressor(random_state=0).fit(X, y, sample_weight=weights)
    assert regressor.score(X[10:], y[10:]) > 0.95


@pytest.mark.parametrize(
    "estimator",
    [
        MLPClassifier(batch_size=20, max_iter=5, shuffle=False, early_stopping=True, random_state=0),
        MLPClassifier(solver="lbfgs", max_iter=3, random_state=0),
        Perceptron(max_iter=3, shuffle=False),
    ],
)
def test_a_sparse_matrix_in_blocks_equals_the_dense_one(estimator, monkeypatch):
    method = getattr(estimator, "predict_proba", None) or estimator.decision_function
    estimator.fit(X, TARGETS["multiclass"])
    expected = method(X)
    monkeypatch.setattr(_tabular, "BLOCK_VALUES", 170)
    estimator.fit(sparse.csc_array(X), TARGETS["multiclass"])
    np.testing.assert_allclose(method(sparse.csr_array(X)), expected, atol=1e-4)


def test_halving_halves():
    classifier = MLPClassifier("halving", max_iter=1).fit(np.tile(X, 16), TARGETS["multiclass"])
    assert [kernel.shape[1] for kernel in classifier.coefs_] == [32, 16, 8, 4, 3]


def test_warm_start_goes_on_and_a_full_run_warns():
    options = {"solver": "sgd", "momentum": 0, "shuffle": False, "random_state": 0}
    with pytest.warns(ConvergenceWarning):
        once = MLPRegressor(max_iter=6, **options).fit(X, SMOOTH)
    twice = MLPRegressor(max_iter=3, warm_start=True, **options).fit(X, SMOOTH).fit(X, SMOOTH)
    assert twice.loss_curve_ == pytest.approx(once.loss_curve_, rel=1e-5)


def test_assigned_weights_are_used_and_writing_into_them_is_refused():
    source, target = (MLPRegressor(max_iter=2, random_state=s).fit(X, 10 * s + s * SMOOTH) for s in (1, 2))
    target = pickle.loads(pickle.dumps(target))
    with pytest.raises(ValueError, match="read-only"):
        target.coefs_[0] *= 2
    target.coefs_, target.intercepts_[:] = list(source.coefs_), source.intercepts_
    np.testing.assert_allclose(target.predict(X), source.predict(X), rtol=1e-5)


@pytest.mark.parametrize("task", TARGETS)
def test_a_saved_estimator_predicts_and_trains_on_alike(task, tmp_path):
    table, y = pd.DataFrame(X, columns=list("abcd")), TARGETS[task]
    original = both(task, hidden_layer_sizes=(np.int64(6),), max_iter=3, random_state=0)[0].fit(table, y)
    original.save(tmp_path / "mlp")
    loaded = rv.load(tmp_path / "mlp")
    assert loaded.get_params() == original.get_params()
    np.testing.assert_array_equal(
        loaded.partial_fit(table, y).predict(table), original.partial_fit(table, y).predict(table)
    )
    with pytest.raises(ValueError, match="feature names"):
        loaded.predict(table[list("bacd")])


def test_a_failed_fit_leaves_the_earlier_one():
    regressor = MLPRegressor(max_iter=3, random_state=0).fit(X, SMOOTH)
    before = regressor.predict(X)
    with pytest.raises(ValueError, match="diverged"):
        regressor.set_params(solver="sgd", learning_rate_init=1e6, max_iter=50).fit(X[:, :2], SMOOTH[:, 0])
    np.testing.assert_array_equal(regressor.predict(X), before)


@pytest.mark.parametrize(
    "bad", [{"solver": "newton"}, {"hidden_layer_sizes": (5, 0)}, {"alpha": -1}, {"batch_size": 0}, {"beta_1": 1}]
)
def test_a_bad_parameter_is_named(bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        MLPClassifier(**bad).fit(X, TARGETS["binary"])


def test_a_parallel_search_over_a_pipeline():
    pipeline = make_pipeline(StandardScaler(), MLPClassifier(random_state=0))
    search = GridSearchCV(pipeline, {"mlpclassifier__alpha": [1e3, 1e-4]}, cv=2, n_jobs=2).fit(X, TARGETS["multiclass"])
    assert search.best_params_ == {"mlpclassifier__alpha": 1e-4}
