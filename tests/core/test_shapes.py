"""Odd sizes, which leave ragged tiles and vectors, and large ones, which are cut into blocks and between threads."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ranvier as rv
from tests.core.support import assert_matches_reference, cut_over, padded, random_inputs, randomized

seeded = settings(max_examples=40, derandomize=True, deadline=None, database=None)
sizes = st.sampled_from([1, 2, 3, 7, 8, 15, 16, 17, 31, 33, 48, 49, 65])
rows = st.sampled_from([1, 2, 5, 7, 13, 17, 33])
small, threads = st.integers(1, 4), st.integers(1, 3)
# Near a kink, float32 and float64 may fall on different sides, and among many values some always lie that near.
smooth = st.sampled_from([None, "tanh", "sigmoid", "silu", "softplus"])
named_padding = st.sampled_from(["valid", "same", "causal"])


def check(layers, shape, rows, threads, shortest=None, slices=None):
    model = randomized(rv.Sequential(layers, shape, seed=rows))
    x, lengths = random_inputs(model, rows), None
    if shortest:
        x, lengths = padded(model, x, shortest)
    with cut_over(threads, slices):
        for training in (False, True):
            assert_matches_reference(model, x, lengths, training)


@seeded
@given(rows, sizes, sizes, sizes, smooth, st.booleans(), threads)
def test_dense(rows, features, hidden, units, activation, bias, threads):
    check([rv.Dense(hidden, activation, bias), rv.Dense(units)], (features,), rows, threads)


@seeded
@given(
    st.tuples(sizes, st.integers(1, 7), small, small, named_padding | st.tuples(small, small), smooth),
    rows, sizes, st.integers(0, 35), st.booleans(), threads,
)  # fmt: skip
def test_convolution(arguments, rows, channels, spare, ragged, threads):
    layer = rv.Conv1D(*arguments)
    shortest = 1 if layer.padding in ("same", "causal") else (layer.kernel_size - 1) * layer.dilation + 1
    check([layer], (shortest + spare, channels), rows, threads, shortest if ragged else None)


@seeded
@given(
    st.sampled_from([rv.RNN, rv.GRU, rv.LSTM]),
    rows,
    st.integers(1, 9),
    sizes,
    sizes,
    st.tuples(*[st.booleans()] * 5),
    threads,
)
def test_recurrent(kind, rows, time, channels, units, flags, threads):
    check([kind(units, *flags[:4])], (time, channels), rows, threads, int(flags[4]))


@seeded
@given(
    st.sampled_from([rv.MaxPool1D, rv.AveragePool1D]), st.tuples(st.integers(1, 5), small, named_padding),
    rows, st.integers(5, 35), sizes, st.booleans(), threads,
)  # fmt: skip
def test_pooling(kind, arguments, rows, time, channels, ragged, threads):
    check([kind(*arguments)], (time, channels), rows, threads, 5 * ragged)


@seeded
@given(
    st.sampled_from([
        rv.BatchNorm(1e-2), rv.LayerNorm(1e-2), rv.Activation("softmax"), rv.Activation("gelu"), rv.Dropout(0.3),
        rv.GlobalAveragePool1D(), rv.GlobalMaxPool1D(), rv.GlobalStdPool1D(), rv.UpSample1D(2), rv.Transpose(),
    ]),
    rows, sizes, sizes, st.booleans(), threads,
)  # fmt: skip
def test_other_layers(layer, rows, time, channels, ragged, threads):
    check([layer], (time, channels), rows, threads, int(ragged))


LARGE = {
    "wide dense": ([rv.Dense(300, "tanh"), rv.Dense(257)], (129,), 131),
    "deep product": ([rv.Dense(35, "sigmoid")], (1100,), 37),
    "deep product into a relu": ([rv.Dense(20, "relu")], (2100,), 9),
    "rearranged for the kernel's gradient": ([rv.Dense(400)], (390,), 170),
    "deep product for dx": ([rv.Dense(1100, "tanh"), rv.Dense(3)], (19,), 21),
    "one row of a wide layer": ([rv.Dense(300, "tanh"), rv.Dense(290)], (1030,), 1),
    "many rows": ([rv.Dense(20), rv.LayerNorm(), rv.Dropout(0.1), rv.Dense(1)], (9,), 2500),
    "many rows of batch norm": ([rv.BatchNorm(), rv.Dense(3)], (37,), 1500),
    "wide convolution": ([rv.Conv1D(130, 9, padding="same", activation="tanh")], (21, 125), 3),
    "long rows": ([rv.Conv1D(9, 5, dilation=64, padding="causal"), rv.BatchNorm(), rv.Conv1D(17, 4, 3)], (2100, 3), 2),
    "one long row": ([rv.Conv1D(16, 7, activation="silu"), rv.AveragePool1D(4), rv.GlobalStdPool1D()], (5000, 2), 1),
    "many rows of convolution": ([rv.Conv1D(24, 3, 2, activation="tanh"), rv.Flatten(), rv.Dense(5)], (40, 6), 150),
    "wide lstm": ([rv.LSTM(270, return_sequences=True)], (4, 70), 5),
    "wide gru": ([rv.GRU(150, bidirectional=True)], (3, 33), 9),
    "wide rnn": ([rv.RNN(300)], (3, 1030), 2),
    "long lstm": ([rv.LSTM(9, return_sequences=True)], (400, 2), 3),
    "many rows of gru": ([rv.GRU(20, return_sequences=True), rv.GRU(7)], (12, 3), 140),
}


@pytest.mark.parametrize("name", LARGE)
@pytest.mark.parametrize(("threads", "slices"), [(1, 1), (3, 3), (2, 1), (3, 1)])
def test_large(name, threads, slices):
    check(*LARGE[name], threads, slices=slices)


@pytest.mark.parametrize("name", ["long rows", "many rows of convolution", "many rows of gru"])
def test_large_with_lengths(name):
    check(*LARGE[name], threads=2, shortest=8)
