"""Arrays as users bring them: any layout gives the plain result, and bad ones change nothing."""

import copy
import re

import numpy as np
import pandas as pd
import pytest

import ranvier as rv
from tests.core.support import assert_close, cut_over

X = np.random.default_rng(0).integers(0, 9, (20, 6, 3)).astype(np.float32)
Y = np.random.default_rng(1).integers(0, 9, (20, 2)).astype(np.float32)


def network(outputs=2):
    return rv.Sequential([rv.Conv1D(5, 3, activation="relu"), rv.GRU(4), rv.Dense(outputs)], (6, 3), seed=0)


def assert_same_bits(found, expected):
    assert found.keys() == expected.keys()
    for name, array in expected.items():
        np.testing.assert_array_equal(found[name], array, err_msg=name)


def read_only(array, _):
    array = array.copy()
    array.flags.writeable = False
    return array


def memory_mapped(array, folder):
    path = folder / f"{array.ndim}.npy"
    np.save(path, array)
    return np.load(path, mmap_mode="r")


def unaligned(array, _):
    records = np.zeros(array.shape, [("pad", "u1"), ("value", "f4")])
    records["value"] = array
    return records["value"]


LAYOUTS = {
    "fortran": lambda array, _: np.asfortranarray(array),
    "reversed": lambda array, _: np.flip(np.flip(array).copy()),
    "strided": lambda array, _: np.repeat(np.repeat(array, 2, axis=0), 3, axis=-1)[::2, ..., ::3],
    "big-endian": lambda array, _: array.astype(">f4"),
    "read-only": read_only,
    "memory-mapped": memory_mapped,
    "unaligned": unaligned,
    "lists": lambda array, _: array.tolist(),
    "objects": lambda array, _: array.astype(object),
    **{code: lambda array, _, code=code: array.astype(code) for code in "bhilBHILedg"},
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_layout_gives_the_result_of_a_plain_copy(layout, tmp_path):
    x, y = (LAYOUTS[layout](array, tmp_path) for array in (X, Y))
    plain, model = network(), network()
    np.testing.assert_array_equal(model.predict(x), plain.predict(X))
    assert model.fit(x, y, epochs=2, batch_size=8).loss == plain.fit(X, Y, epochs=2, batch_size=8).loss
    assert_same_bits(model.weights, plain.weights)
    np.testing.assert_array_equal(x, X)
    np.testing.assert_array_equal(y, Y)


def test_broadcast_boolean_and_window_views():
    windows = np.lib.stride_tricks.sliding_window_view(X.reshape(-1, 3), 6, axis=0).transpose(0, 2, 1)
    for x in (np.broadcast_to(X[:1, :1], X.shape), X > 4, windows):
        np.testing.assert_array_equal(network().predict(x), network().predict(np.array(x, np.float32, order="C")))


def test_a_data_frame():
    model, table = rv.Sequential([rv.Dense(1)], (2,), seed=0), pd.DataFrame({"a": Y[:, 0].astype(int), "b": Y[:, 1]})
    np.testing.assert_array_equal(model.predict(table), model.predict(Y))
    assert model.evaluate(table, table["a"]) == model.evaluate(Y, Y[:, :1])


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("value", [np.nan, np.inf, -1e300])
@pytest.mark.parametrize("name", ["x", "y", "sample_weight", "validation x", "validation y"])
def test_a_value_that_is_not_finite_is_named_and_changes_nothing(name, value, threads):
    arrays = {"x": X, "y": Y, "sample_weight": np.ones(20), "validation x": X, "validation y": Y}
    arrays = {key: array.astype(np.float64) for key, array in arrays.items()}
    arrays[name][17, ...].flat[-1] = value
    x, y, weights, *held = arrays.values()
    model = network()
    model.fit(X, Y, epochs=1)
    before = model.to_record()
    with cut_over(threads), pytest.raises(ValueError, match=f"^{name} has .* in row 17$"):
        model.fit(x, y, sample_weight=weights, validation=tuple(held), optimizer=rv.SGD(), batch_size=4)
    assert model.to_record().description == before.description
    assert_same_bits(model.to_record().arrays, before.arrays)


def test_predict_refuses_missing_values_but_only_in_the_rows_used():
    x = X.copy()
    x[3, 2, 1] = np.nan
    for bad in (x, np.ma.masked_array(X, np.isnan(x))):
        with pytest.raises(ValueError, match="x has NaN in row 3"):
            network().predict(bad)
    np.testing.assert_array_equal(network().predict(x, rows=[4, 0]), network().predict(X[[4, 0]]))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"x": X[:, :, 0]}, "x has shape (20, 6), but the model takes (rows, 6, 3)"),
        ({"x": X.transpose(0, 2, 1)}, "time and channels seem swapped"),
        ({"x": X[0]}, "for one row, pass x[None]"),
        ({"x": X[:0], "y": Y[:0]}, "x has no rows"),
        ({"x": X.astype(complex)}, "x must hold real numbers, got complex128"),
        ({"x": [[1, 2], [3]]}, "x must be numbers in rows of one shape"),
        ({"y": Y[:19]}, "y has 19 rows, but x has 20"),
        ({"y": Y[:, 0]}, "y has shape (20,), but mse on this model's output takes (rows, 2)"),
        ({"y": Y[:, :1]}, "y has shape (20, 1)"),
        ({"y": Y.astype(str)}, "y must hold real numbers"),
        ({"y": ["sag", "swell"] * 10}, "has text such as 'sag'; to number classes"),
        ({"y": pd.Series(["sag", "swell"] * 10)}, "has text such as 'sag'; to number classes"),
        ({"x": pd.DataFrame({"kW": Y[:, 0], "state": "on"})}, "in the column 'state'"),
        ({"x": pd.DataFrame({"kW": Y[:, 0], "day": pd.Timestamp("2024")})}, "in the column 'day'"),
        ({"y": np.arange(20) // 7, "loss": "cross_entropy"}, "y has 2 in row 14, but this loss takes class numbers"),
        ({"y": np.full(20, 0.5), "loss": "cross_entropy"}, "y has 0.5 in row 0"),
        ({"y": -np.ones((20, 2)), "loss": "binary_cross_entropy"}, "takes probabilities from 0 to 1"),
        ({"loss": "msle"}, "got 'msle'"),
        ({"loss": rv.Quantile((0.1, 0.5, 0.9))}, "Quantile has 3 levels"),
        ({"sample_weight": np.ones(19)}, "sample_weight has shape (19,)"),
        ({"sample_weight": np.zeros(20)}, "sample_weight sums to 0"),
        ({"sample_weight": 3.0 - np.arange(20)}, "sample_weight has -1 in row 4"),
        ({"lengths": np.full(20, 7)}, "lengths has 7 in row 0, but a row has 1 to 6 steps"),
        ({"lengths": np.full(20, 2)}, "layer conv1d_0: row 0 reaches it with 2 steps"),
        ({"rows": [0, 20]}, "x has rows 0 to 19"),
        ({"rows": []}, "x has no rows"),
        ({"validation": 1.5}, "must be below 1"),
        ({"validation": 0.99}, "leaves none to fit"),
        ({"batch_size": 0}, "batch_size must be at least 1"),
    ],
)
def test_bad_arguments_say_what_came_and_what_was_expected(arguments, message):
    model = network()
    before = model.weights
    with pytest.raises(ValueError, match=re.escape(message)):
        model.fit(**{"x": X, "y": Y} | arguments)
    assert_same_bits(model.weights, before)


@pytest.mark.parametrize("following", [rv.LSTM(4), rv.Conv1D(4, 3)])
def test_a_layer_after_a_last_step_asks_for_the_whole_sequence(following):
    with pytest.raises(ValueError, match="give the GRU before it return_sequences=True"):
        rv.Sequential([rv.GRU(4), following], (6, 3))
    with pytest.raises(ValueError, match=r"channels\)$"):
        rv.Sequential([following], (3,))


def test_an_input_shorter_than_the_kernel():
    with pytest.raises(ValueError, match="4 steps are fewer than the 5 that it needs"):
        rv.Sequential([rv.Conv1D(1, 3, dilation=2)], (4, 1))
    with pytest.raises(ValueError, match="layer conv1d_0: 4 steps are fewer than the 5"):
        rv.Sequential([rv.Conv1D(1, 5)], (None, 1)).predict(np.ones((2, 4, 1)))


def test_a_bad_embedding_number_is_found_before_training():
    model = rv.Sequential([rv.Slice(0, 2), rv.Embedding(7, 3), rv.Flatten(), rv.Dense(1)], (3,), seed=0)
    x, before = np.zeros((50, 3)), model.weights
    x[49, 1] = 7
    with pytest.raises(ValueError, match="embedding_0: row 49 gives it 7, but it takes whole numbers from 0 to 6"):
        model.fit(x, np.ones(50), batch_size=4, shuffle=False)
    assert_same_bits(model.weights, before)


def test_a_flat_y_is_one_column():
    flat, column = network(1), network(1)
    assert flat.fit(X, Y[:, 0], epochs=2).loss == column.fit(X, Y[:, :1], epochs=2).loss


def test_no_rows_give_no_predictions():
    assert network().predict(X[:0]).shape == (0, 2)


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("optimizer", [rv.SGD(1e6), rv.SGD(1e30, momentum=0.9), rv.SGD(1e30, clip_norm=1e6)])
def test_divergence_says_when_and_leaves_finite_weights(optimizer, threads):
    model = rv.Sequential([rv.Flatten(), rv.Dense(8), rv.BatchNorm(), rv.Dense(8), rv.Dense(2)], (6, 3), seed=0)
    with cut_over(threads), pytest.raises(FloatingPointError, match=r"diverged in epoch \d+, at step \d+"):
        model.fit(X, Y, optimizer=optimizer, batch_size=4)
    assert all(np.isfinite(array).all() for array in model.to_record().arrays.values())


@pytest.mark.parametrize("activation", sorted(set(rv.layers.activations.FUNCTIONS) - {"threshold"}))
def test_huge_pre_activations_give_finite_values_and_gradients(activation):
    y, pullback = rv.Sequential([rv.Activation(activation)], (4,)).vjp([[-1e4, 1e4, -100, 100]])
    assert np.isfinite([y, pullback(np.ones_like(y))[0]]).all()


@pytest.mark.parametrize(
    ("loss", "ending", "y", "expected"),
    [("cross_entropy", "softmax", [0], 2e4), ("binary_cross_entropy", "sigmoid", [[1, 0]], 1e4)],
)
@pytest.mark.parametrize("ends_in_logits", [True, False])
def test_huge_logits_give_the_exact_loss(loss, ending, y, expected, ends_in_logits):
    model = rv.Sequential([rv.Dense(2, activation=None if ends_in_logits else ending, bias=False)], (1,))
    model.set_weights({"dense_0.kernel": [[-1e4, 1e4]]})
    assert model.fit([[1]], y, loss=loss, optimizer=rv.SGD(1), epochs=1).loss == [pytest.approx(expected)]
    np.testing.assert_allclose(model.weights["dense_0.kernel"], np.array([[-1, 1]]) * (1e4 - expected / 2e4))


def test_a_last_batch_of_one_row_with_batch_norm():
    model = rv.Sequential([rv.Dense(4), rv.BatchNorm(), rv.Dense(1)], (2,), seed=0)
    x = np.random.default_rng(0).normal(size=(33, 2))
    history = model.fit(x, x.sum(axis=1), epochs=40, optimizer=rv.Adam(0.03))
    assert history.loss[-1] < history.loss[0] / 5
    assert (model.weights["batchnorm_0.variance"] > 1e-3).all()


def test_patience_brings_back_the_best_epoch_with_its_statistics():
    model = rv.Sequential([rv.Flatten(), rv.BatchNorm(), rv.Dense(2)], (6, 3), seed=0)
    twin, held, seen = copy.deepcopy(model), Y.copy(), []
    twin.fit(X, Y, epochs=3)
    held[:] = twin.predict(X)  # the third epoch's weights fit these exactly
    history = model.fit(
        X, Y, epochs=5, validation=(X, held), patience=10, callback=lambda _: seen.append(model.weights)
    )
    assert (history.best_epoch, len(seen)) == (2, 5)
    assert_same_bits(model.weights, seen[2])


def noisy_network():
    layers = [rv.Conv1D(9, 3), rv.BatchNorm(), rv.Dropout(0.3), rv.LSTM(7, bidirectional=True), rv.Dense(2)]
    return rv.Sequential(layers, (6, 3), seed=5)


def test_the_same_seed_and_threads_give_the_same_bits_and_other_threads_the_same_numbers():
    weights = []
    for threads in (3, 3, 1):
        model = noisy_network()
        with cut_over(threads):
            model.fit(X, Y, epochs=3, batch_size=7, optimizer=rv.SGD(0.01))
        weights.append(model.weights)
    assert_same_bits(weights[0], weights[1])
    for name, array in weights[0].items():
        assert_close(weights[2][name], array, name, floor=1e-2)


@pytest.mark.parametrize("threads", [1, 2, 3])
@pytest.mark.parametrize("rows", [2, 5, 37, 1000])
def test_permuting_the_rows_keeps_each_rows_bits(rows, threads):
    random, model = np.random.default_rng(rows), noisy_network()
    x, order = random.normal(size=(rows, 6, 3)), random.permutation(rows)
    with cut_over(threads):
        whole = model.predict(x)
        np.testing.assert_array_equal(model.predict(x[order]), whole[order])
    assert_close(model.predict(x[:1]), whole[:1])


@pytest.mark.parametrize("fails", [False, True])
def test_denormals_count_again_after_a_call(fails):
    tiny, seen = np.float32(1e-38), []
    with cut_over(2), pytest.raises(FloatingPointError) if fails else np.errstate():
        network().fit(X * 1e9, Y, optimizer=rv.SGD(1e9 if fails else 0), callback=lambda _: seen.append(tiny / 16 > 0))
    assert all(seen)
    assert tiny / 16 > 0


def test_denormals_are_flushed_on_every_thread():
    model = rv.Sequential([rv.Dense(1, bias=False)], (1,))
    model.set_weights({"dense_0.kernel": [[1e-20]]})
    with cut_over(3):
        assert not model.predict(np.full((30_000, 1), 1e-20)).any()


def test_too_large_for_memory_is_refused_with_the_size():
    with pytest.raises(MemoryError, match=r"weights.* would take [\d.e+]+ GB"):
        rv.Sequential([rv.Dense(10**6)], (10**6,))
    with pytest.raises(ValueError, match="values are too many"):
        rv.Sequential([rv.Dense(2**31 - 1)], (2**31 - 1,))
    wide = rv.Sequential([rv.Dense(1000), rv.BatchNorm()], (1,))
    rows = np.broadcast_to(np.float32(1), (10**10, 1))
    with pytest.raises(MemoryError, match=r"the result would take 4e\+04 GB"):
        wide.predict(rows)
    with pytest.raises(MemoryError, match="these rows would take"):
        wide.fit(rows, np.broadcast_to(rows, (10**10, 1000)), batch_size=10**10)


def test_results_and_weights_belong_to_the_caller():
    model = network()
    first, kept = model.predict(X), model.predict(X).copy()
    model.predict(X + 1)
    np.testing.assert_array_equal(first, kept)
    with pytest.raises(ValueError, match="read-only"):
        model.weights["dense_0.bias"][0] = 1


def test_a_pullback_owns_its_input_and_notices_new_weights():
    model, x = network(), X.copy()
    y, pullback = model.vjp(x)
    first = pullback(y)[1]
    x[:] = 0
    model.vjp(x)
    assert_same_bits(pullback(y)[1], first)
    model.apply_gradients(first)
    with pytest.raises(RuntimeError, match="weights have changed"):
        pullback(y)


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        ({"dense_1.bias": [0, 0]}, "no weight 'dense_1.bias'"),
        ({"dense_0.kernel": np.ones((2, 4))}, "has shape (2, 4), but the model's is (4, 2)"),
        ({"dense_0.kernel": np.full((4, 2), 1e300)}, "NaN or infinity"),
    ],
)
@pytest.mark.parametrize("method", ["set_weights", "apply_gradients"])
def test_bad_weights_or_gradients_change_nothing(method, bad, message):
    model = network()
    before = model.weights
    with pytest.raises(ValueError, match=re.escape(message)):
        getattr(model, method)({"dense_0.bias": [1, 1]} | bad)
    assert_same_bits(model.weights, before)


def test_fit_refuses_a_threshold_and_points_to_the_perceptron():
    with pytest.raises(ValueError, match=r"threshold of dense_0.*Perceptron"):
        rv.Sequential([rv.Dense(2, activation="threshold")], (2,)).fit(Y, Y)


def test_deep_relu_stacks_keep_the_signals_size_at_first():
    model = rv.Sequential([rv.Dense(128, activation="relu") for _ in range(20)], (128,), seed=0)
    assert 0.1 < np.sqrt(np.mean(model.predict(np.random.default_rng(0).normal(size=(64, 128))) ** 2)) < 10
