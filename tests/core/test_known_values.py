"""Results that can be worked out by hand."""

import numpy as np
import pytest

import ranvier as rv
from ranvier import reference
from ranvier.reference.randomness import permutation, subkey

both = pytest.mark.parametrize("engine", [rv.Model, reference], ids=["core", "reference"])


@both
def test_one_neuron(engine):
    model = rv.Sequential([rv.Dense(1, "sigmoid")], (1,))
    model.set_weights({"dense_0.kernel": [[0.5]]})
    y, pullback = engine.vjp(model, [[1]])
    assert y.item() == pytest.approx(0.62246, abs=5e-6)
    assert engine.evaluate(model, [[1]], [1], loss="half_squared_error") == pytest.approx(0.07127, abs=5e-6)
    assert pullback(y - 1)[1]["dense_0.kernel"].item() == pytest.approx(-0.08872, abs=5e-6)
    engine.fit(model, [[1]], [1], loss="half_squared_error", optimizer=rv.SGD(1.0), epochs=1)
    assert model.weights["dense_0.kernel"].item() == pytest.approx(0.58872, abs=5e-6)


@both
@pytest.mark.parametrize(
    ("steps", "taps", "stride", "expected"), [(6, 3, 2, [6, 12, 11]), (5, 4, 1, [6, 10, 14, 12, 9])]
)
def test_same_padding_puts_the_odd_zero_last(engine, steps, taps, stride, expected):
    model = rv.Sequential([rv.Conv1D(1, taps, stride, padding="same")], (None, 1))
    model.set_weights({"conv1d_0.kernel": np.ones((taps, 1, 1))})
    assert engine.predict(model, np.arange(1, steps + 1).reshape(1, -1, 1)).ravel().tolist() == expected


@both
def test_the_perceptron_rule(engine):
    model = rv.Sequential([rv.Dense(1, rv.Threshold(pass_gradient=True))], (2,))
    model.set_weights({"dense_0.kernel": [[-1], [0]]})
    engine.fit(model, [[2, 3]], [1], loss="half_squared_error", optimizer=rv.SGD(0.5), epochs=1)
    assert model.weights["dense_0.kernel"].ravel().tolist() == [0, 1.5]


@both
@pytest.mark.parametrize(("activation", "slope"), [("relu", 0), ("abs", 0), (rv.LeakyReLU(0.25), 0.25)])
def test_the_slope_at_a_kink(engine, activation, slope):
    _, pullback = engine.vjp(rv.Sequential([rv.Activation(activation)], (1,)), [[0]])
    assert pullback([[1]])[0].item() == slope


@both
@pytest.mark.parametrize("layer", [rv.MaxPool1D(4), rv.GlobalMaxPool1D()], ids=str)
def test_the_first_largest_value_gets_the_gradient(engine, layer):
    y, pullback = engine.vjp(rv.Sequential([layer], (4, 1)), [[[1], [3], [3], [2]]])
    assert pullback(np.ones_like(y))[0].ravel().tolist() == [0, 1, 0, 0]


def test_dropout_drops_its_share_anew_each_time():
    model = rv.Sequential([rv.Dropout(0.3)], (500,), seed=0)
    first, second = (model.vjp(np.ones((200, 500)), training=True)[0] == 0 for _ in range(2))
    assert first.mean() == pytest.approx(0.3, abs=0.005)
    for one, other in ((first, second), (first[1:], first[:-1]), (first[:, 1:], first[:, :-1])):
        assert (one & other).mean() == pytest.approx(0.3**2, abs=0.005)


def test_keys_are_those_of_splitmix64():
    assert [subkey(0, n) for n in range(2)] == [0xE220A8397B1DCDAF, 0x6E789E6AA1B965F4]


def test_a_shuffle_favours_no_place():
    orders = np.array([permutation(10, subkey(1, n)) for n in range(1000)])
    assert (np.sort(orders) == np.arange(10)).all()
    counts = (orders[:, :, None] == np.arange(10)).sum(0)
    assert ((counts - 100) ** 2 / 100).sum() < 140  # χ², with a mean of 90 and a deviation of 14
