"""Random graphs put the memory plan, the fusing of layers and the adding up of gradients to the test."""

import copy

import pytest

import ranvier as rv
from ranvier import reference
from tests.core.random_graphs import random_model
from tests.core.support import assert_close, assert_matches_reference, cut_over, padded, random_inputs, random_like


@pytest.mark.parametrize("seed", range(60))
def test_gradients_match_reference(seed):
    model = random_model(seed)
    x = random_inputs(model, 5 + seed % 4)
    with cut_over(1 + seed % 3):
        for training in (False, True):
            assert_matches_reference(model, x, training=training)
            assert_matches_reference(model, *padded(model, x, shortest=1), training=training)


@pytest.mark.parametrize("seed", range(60, 100))
def test_training_matches_reference(seed):
    model = random_model(seed)
    twin, x, lengths = copy.deepcopy(model), random_inputs(model, 19), None
    y = random_like(model.predict(x))
    if seed % 2:
        x, lengths = padded(model, x, shortest=2)
    options = {"optimizer": rv.SGD(0.02, momentum=0.5), "epochs": 2, "batch_size": 7, "lengths": lengths}
    with cut_over(1 + seed % 3):
        history = model.fit(x, y, **options)
    assert history.loss == pytest.approx(reference.fit(twin, x, y, **options).loss, rel=1e-4)
    for name, expected in twin.weights.items():
        assert_close(model.weights[name], expected, name)
