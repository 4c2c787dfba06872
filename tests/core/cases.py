"""Small models that hold every layer in each of its forms. A new layer needs an entry here, and no other test."""

from collections.abc import Callable
from typing import NamedTuple

import ranvier as rv
from ranvier.layers.activations import FUNCTIONS
from tests.core.support import TIME, randomized

SIGNAL, FLAT, GRID = (None, 5), (7,), (None, 3, 4)


class Case(NamedTuple):
    """Input shapes, and a function from the inputs to the outputs. With free time, padding must not matter."""

    shapes: list
    outputs: Callable
    streams: bool = False

    def model(self, fixed_time=False):
        inputs = [rv.Input([size or (TIME if fixed_time else None) for size in shape]) for shape in self.shapes]
        return randomized(rv.Model(inputs, self.outputs(*inputs), seed=11))


def one(layer, *shapes, streams=False):
    return Case(list(shapes or [SIGNAL]), layer, streams)


def positive(x):
    return rv.Sigmoid(steepness=0.3)(x)


def shared_layers(a, b):
    dense, norm, cell = rv.Dense(5, "tanh"), rv.BatchNorm(), rv.GRU(5, return_sequences=True)
    return [cell(cell(norm(dense(a)))), norm(dense(dense(b)))]


def encoder_decoder(past, ahead):
    _, h, c = rv.LSTM(6, return_state=True)(past)
    return rv.Dense(2)(rv.LSTM(6, return_sequences=True)(ahead, initial_state=(h, c)))


def residual_block(x):
    inner = rv.Dropout(0.2)(rv.Activation("relu")(rv.BatchNorm()(rv.Conv1D(5, 3, dilation=2, padding="causal")(x))))
    return rv.Dense(2)(rv.Slice(at=-1)(rv.Add()(x, inner)))


def output_that_goes_on(x):
    linear = rv.Dense(4)(x)
    squashed = rv.Activation("tanh")(linear)
    return [linear, squashed, rv.Dense(2)(squashed), squashed, x]


def frozen_middle(x):
    x = rv.Conv1D(4, 2, padding="causal", trainable=False)(rv.Dense(6)(x))
    x = rv.LayerNorm(trainable=False)(rv.LSTM(5, return_sequences=True, trainable=False)(x))
    return rv.Dense(2)(rv.Dense(3, trainable=False)(x))


def pooled_classifier(x):
    x = rv.MaxPool1D(2)(rv.BatchNorm()(rv.Conv1D(6, 3, stride=2, padding="same", activation="gelu")(x)))
    pools = (rv.GlobalAveragePool1D(), rv.GlobalMaxPool1D(), rv.GlobalStdPool1D(1e-2))
    return rv.Dense(3, "softmax")(rv.Concatenate()([pool(x) for pool in pools]))


CASES = {
    "dense": one(rv.Dense(9), FLAT),
    "dense over time": one(rv.Dense(17), streams=True),
    "dense on a grid": one(rv.Dense(2), GRID),
    "dense without bias": one(rv.Dense(1, bias=False), streams=True),
    "conv": one(rv.Conv1D(7, 3)),
    "conv of one tap": one(rv.Conv1D(7, 1), streams=True),
    "conv of one channel": one(rv.Conv1D(1, 5, bias=False), (None, 1)),
    "conv same": one(rv.Conv1D(4, 4, padding="same", activation="relu")),
    "conv same strided": one(rv.Conv1D(4, 5, stride=3, padding="same")),
    "conv same strided dilated": one(rv.Conv1D(4, 3, stride=2, dilation=3, padding="same")),
    "conv stride beyond kernel": one(rv.Conv1D(4, 2, stride=4, padding="same")),
    "conv causal": one(rv.Conv1D(18, 3, padding="causal", activation="tanh"), streams=True),
    "conv causal dilated": one(rv.Conv1D(4, 3, dilation=8, padding="causal"), streams=True),
    "conv causal strided": one(rv.Conv1D(4, 3, stride=2, padding="causal")),
    "conv padded beyond kernel": one(rv.Conv1D(4, 2, padding=3)),
    "conv padded unevenly": one(rv.Conv1D(4, 3, stride=2, dilation=2, padding=(1, 4))),
    "embedding": one(rv.Embedding(6, 5), (None,), streams=True),
    "embedding of a grid": one(rv.Embedding(4, 17), (None, 2)),
    "rnn relu": one(rv.RNN(6, return_sequences=True, activation="relu"), streams=True),
    "rnn sigmoid": one(rv.RNN(6, bidirectional=True, activation="sigmoid")),
    "steep sigmoid": one(rv.Sigmoid(4), streams=True),
    "threshold": one(rv.Threshold(0.25), streams=True),
    "threshold that passes": one(rv.Dense(3, rv.Threshold(0.25, pass_gradient=True)), FLAT),
    "leaky relu": one(rv.LeakyReLU(0.3), streams=True),
    "leaky relu of negative slope": one(rv.Dense(4, rv.LeakyReLU(-0.5)), FLAT),
    "batch norm": one(rv.BatchNorm(), FLAT),
    "batch norm over time": one(rv.BatchNorm(1e-2, momentum=0.3), streams=True),
    "batch norm on a grid": one(rv.BatchNorm(), GRID),
    "batch norm frozen": one(rv.BatchNorm(trainable=False), streams=True),
    "layer norm": one(rv.LayerNorm(), (33,)),
    "layer norm over time": one(rv.LayerNorm(1e-2), streams=True),
    "dropout": one(rv.Dropout(0.4), streams=True),
    "dropout of nothing": one(rv.Dropout(0), FLAT),
    "average pool counting padding": one(rv.AveragePool1D(3, 2, "same", count_padding=True)),
    "average pool counting causal padding": one(rv.AveragePool1D(3, 1, "causal", count_padding=True)),
    "global average pool": one(rv.GlobalAveragePool1D()),
    "global max pool": one(rv.GlobalMaxPool1D()),
    "global std pool": one(rv.GlobalStdPool1D()),
    "up sample": one(rv.UpSample1D(3)),
    "flatten": one(rv.Flatten(), (TIME, 5)),
    "flatten one channel": one(rv.Flatten(), (None, 1)),
    "reshape": one(rv.Reshape((3, -1, 2)), (8, 3)),
    "reshape within steps": one(rv.Reshape((-1, 12)), GRID),
    "slice": one(rv.Slice(2, 9, 3)),
    "slice from the end": one(rv.Slice(-4)),
    "slice short of the end": one(rv.Slice(1, -2, 2)),
    "slice the last step": one(rv.Slice(at=-1), streams=True),
    "slice one step": one(rv.Slice(at=2)),
    "slice channels": one(rv.Slice(1, None, 2, axis=-1), streams=True),
    "slice one channel": one(rv.Slice(at=-2, axis=2)),
    "slice a middle axis": one(rv.Slice(0, 2, axis=2), GRID),
    "slice features": one(rv.Slice(-5, -1), FLAT),
    "transpose": one(rv.Transpose(), (TIME, 5)),
    "transpose a grid": one(rv.Transpose((3, 1, 2)), (TIME, 3, 4)),
    "transpose within steps": one(rv.Transpose((1, 3, 2)), GRID),
    "repeat": one(rv.Repeat(4), FLAT),
    "concatenate": one(rv.Concatenate(), SIGNAL, (None, 1), (None, 17), streams=True),
    "concatenate features": one(rv.Concatenate(), FLAT, (2,)),
    "concatenate time": one(rv.Concatenate(1), (TIME, 5), (9, 5)),
    "concatenate a middle axis": one(rv.Concatenate(-2), GRID, (None, 2, 4)),
    "divide": Case([SIGNAL] * 3, lambda a, b, c: rv.Divide()(a, positive(b), positive(c)), streams=True),
    "divide broadcast": Case([(5,), SIGNAL, (None, 1)], lambda a, b, c: rv.Divide()(a, positive(b), positive(c))),
    "standardize": Case([SIGNAL], lambda x: rv.Divide()(x, rv.GlobalStdPool1D(1e-2)(x))),
    "square": Case([SIGNAL], lambda x: rv.Multiply()(x, x), streams=True),
    "unused input": Case([FLAT, (2,)], lambda a, _: rv.Dense(2)(a)),
    "shared layers": Case([SIGNAL, SIGNAL], shared_layers, streams=True),
    "encoder and decoder": Case([(TIME, 3), (8, 2)], encoder_decoder),
    "residual block": Case([SIGNAL], residual_block, streams=True),
    "output that goes on": Case([FLAT], output_that_goes_on),
    "frozen middle": Case([SIGNAL], frozen_middle, streams=True),
    "pooled classifier": Case([SIGNAL], pooled_classifier),
}

for name in FUNCTIONS:
    CASES[f"{name} alone"] = one(rv.Activation(name), streams=True)
    CASES[f"{name} after dense"] = one(rv.Dense(19, name), FLAT)

for kind in (rv.RNN, rv.GRU, rv.LSTM):
    name, states = kind.__name__.lower(), 2 if kind is rv.LSTM else 1
    CASES |= {
        name: one(kind(7), streams=True),
        f"{name} sequences": one(kind(17, return_sequences=True), streams=True),
        f"{name} without bias": one(kind(3, return_state=True, bias=False), streams=True),
        f"{name} from a state": one(kind(6, return_sequences=True, return_state=True), SIGNAL, *[(6,)] * states),
        f"{name} both ways": one(kind(5, bidirectional=True)),
        f"{name} both ways from a state": one(
            kind(3, return_sequences=True, return_state=True, bidirectional=True), SIGNAL, *[(6,)] * states
        ),
    }

for name, kind in (("max pool", rv.MaxPool1D), ("average pool", rv.AveragePool1D)):
    CASES |= {
        name: one(kind(2)),
        f"{name} overlapping": one(kind(3, 2, padding=(2, 1))),
        f"{name} with gaps": one(kind(2, 3, padding="same")),
        f"{name} same": one(kind(4, 3, padding="same")),
        f"{name} causal": one(kind(3, 1, padding="causal")),
    }

for kind in (rv.Add, rv.Subtract, rv.Multiply):
    name = kind.__name__.lower()
    CASES |= {
        name: one(kind(), SIGNAL, SIGNAL, streams=True),
        f"{name} broadcast": one(kind(), (5,), (None, 1), SIGNAL),
        f"{name} crosswise": one(kind(), (1, 5), (TIME, 1)),
    }
