import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning

import ranvier as rv
from ranvier.sklearn import Perceptron

GATE = [[0, 0], [0, 1], [1, 0], [1, 1]]


def test_it_follows_rosenblatts_rule():
    random = np.random.default_rng(0)
    x, y = random.integers(-4, 5, (30, 4)), random.integers(3, size=30)
    weights, biases = np.zeros((3, 4)), np.zeros(3)
    for row, label in list(zip(x, y, strict=True)) * 4:
        errors = np.eye(3)[label] - (weights @ row + biases > 0)
        weights, biases = weights + 0.5 * np.outer(errors, row), biases + 0.5 * errors
    with pytest.warns(ConvergenceWarning):
        perceptron = Perceptron(eta0=0.5, max_iter=4, shuffle=False).fit(x, y)
    np.testing.assert_array_equal(perceptron.coef_, weights)
    np.testing.assert_array_equal(perceptron.intercept_, biases)


def test_it_learns_and_with_or_but_not_xor(tmp_path):
    gates = [[0, 0], [0, 1], [0, 1], [1, 1]]
    Perceptron().fit(GATE, gates).save(tmp_path / "gates")
    perceptron = rv.load(tmp_path / "gates")
    assert perceptron.predict(GATE).tolist() == gates
    assert perceptron.loss_curve_[-1] == 0
    assert Perceptron().fit(GATE, [0, 1, 1, 0]).score(GATE, [0, 1, 1, 0]) < 1


def test_partial_fit_needs_the_classes_and_keeps_to_them():
    with pytest.raises(ValueError, match="classes must be passed"):
        Perceptron().partial_fit(GATE, list("aabb"))
    perceptron = Perceptron().partial_fit(GATE, list("aaaa"), classes=list("abc"))
    with pytest.raises(ValueError, match="label 'd'"):
        perceptron.partial_fit(GATE, list("abcd"))
