import numpy as np
import pytest

from ranvier.fitting import Scaler, nest, part
from ranvier.storage import Record


def test_a_large_offset_costs_no_digits():
    values = 1e9 + np.random.default_rng(0).normal(size=(200, 3, 2))
    scaler = Scaler.fit(values)
    scaled = scaler.transform(values)
    assert scaled.dtype == np.float32
    np.testing.assert_allclose(scaled.std(axis=(0, 1)), 1, rtol=1e-5)
    np.testing.assert_allclose(scaler.inverse(scaled), values, rtol=0, atol=1e-6)


@pytest.mark.parametrize("weights", [None, np.linspace(0.1, 3, 1001)])
def test_a_constant_channel_is_ignored_and_given_back(weights):
    scaler = Scaler.fit(np.full((1001, 1), 0.1), weights)
    assert scaler.transform([[5e6]]) == 0
    assert scaler.inverse([[7.0]]) == pytest.approx(0.1)


def test_missing_values_are_left_out_and_stay_missing():
    scaler = Scaler.fit([[1, np.nan], [np.nan, np.nan], [3, np.nan]])
    np.testing.assert_array_equal(scaler.transform([[3, 4], [np.nan, 4]]), [[1, 0], [np.nan, 0]])


def test_weights_and_pooling_equal_the_scaler_of_all_rows():
    values, counts = np.random.default_rng(0).normal(5, 2, (10, 2)), np.arange(10)
    whole = Scaler.fit(values.repeat(counts, axis=0))
    pooled = Scaler.fit(values[:6], counts[:6]).pooled(Scaler.fit(values[6:], counts[6:]), 30 / 45)
    for scaler in (Scaler.fit(values, counts), pooled):
        np.testing.assert_allclose([scaler.center, scaler.spread], [whole.center, whole.spread])


def test_nested_records_come_apart_again():
    inner = nest({"depth": 1}, {"scaler": Scaler.fit([[0.0], [4.0]]).to_record()})
    outer = nest({}, {"a": inner, "ab": Record({}, {"center": np.ones(1)})})
    assert part(outer, "a").description["depth"] == 1
    assert Scaler.from_record(part(part(outer, "a"), "scaler")).center == 2
