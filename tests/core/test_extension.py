"""The extension module, called wrongly on purpose. Under the sanitizers this shows that it stays within its memory."""

import contextlib
import random

import numpy as np
import pytest

import ranvier as rv
from ranvier._core import core
from tests.core.support import cut_over

REFUSALS = (ValueError, TypeError, IndexError, MemoryError, FloatingPointError, RuntimeError)
SIZES = (-(2**62), -(2**31), -7, -1, 0, 1, 1, 2, 2, 3, 3, 5, 17, 2**31 - 1, 2**62)
LAYERS = [
    rv.Dense(3),
    rv.Conv1D(2, 3, stride=2, dilation=2, padding=(3, 1)),
    rv.Conv1D(2, 2, padding="causal"),
    rv.Embedding(4, 2),
    rv.RNN(3, return_sequences=True),
    rv.GRU(2, bidirectional=True),
    rv.LSTM(3, return_state=True),
    rv.BatchNorm(),
    rv.LayerNorm(),
    rv.Dropout(),
    rv.Activation("softmax"),
    rv.MaxPool1D(3, padding=1),
    rv.AveragePool1D(2, stride=3, padding="same"),
    rv.GlobalStdPool1D(),
    rv.UpSample1D(),
    rv.Reshape((-1, 1)),
    rv.Slice(-3, 4),
    rv.Slice(at=-1),
    rv.Transpose(),
    rv.Repeat(2),
    rv.Concatenate(),
    rv.Divide(),
]


def odd_network(choose):
    """One operation, with now and then a setting, shape or wire that Python would never send."""

    def odd(value, share=0.06):
        if isinstance(value, (list, tuple)):
            return [odd(item, share) for item in value]
        return choose.choice(SIZES) if not isinstance(value, str) and choose.random() < share else value

    layer = choose.choice(LAYERS)
    shapes = [odd([choose.randint(1, 7), choose.randint(1, 4)], 0.02) for _ in range(choose.choice([1, 1, 1, 2, 3]))]
    settings = {name: odd(value, 0.1) for name, value in layer.core_settings().items()}
    outputs, specs = core.describe(layer.operation, settings, shapes)
    if max(np.prod(shape, dtype=float) for shape in [*shapes, *outputs, *(spec[1] for spec in specs)]) > 1e4:
        raise MemoryError
    if any(isinstance(value, (int, list)) and np.max(value) > 1e4 for key, value in settings.items() if key != "stop"):
        raise MemoryError  # valid, but gigabytes of padding
    wires = odd(list(range(len(shapes)))), odd(len(outputs)), odd(list(range(len(specs))))
    node = ("it", layer.operation, settings, *wires)
    weights = [(shape, role, choose.random() < 0.8) for _, shape, role in specs]
    return core.Network(shapes, [node], weights, [odd(len(shapes))], 0), shapes, outputs[0], odd


@pytest.mark.parametrize("threads", [1, 3])
def test_odd_calls_are_refused_or_stay_in_bounds(threads):
    choose, completed = random.Random(threads), 0
    optimizer = rv.Adam(clip_norm=1).to_core()
    with cut_over(threads):
        for _ in range(1500):
            with contextlib.suppress(*REFUSALS):
                network, shapes, output, odd = odd_network(choose)
                x, y = [np.ones((5, *shape), np.float32) for shape in shapes], np.ones((5, *output), np.float32)
                lengths = [np.array(odd([choose.randint(1, shape[0])] * 5, 0.02)) for shape in shapes]
                lengths = [each if choose.random() < 0.4 else None for each in lengths]
                rows = np.array(odd([4, 0, 2, 2, 1], 0.02)) if choose.random() < 0.3 else None
                data = core.Data(x, lengths, [y], [None], rows, odd(0, 0.02), odd(5, 0.02), "")
                network.predict(data, [odd(len(shapes))])
                tape = core.Tape(network, choose.random() < 0.5)
                tape.forward(data)
                tape.backward(data)
                loss = (choose.choice(["mse", "cross_entropy", "quantile", "huber"]), [0.5], odd(len(shapes)))
                trainer = core.Trainer(network, data, data, [loss], optimizer, odd(2), True, 0.5)
                trainer.epoch(np.array([1e-3]), None)
                trainer.validate()
                completed += 1
                stepper = core.Stepper(network, shapes, [True] * len(shapes))
                state = np.full((5, stepper.state_size), odd(0, 0.5), np.float32)
                stepper.step([each[:, 0] for each in x], state, True)
    assert completed > 150


def test_arrays_of_the_wrong_size_are_refused():
    model = rv.Sequential([rv.GRU(3)], (4, 2))
    network, x, small = model._network, np.ones((5, 4, 2), np.float32), np.ones(2, np.float32)
    stepper = core.Stepper(network, [[4, 2]], [True])
    for call in (
        lambda: network.write(0, {0: small}),
        lambda: network.write(3, {0: np.ones((2, 9), np.float32)}),
        lambda: network.read(0, [99]),
        lambda: network.apply({-1: small}, rv.SGD().to_core(), 0.1),
        lambda: network.predict(core.Data([x[..., :1]], [None], [], [], None, 0, 5, ""), [1]),
        lambda: network.predict(core.Data([x, x], [None, None], [], [], None, 0, 5, ""), [1]),
        lambda: network.evaluate(core.Data([x], [None], [x], [None], None, 0, 5, ""), [("mse", [], 1)]),
        lambda: core.Data([x], [np.ones(4, np.int64)], [], [], None, 0, 5, ""),
        lambda: core.Data([x], [None], [x[:4]], [None], None, 0, 5, ""),
        lambda: core.Data([x], [None], [x], [x[:, 0]], None, 0, 5, ""),
        lambda: core.Data([x], [None], [], [], None, 1, 5, ""),
        lambda: core.Data([x.astype(complex)], [None], [], [], None, 0, 5, ""),
        lambda: stepper.step([x[:, 0]], np.zeros((5, 1), np.float32), True),
        lambda: stepper.step([x[:4, 0]], np.zeros((5, stepper.state_size), np.float32), True),
    ):
        with pytest.raises((ValueError, IndexError)):
            call()
