"""Layer outputs, gradient norms, attribution, and their figures."""

import io

import numpy as np
import pytest

import ranvier as rv
from tests.core.cases import CASES
from tests.core.support import assert_close, listed, padded, random_inputs, randomized


def rendered(figure):
    figure.savefig(io.BytesIO(), format="png", dpi=30)
    return figure


def test_layer_outputs_come_after_the_activation_for_each_use():
    shared = rv.Dense(3, "relu")
    model = randomized(rv.Sequential([shared, rv.Sigmoid(), shared, rv.GRU(2, return_state=True)], (4, 3), seed=0))
    x, weights = random_inputs(model, 5), model.weights
    outputs = rv.layer_outputs(model, x)
    assert list(outputs) == ["dense_0", "sigmoid_0", "dense_0#2", "gru_0"]
    for name, before in (("dense_0", x), ("dense_0#2", outputs["sigmoid_0"])):
        assert_close(outputs[name], np.maximum(before @ weights["dense_0.kernel"] + weights["dense_0.bias"], 0))
    assert_close(outputs["gru_0"], model.predict(x)[0])


def test_gradient_norms_are_those_of_the_pullback_and_change_nothing():
    model = rv.Sequential([rv.Dense(4, trainable=False), rv.BatchNorm(), rv.Dense(2, name="a.b")], (3,), seed=0)
    x, y = random_inputs(model, 300), np.ones((300, 2))
    model.fit(x, y, loss="mae", optimizer=rv.SGD(0.01, momentum=0.9), epochs=1)
    before, norms = model.to_record(), rv.gradient_norms(model, x, y)
    np.testing.assert_equal(tuple(model.to_record()), tuple(before))
    output, pullback = model.vjp(x, training=True)
    gradients = pullback(np.sign(output - y) / y.size)[1]
    squares = {name: sum((g**2).sum() for key, g in gradients.items() if key.startswith(name)) for name in norms}
    assert list(norms) == ["batchnorm_0", "a.b"]
    assert norms == pytest.approx({name: square**0.5 for name, square in squares.items()}, rel=1e-4)


def test_attribution_of_a_linear_model_is_exact():
    model = randomized(rv.Sequential([rv.Flatten(), rv.Dense(6), rv.Reshape((2, 3))], (5, 2), seed=0))
    x, kernel, baseline = random_inputs(model, 4), model.weights["dense_0.kernel"], np.array([1, -1])
    largest = model.predict(x).reshape(4, 6).argmax(1)
    for output, positions in ((None, largest), (-1, [5] * 4), ((1, 0), [3] * 4), ([0, 2, 4, 1], [0, 2, 4, 1])):
        result = rv.attribute(model, x, output, baseline=baseline, steps=3)
        assert list(result.output) == list(positions)
        assert_close(result.values, (x - baseline) * kernel.T[positions].reshape(x.shape))


@pytest.mark.parametrize("name", ["lstm both ways", "conv causal", "encoder and decoder", "shared layers"])
def test_attributions_add_up_to_the_change(name, monkeypatch):
    monkeypatch.setattr("ranvier.attribution._VALUES_AT_ONCE", 3000)  # so that a row's points span several passes
    model = CASES[name].model()
    x, lengths = padded(model, random_inputs(model, 3), shortest=4)
    result = rv.attribute(model, x, lengths=lengths)
    assert_close(sum(values.sum((1, 2)) for values in listed(result.values)), result.change)
    for values, array in zip(listed(result.values), listed(x), strict=True):
        assert not values[np.isnan(array)].any()


def test_class_numbers_stay_as_they_are():
    x = rv.Input((6, 2))
    features = rv.Concatenate()(rv.Slice(0, 1, axis=-1)(x), rv.Embedding(7, 2)(rv.Slice(at=1, axis=2)(x)))
    result = rv.attribute(rv.Model(x, rv.GRU(1)(features), seed=0), np.full((1, 6, 2), 3))
    assert not result.values[..., 1].any()
    assert result.values.sum() == pytest.approx(result.change[0], rel=1e-4)
    assert result.change[0] != 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"output": 2}, "only 2 outputs"),
        ({"output": [0, 1]}, "each of the 4 rows"),
        ({"output": (0, 0)}, "no index"),
        ({"baseline": [1, 2]}, "does not broadcast"),
        ({"steps": 0}, "steps must be at least 1"),
    ],
)
def test_attribution_names_a_bad_argument(options, message):
    with pytest.raises(ValueError, match=message):
        rv.attribute(rv.Sequential([rv.Dense(2)], (3,)), np.ones((4, 3)), **options)


def test_attribution_plot_has_signals_bars_and_plain_names():
    model = CASES["gru from a state"].model()
    result = rv.attribute(model, random_inputs(model, 2), lengths=[5, 9])
    panels = rendered(result.plot(1, names=[r"$\bad$", *"bcdefghijk"])).axes
    assert [len(panel.lines[0].get_xdata()) for panel in panels[:5]] == [9] * 5
    assert [bar.get_height() for bar in panels[5].patches] == list(result.values[1][1])
    with pytest.raises(ValueError, match="2 names for 11"):
        result.plot(names=["a", "b"])


@pytest.mark.parametrize(
    ("history", "scale"),
    [(rv.History([9, 1, 0.1], [9, 2, 3]), "log"), (rv.History([1, 0]), "linear"), (rv.History(), "linear")],
)
def test_history_plot(history, scale):
    (panel,) = rendered(history.plot()).axes
    assert [list(line.get_ydata()) for line in panel.lines[:2]] == [history.loss, history.validation_loss]
    assert panel.get_yscale() == scale
    assert [line.get_label() for line in panel.lines[2:]] == ["best: epoch 2"] * bool(history.validation_loss)
