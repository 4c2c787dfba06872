import numpy as np
import pandas as pd

from ranvier.fitting.windows import Windows


def values_with_gaps():
    random = np.random.default_rng(0)
    values = random.normal(size=(200, 3)).astype(np.float32)
    values[random.random(values.shape) < 0.3] = np.nan
    values[50:70] = np.nan
    return values


def test_means_are_the_rolling_means_of_pandas():
    values, stop = values_with_gaps(), np.arange(1, 201)
    for width in (1, 5, 60):
        expected = pd.DataFrame(values).rolling(width, min_periods=1).mean()
        np.testing.assert_allclose(Windows(values).means(np.maximum(stop - width, 0), stop), expected, atol=1e-6)


def test_an_empty_window_has_no_mean():
    assert np.isnan(Windows(values_with_gaps()).means(np.array([9]), np.array([9]))).all()


def test_rows_outside_a_window_are_missing():
    windows = Windows(np.arange(10.0)[:, None])
    found = windows.at(np.array([[-1, 2, 3, 5, 6, 99]]), np.array([[3]]), np.array([[6]]))
    np.testing.assert_array_equal(found[0, :, 0], [np.nan, np.nan, 3, 5, np.nan, np.nan])
