"""Every layer against the reference, the reference against finite differences, and through files and ONNX."""

import numpy as np
import pytest

import ranvier as rv
from ranvier import reference
from ranvier.reference.network import ForwardPass
from tests.core.cases import CASES
from tests.core.support import (
    assert_close,
    assert_matches_reference,
    cut_over,
    embedded_inputs,
    listed,
    padded,
    random_inputs,
    random_like,
    timed_inputs,
)
from tests.interop.onnx_runner import exported

every_case = pytest.mark.parametrize("name", CASES)


def test_every_kind_of_layer_has_a_case():
    assert {type(layer) for case in CASES.values() for layer in case.model().layers} == set(rv.layers.KINDS)


@every_case
@pytest.mark.parametrize("threads", [1, 2, 3])
def test_core_matches_reference(name, threads):
    model = CASES[name].model()
    with cut_over(threads):
        for training in (False, True):
            assert_matches_reference(model, random_inputs(model, 7), training=training)


@every_case
def test_reference_matches_finite_differences(name):
    model = CASES[name].model()
    graph, random = model.graph, np.random.default_rng(0)
    x, lengths = random_inputs(model, 4), [None] * len(graph.inputs)
    variants = [(listed(x), lengths, None), (listed(x), lengths, 5)]
    if any(timed_inputs(model)):
        x, lengths = map(listed, padded(model, x, shortest=7))
        variants.append(([np.nan_to_num(array) for array in x], lengths, 5))

    def run(point, lengths, key):
        weights = {name: point[name].copy() for name in graph.weights}
        return ForwardPass(graph, weights, [point[value] for value in graph.inputs], lengths, key)

    for x, lengths, key in variants:
        point = {name: array.astype(np.float64) for name, array in (model.weights | dict(enumerate(x))).items()}
        centre = run(point, lengths, key)
        dy = listed(random_like([centre.values[value] for value in graph.outputs]))
        seeds = [(value, each.astype(np.float64)) for value, each in zip(graph.outputs, dy, strict=True)]
        dx, gradients = centre.backward(seeds)
        for part, gradient in (gradients | dict(enumerate(dx))).items():
            if part in embedded_inputs(model):
                assert not gradient.any()
                continue
            step = 1e-6 * random.standard_normal(gradient.shape) * (point[part] != 0)  # the padding stays zero
            ends = [run(point | {part: point[part] + sign * step}, lengths, key) for sign in (1, -1)]
            change = sum(np.sum(seed * (ends[0].values[value] - ends[1].values[value])) for value, seed in seeds) / 2
            if name == "threshold that passes":  # its gradient is a convention, which the perceptron's test checks
                assert change == 0
            else:
                assert np.sum(gradient * step) == pytest.approx(change, rel=1e-6, abs=1e-13), part


@every_case
def test_reference_stays_in_float32_when_asked(name):
    model = CASES[name].model()
    x = random_inputs(model, 3)
    assert_close(reference.predict(model, x, dtype="float32"), reference.predict(model, x))
    y, pullback = reference.vjp(model, x, training=True, dtype="float32")
    dx, gradients = pullback(y)
    assert {array.dtype.name for array in [*listed(y), *listed(dx), *gradients.values()]} == {"float32"}


@every_case
def test_saved_model_predicts_the_same_bits(name, tmp_path):
    model = CASES[name].model()
    model.save(tmp_path / "model.safetensors")
    loaded, x = rv.load(tmp_path / "model.safetensors"), random_inputs(model, 3)
    assert str(loaded) == str(model)
    assert_close(loaded.predict(x), model.predict(x), tolerance=0)


@every_case
def test_onnx_runtime_agrees(name, tmp_path):
    free = CASES[name].model()
    length_matters = any(getattr(layer, "padding", None) == "same" or "reshape" in name for layer in free.layers)
    for model in [free, CASES[name].model(fixed_time=True)] if length_matters else [free]:
        run = exported(model, tmp_path)
        for rows, time in ((1, 13), (3, 8), (17, 12)):
            x = random_inputs(model, rows, time)
            assert_close(run(x), model.predict(x))
