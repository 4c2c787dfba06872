"""What the tests of the core share: random weights and data, and the comparison with the reference."""

import copy
from contextlib import contextmanager

import numpy as np

import ranvier as rv
from ranvier import reference
from ranvier._core import core

TIME = 13  # of an input that allows any length
TOLERANCE = 1e-4


@contextmanager
def cut_over(threads, slices=None):
    """Share all work between this many threads, however small it is. With one slice, they share each operation."""
    rv.set_threads(threads)
    core.force_slices(slices or threads)
    try:
        yield
    finally:
        core.force_slices(0)
        rv.set_threads(None)


def listed(value):
    return value if isinstance(value, list) else [value]


def unlisted(values):
    return values[0] if len(values) == 1 else values


def assert_close(found, expected, what="", floor=0.0, tolerance=TOLERANCE):
    """Compare to a share of the largest expected value, or of `floor` if that is more."""
    for one, other in zip(listed(found), listed(expected), strict=True):
        assert np.shape(one) == np.shape(other), what
        errors, limit = np.abs(one - other), tolerance * max(np.abs(other).max(), floor)
        assert errors.max() <= limit, (
            f"{what}: off by {errors.max():.3g} at {errors.argmax()}; the limit is {limit:.3g}"
        )


def randomized(model):
    """Move every vector off its initial 0 or 1, which would hide mistakes."""
    random = np.random.default_rng(model.seed)
    vectors = {name: array for name, array in model.weights.items() if array.ndim == 1}
    model.set_weights({name: array + random.uniform(-0.5, 0.5, array.shape) for name, array in vectors.items()})
    return model


def embedded_inputs(model):
    """Return the number of entries by input, for the inputs that go into an Embedding."""
    return {node.inputs[0]: node.layer.entries for node in model.graph.nodes if isinstance(node.layer, rv.Embedding)}


def random_inputs(model, rows, time=TIME, seed=0):
    random, entries, arrays = np.random.default_rng(seed), embedded_inputs(model), []
    for index, shape in enumerate(model.input_shapes):
        size = (rows, *(each or time for each in shape))
        values = random.integers(entries[index], size=size) if index in entries else random.standard_normal(size)
        arrays.append(values.astype(np.float32))
    return unlisted(arrays)


def random_like(arrays, seed=1):
    random = np.random.default_rng(seed)
    return unlisted([random.standard_normal(array.shape).astype(np.float32) for array in listed(arrays)])


def timed_inputs(model):
    return [shape[0] is None or len(shape) > 1 for shape in model.input_shapes]


def padded(model, x, shortest, seed=2):
    """Return `x` with NaN beyond random lengths, among them the shortest and the full one, and those lengths."""
    random, arrays, lengths = np.random.default_rng(seed), [array.copy() for array in listed(x)], []
    for array, has_time in zip(arrays, timed_inputs(model), strict=True):
        steps, time = None, array.shape[1]
        if has_time:
            steps = random.integers(min(shortest, time), time + 1, len(array))
            steps[-1], steps[0] = time, min(shortest, time)
            array[np.arange(time) >= steps[:, None]] = np.nan
        lengths.append(steps)
    return unlisted(arrays), unlisted(lengths)


def assert_matches_reference(model, x, lengths=None, training=False):
    """Check the output, all gradients, and what a training pass leaves behind."""
    twin = copy.deepcopy(model) if training else model
    if not training:
        assert_close(model.predict(x, lengths=lengths), reference.predict(twin, x, lengths=lengths), "predict")
    y, pullback = model.vjp(x, training, lengths=lengths)
    expected_y, expected_pullback = reference.vjp(twin, x, training, lengths=lengths)
    assert_close(y, expected_y, "the output of vjp")

    dy = random_like(y)
    (dx, gradients), (expected_dx, expected_gradients) = pullback(dy), expected_pullback(dy)
    # Some gradients are sums that cancel exactly, such as that of a bias before BatchNorm, and leave only rounding.
    floor = 0.01 * max(np.abs(each).max() for each in [*listed(expected_dx), *expected_gradients.values()])
    assert_close(dx, expected_dx, "dx", floor)
    assert list(gradients) == list(expected_gradients)
    for name, gradient in gradients.items():
        assert_close(gradient, expected_gradients[name], f"the gradient of {name}", floor)
    if training:
        assert_same_weights(model, twin)
        assert model.progress.draws == twin.progress.draws


def assert_same_weights(model, twin):
    expected = twin.weights
    for name, array in model.weights.items():
        assert_close(array, expected[name], name)
