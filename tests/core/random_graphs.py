"""Models of random layers, joined at random: skips, merges, shared layers, and several inputs and outputs."""

import random

import ranvier as rv
from tests.core.support import randomized

TIME, WIDTHS = 12, (3, 8, 17)


def random_model(seed):
    """Return a model in which any row of at least one step is long enough."""
    choose = random.Random(seed)
    shapes = [(TIME, choose.choice(WIDTHS)), choose.choice([(TIME, 3), (8,)])][: choose.randint(1, 2)]
    inputs = [rv.Input(shape) for shape in shapes]
    tensors, used = [*inputs, rv.Dense(8, "tanh")(inputs[0])], []
    for _ in range(choose.randint(4, 12)):
        x = choose.choice(tensors[-3:])
        again = [layer for layer, shape in used if shape == x.shape]
        if choose.random() < 0.3:
            made = _merge(choose, x, tensors)
        else:
            layer = choose.choice(again) if again and choose.random() < 0.2 else _layer(choose, x.shape)
            used.append((layer, x.shape))
            made = layer(x)
        tensors += made if isinstance(made, tuple) else [made]
    outputs = [tensors[-1], *choose.sample(tensors[len(inputs) :], choose.randint(0, 2))]
    outputs[0] = rv.Dense(2)(outputs[0])
    return randomized(rv.Model(inputs, outputs, seed=seed))


def _layer(choose, shape):
    width, activation = choose.choice(WIDTHS), choose.choice([None, "tanh", "sigmoid", "silu", "gelu"])
    trainable, padding = choose.random() < 0.85, choose.choice(["same", "causal"])
    options = [
        rv.Dense(width, activation, trainable=trainable),
        rv.Activation(choose.choice(["tanh", "softmax", "softplus", "linear"])),
        rv.BatchNorm(0.1, trainable=trainable),
        rv.LayerNorm(0.1, trainable=trainable),
        rv.Dropout(0.25),
        rv.Slice(0, 3, axis=-1),
    ]
    if len(shape) == 1:
        return choose.choice([*options, rv.Repeat(TIME), rv.Reshape((1, -1))])
    recurrent, flags = choose.choice([rv.RNN, rv.GRU, rv.LSTM]), [choose.random() < 0.5 for _ in range(3)]
    window = [choose.randint(1, 4), choose.choice([1, 1, 2])]
    options += 3 * [rv.Conv1D(width, *window, choose.randint(1, 2), padding, activation, trainable=trainable)]
    options += 3 * [recurrent(width, *flags, trainable=trainable)]
    options += [rv.AveragePool1D(*window, padding), rv.UpSample1D(2), rv.Slice(-5), rv.Slice(at=-1), rv.Transpose()]
    return choose.choice([*options, rv.GlobalAveragePool1D(), rv.GlobalStdPool1D(0.1), rv.Flatten()])


def _merge(choose, x, tensors):
    if choose.random() < 0.3:
        return rv.Concatenate()(x, choose.choice([other for other in tensors if other.shape[:-1] == x.shape[:-1]]))
    fitting = [other for other in tensors if other.shape in (x.shape, x.shape[-1:])]
    kind, other = choose.choice([rv.Add, rv.Add, rv.Subtract, rv.Multiply]), choose.choice(fitting)
    # x − x is zero but for rounding, which no tolerance that is a share of the result could allow for.
    return kind()(choose.sample([x, rv.Activation("tanh")(other) if kind is rv.Subtract else other], 2))
