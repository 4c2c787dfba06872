"""The reference on bad input. What it computes is checked in `tests/core`."""

import numpy as np
import pytest

import ranvier as rv

X, Y = np.ones((4, 3, 2)), np.zeros(4)


def network():
    return rv.Sequential([rv.Conv1D(2, 2), rv.GlobalMaxPool1D(), rv.Dense(3)], (None, 2), seed=0)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"x": X * np.nan}, "x holds NaN"),
        ({"y": Y + np.inf}, "y holds NaN"),
        ({"y": Y + 3}, "from 0 to 2, got 3"),
        ({"lengths": [3, 3, 3, 4]}, "lengths must be from 1 to 3"),
        ({"lengths": [3, 3, 3, 1]}, "1 steps are too few"),
        ({"sample_weight": [1, 1, -1, 1]}, "negative"),
        ({"sample_weight": Y}, "zero everywhere"),
        ({"dtype": "int32"}, "dtype must be"),
    ],
)
def test_bad_data_is_named_and_changes_no_weight(arguments, message):
    model = network()
    with pytest.raises(ValueError, match=message):
        rv.reference.fit(model, **{"x": X, "y": Y, "loss": "cross_entropy", "batch_size": 1} | arguments)
    np.testing.assert_equal(model.weights, network().weights)


def test_divergence_leaves_finite_weights():
    model = network()
    with pytest.raises(FloatingPointError, match="diverged"):
        rv.reference.fit(model, X, np.ones((4, 3)), optimizer=rv.SGD(1e6), epochs=100)
    assert all(np.isfinite(array).all() for array in model.weights.values())


def test_no_rows_and_chosen_rows():
    model, x = network(), np.random.default_rng(0).random((600, 3, 2))
    assert rv.reference.predict(model, x[:0]).shape == (0, 3)
    np.testing.assert_allclose(rv.reference.predict(model, x, rows=[599, 2]), rv.reference.predict(model, x)[[599, 2]])
