"""Fuzz the graph in a model file: `python -m tests.fuzz.model_graph SECONDS`.

A mutated description must be refused with ValueError, or give a model that runs or says why it cannot.
"""

import contextlib
import itertools
import json
import random
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file

import ranvier as rv

ODD_VALUES = [
    *(
        None,
        True,
        False,
        "",
        "same",
        "causal",
        "relu",
        "softmax",
        "Dense",
        "LSTM",
        "Add",
        [],
        {},
        [0],
        [1, 2],
        [None, 2],
    ),
    *(-(2**63), -3, -1, 0, 1, 2, 3, 4, 7, 0.5, 2**31 - 1, 2**31, 10**30, 1e308, float("nan"), {"kind": "Sigmoid"}),
]


def every_layer():
    """A trained graph that holds every kind of layer."""
    signal, codes = rv.Input((None, 2)), rv.Input((3,))
    x = rv.Conv1D(4, 3, dilation=2, padding="causal", activation=rv.LeakyReLU(0.1))(signal)
    x = rv.Dropout(0.1)(rv.Activation("gelu")(rv.BatchNorm()(x)))
    x = rv.UpSample1D()(rv.Add()([rv.MaxPool1D()(x), rv.AveragePool1D()(x)]))
    x = rv.Divide()([rv.Subtract()([x, rv.GlobalAveragePool1D()(x)]), rv.GlobalStdPool1D(0.1)(x)])
    steps, h, c = rv.LSTM(2, return_sequences=True, return_state=True)(x)
    later = rv.LSTM(2, return_sequences=True)(rv.Repeat(3)(rv.GlobalMaxPool1D()(steps)), initial_state=(h, c))
    later = rv.Multiply()([later, rv.Sigmoid(2)(rv.Embedding(5, 2)(codes))])
    shared = rv.RNN(2, bidirectional=True)
    parts = [shared(later), shared(rv.Slice(1)(later)), rv.GRU(2)(rv.Transpose()(later))]
    parts += [rv.Flatten()(rv.LeakyReLU()(rv.Reshape((2, -1))(later))), rv.Threshold(1.5)(codes)]
    model = rv.Model([signal, codes], rv.Dense(2)(rv.LayerNorm()(rv.Concatenate()(parts))), seed=0)
    model.fit(sample_inputs(model), np.ones((4, 2)), optimizer=rv.RMSprop(rv.OneCycle(0.01), momentum=0.5), epochs=3)
    return model


def sample_inputs(model):
    shapes = [(4, *(size or 8 for size in shape)) for shape in model.input_shapes]
    arrays = [(np.arange(np.prod(shape)) ** 2 % 7 % 5).reshape(shape) for shape in shapes]
    return arrays if len(arrays) > 1 else arrays[0]


def places(item):
    for key in list(item) if isinstance(item, dict) else range(len(item)):
        yield item, key
        if isinstance(item[key], (dict, list)):
            yield from places(item[key])


def mutate(description, choose):
    for _ in range(choose.choice([1, 1, 1, 2, 4])):
        everywhere = list(places(description))
        (parent, key), (other, other_key) = choose.choice(everywhere), choose.choice(everywhere)
        action = choose.random()
        if action < 0.1:
            del parent[key]
        elif action < 0.4 and isinstance(parent[key], int):
            parent[key] += choose.choice([-1, 1])
        else:
            parent[key] = json.loads(json.dumps(other[other_key] if action < 0.55 else choose.choice(ODD_VALUES)))


def exercise(model):
    # A valid file can ask for any amount of work, which is the user's to start.
    padding = [np.max(value) for layer in model.layers for value in vars(layer).values() if type(value) in (int, tuple)]
    if max(padding + [np.prod([size or 8 for size in shape], dtype=float) for shape in model.graph.shapes]) > 1e5:
        return
    x = sample_inputs(model)
    for use in (lambda: model.fit(x, model.predict(x), epochs=1), lambda: model.vjp(x), model.stream, model.to_record):
        with contextlib.suppress(ValueError, FloatingPointError):
            use()


def fuzz(seeds):
    """Return how many files loaded, and how many were refused."""
    description, arrays = every_layer().to_record()
    text, outcomes = json.dumps(description), [0, 0]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "mutant"
        for seed in seeds:
            mutant = json.loads(text)
            mutate(mutant, random.Random(seed))
            save_file(arrays, path, {"ranvier": json.dumps({"format": 1, "kind": "Model", "description": mutant})})
            try:
                try:
                    model = rv.load(path)
                except ValueError:
                    outcomes[1] += 1
                    continue
                exercise(model)
                outcomes[0] += 1
            except Exception as error:
                raise AssertionError(f"seed {seed}") from error
    return outcomes


if __name__ == "__main__":
    deadline = time.process_time() + float(sys.argv[1])
    counts = fuzz(itertools.takewhile(lambda _: time.process_time() < deadline, itertools.count(int(time.time()))))
    print("{} loaded, {} refused".format(*counts))
