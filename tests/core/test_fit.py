"""`fit` against the reference's, for every loss, optimizer and option."""

import copy

import numpy as np
import pytest

import ranvier as rv
from ranvier import reference
from tests.core.cases import CASES
from tests.core.support import (
    assert_close,
    assert_same_weights,
    cut_over,
    padded,
    random_inputs,
    random_like,
    randomized,
)

ROWS, TIME, OUTPUTS = 37, 6, 3
on_threads = pytest.mark.parametrize("threads", [1, 2, 3])


def assert_trains_alike(model, x, y, threads=1, calls=({},), **options):
    """Fit the core's model and the reference's twin, once for each entry of `calls`. Return the last history."""
    twin, before = copy.deepcopy(model), model.weights
    for call in calls:
        arguments = {"optimizer": rv.SGD(0.05), "epochs": 2, "batch_size": 8} | options | call
        with cut_over(threads):
            history = model.fit(x, y, **arguments)
        expected = reference.fit(twin, x, y, **arguments)
        assert history.loss == pytest.approx(expected.loss, rel=1e-4)
        assert history.validation_loss == pytest.approx(expected.validation_loss, rel=1e-4)
        assert_same_weights(model, twin)
        assert (model.progress.steps, model.progress.draws) == (twin.progress.steps, twin.progress.draws)
    assert any((array != before[name]).any() for name, array in model.weights.items())
    return history


def small_network(*last, shape=(5,)):
    layers = [rv.Dense(9, "tanh"), rv.BatchNorm(), rv.Dropout(0.2), rv.Dense(OUTPUTS), *last]
    return randomized(rv.Sequential(layers, shape, seed=3))


def regression():
    model = small_network()
    x = random_inputs(model, ROWS)
    return model, x, random_like(model.predict(x))


TARGETS = {
    "values": lambda random, shape: 2 * random.standard_normal((*shape, OUTPUTS)),
    "one value": lambda random, shape: random.standard_normal(shape),
    "classes": lambda random, shape: random.integers(OUTPUTS, size=shape).astype(float),
    "probabilities": lambda random, shape: random.dirichlet(np.ones(OUTPUTS), shape),
    "flags": lambda random, shape: random.integers(2, size=(*shape, OUTPUTS)).astype(float),
}
LOSSES = [
    ("mse", "values", []),
    ("mae", "values", []),
    ("huber", "values", []),
    (rv.Huber(0.3), "values", [rv.Activation("tanh")]),
    ("half_squared_error", "values", [rv.Sigmoid()]),
    (rv.Quantile((0.1, 0.5, 0.8)), "one value", []),
    (rv.Quantile(0.9), "values", []),
    ("cross_entropy", "classes", []),
    ("cross_entropy", "probabilities", [rv.Activation("softmax")]),
    (rv.CrossEntropy(0.2), "classes", [rv.Activation("softmax")]),
    (rv.CrossEntropy(0.2), "probabilities", []),
    ("binary_cross_entropy", "flags", []),
    ("binary_cross_entropy", "probabilities", [rv.Sigmoid(2.5)]),
]


@pytest.mark.parametrize(("loss", "targets", "last"), LOSSES, ids=str)
@pytest.mark.parametrize("layout", ["flat", "sequences", "padded"])
@pytest.mark.parametrize("weighting", ["none", "rows", "elements"])
def test_losses(loss, targets, last, layout, weighting):
    random, lead = np.random.default_rng(0), (ROWS,) if layout == "flat" else (ROWS, TIME)
    model = small_network(*last, shape=(*lead[1:], 5))
    x, y, lengths, weights = random_inputs(model, ROWS), TARGETS[targets](random, lead), None, None
    if weighting != "none":
        weights = random.choice([0, 0.5, 1, 3], ROWS if weighting == "rows" else y.shape)
        y[weights == 0] = np.nan
    if layout == "padded":
        x, lengths = padded(model, x, shortest=1)
        y[np.arange(TIME) >= lengths[:, None]] = np.nan
    options = {"loss": loss, "sample_weight": weights, "lengths": lengths}
    assert model.evaluate(x, y, **options) == pytest.approx(reference.evaluate(model, x, y, **options), rel=1e-5)
    assert_trains_alike(model, x, y, threads=1 if weighting == "none" else 2, **options)


OPTIMIZERS = [
    rv.SGD(0.05),
    rv.SGD(0.02, momentum=0.9, weight_decay=0.1),
    rv.SGD(0.02, momentum=0.9, nesterov=True, clip_norm=0.5),
    rv.SGD(rv.StepDecay(0.1, every=1, factor=0.5), weight_decay=0.3, decay_biases=False),
    rv.RMSprop(3e-3),
    rv.RMSprop(3e-3, alpha=0.8, epsilon=1e-2, momentum=0.7, weight_decay=0.1, clip_norm=1),
    rv.Adam(1e-2),
    rv.Adam(rv.Cosine(2e-2, final=1e-3, warmup=0.3), beta1=0.7, beta2=0.9, epsilon=1e-2, weight_decay=0.2),
    rv.AdamW(rv.OneCycle(2e-2), weight_decay=0.5, clip_norm=0.1),
    rv.AdamW(1e-2, weight_decay=0.5, decay_biases=False, clip_norm=100),
]


@pytest.mark.parametrize("optimizer", OPTIMIZERS, ids=str)
@on_threads
def test_optimizers_go_on_from_one_fit_to_the_next(optimizer, threads):
    assert_trains_alike(*regression(), threads, calls=[{"optimizer": optimizer}, {"optimizer": None, "epochs": 1}])


def test_another_kind_of_optimizer_starts_afresh():
    kinds = [rv.Adam(1e-2), rv.Adam(3e-3), rv.SGD(0.02, momentum=0.9), rv.AdamW(1e-2), rv.Adam(1e-2)]
    assert_trains_alike(*regression(), calls=[{"optimizer": optimizer, "epochs": 1} for optimizer in kinds])


def test_core_and_reference_can_take_turns():
    (model, x, y), options = regression(), {"optimizer": rv.Adam(1e-2), "epochs": 1, "batch_size": 8}
    twin = copy.deepcopy(model)
    for fit in (reference.fit, rv.Model.fit, reference.fit):
        fit(twin, x, y, **options)
        model.fit(x, y, **options)
    assert_same_weights(model, twin)


OPTIONS = {
    "in order": {"shuffle": False},
    "one row at a time": {"batch_size": 1, "optimizer": rv.SGD(0.01)},
    "a last batch of one row": {"batch_size": 12},
    "all rows at once": {"batch_size": 1000},
    "listed rows": {"rows": [30, 2, 2, 17, 5, 36, 0, 11, 23, 8, 9, 4]},
    "a range of rows": {"rows": slice(5, 33), "validation": 0.25},
    "a mask of rows": {"rows": np.arange(ROWS) % 3 > 0, "sample_weight": np.arange(ROWS)},
    "a share to validate": {"validation": 0.2, "sample_weight": np.arange(ROWS) % 4},
    "averaged": {"average": 0.8},
    "averaged and validated": {"average": 0.9, "validation": 0.2, "epochs": 3},
    "patience without validation": {"patience": 1, "epochs": 6},
    "a callback that stops": {"callback": lambda history: len(history.loss) == 3, "epochs": 9},
}


@pytest.mark.parametrize("name", OPTIONS)
@on_threads
def test_options(name, threads):
    assert_trains_alike(*regression(), threads, calls=[{}, {}], **OPTIONS[name])


@pytest.mark.parametrize("average", [None, 0.7])
def test_the_best_epoch_comes_back(average):
    model, x, _ = regression()
    y = x[:, :OUTPUTS]
    held = {"x": x, "y": -y, "sample_weight": np.arange(ROWS), "rows": slice(20)}  # learning y makes this worse
    history = assert_trains_alike(model, x, y, validation=held, patience=2, epochs=20, average=average)
    assert len(history.loss) == history.best_epoch + 3
    assert model.evaluate(**held) == pytest.approx(min(history.validation_loss), rel=1e-5)


@on_threads
def test_several_outputs_add_up(threads):
    signal, features = rv.Input((None, 2)), rv.Input((3,))
    steps, h = rv.GRU(5, return_sequences=True, return_state=True)(signal)
    classes = rv.Dense(4, "softmax")(rv.Concatenate()(h, features))
    model = rv.Model([signal, features], [rv.Dense(1)(steps), classes], seed=1)
    x, lengths = padded(model, random_inputs(model, ROWS, TIME), shortest=2)
    random = np.random.default_rng(0)
    y, weights = [random.standard_normal((ROWS, TIME)), random.integers(4, size=ROWS)], [None, random.random(ROWS)]
    options = {"loss": ["mae", "cross_entropy"], "sample_weight": weights, "lengths": lengths, "validation": 0.2}
    assert_trains_alike(model, x, y, threads, **options)


@pytest.mark.parametrize("name", [name for name in CASES if "threshold" not in name or "passes" in name])
def test_every_layer_trains(name):
    case = CASES[name]
    inputs = [rv.Input(shape) for shape in case.shapes]
    outputs = case.outputs(*(x if "embedding" in name else rv.Dense(x.shape[-1])(x) for x in inputs))
    model = randomized(rv.Model(inputs, outputs, seed=5))
    x = random_inputs(model, 11)
    assert_trains_alike(model, x, random_like(model.predict(x)), 2, batch_size=6, optimizer=rv.SGD(0.01))


@pytest.mark.parametrize("threads", [1, 2])
def test_a_network_wide_enough_to_be_cut_into_blocks(threads):
    model = randomized(rv.Sequential([rv.Dense(300, "tanh"), rv.Dense(130, "tanh"), rv.Dense(3)], (1030,), seed=0))
    x = random_inputs(model, 230)
    optimizer = rv.Adam(1e-3, epsilon=1e-3, clip_norm=1)
    assert_trains_alike(model, x, random_like(model.predict(x)), threads, batch_size=120, optimizer=optimizer)


@pytest.mark.parametrize("count", [1, 2, 3, 5, 16, 17, 100, 1001])
def test_an_epoch_visits_each_row_once(count):
    # Row i alone moves entry i of the table, half way to its target.
    model = rv.Sequential([rv.Embedding(count, 1), rv.Flatten()], (1,), seed=0)
    model.set_weights({"embedding_0.table": np.zeros((count, 1))})
    x = np.arange(count)[:, None]
    model.fit(x, np.ones(count), loss="half_squared_error", optimizer=rv.SGD(0.5), epochs=1, batch_size=1)
    assert_close(model.predict(x), np.full((count, 1), 0.5), tolerance=0)
