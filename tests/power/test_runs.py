import numpy as np
import pandas as pd
import pytest

from ranvier.power import _runs
from ranvier.power._recurrence import recurrence


@pytest.mark.parametrize("rows", [1, 16, 17, 255, 700])
def test_recurrence_equals_a_loop(rows):
    random = np.random.default_rng(rows)
    decay, drive, state = random.random((rows, 2, 1)), random.normal(size=(rows, 2, 3)), random.normal(size=(2, 3))
    got = recurrence(decay, drive, state)
    for row in range(rows):
        state = decay[row] * state + drive[row]
        np.testing.assert_allclose(got[row], state, atol=1e-12)


def test_default_columns_are_the_measurements():
    table = pd.DataFrame(
        {
            "Test_Time(s)": [0.0, 1.0, 2.0],
            "Unnamed: 0": [0, 1, 2],
            "response time": [3.0, 1.0, 2.0],
            "when": pd.date_range("2024", periods=3),
            "site": ["a", "b", "c"],
            "empty": np.nan,
            "typed": ["1.5", "n/a", "2"],
            "closed": [True, False, True],
        }
    )
    assert _runs.measured_columns({"the table": table}) == ["response time", "typed", "closed"]


def test_numbers_in_any_dtype_are_read():
    table = pd.DataFrame({"a": pd.array([1, None], "Int64"), "b": ["2.5", " "], "c": pd.Categorical([3, 4])})
    np.testing.assert_array_equal(_runs.column_values(table, ["a", "b", "c"]), [[1, 2.5, 3], [np.nan, np.nan, 4]])


@pytest.mark.parametrize(
    ("column", "message"),
    [
        ([1, "ERR"], "'a'.*'ERR' at 1"),
        ([np.inf, 1], "'a'.*'inf' at 0"),
        (pd.date_range("2024", periods=2), "'a'.*datetime"),
    ],
)
def test_a_cell_that_is_no_number_is_named(column, message):
    with pytest.raises(ValueError, match=message):
        _runs.column_values(pd.DataFrame({"a": column}), ["a"])


@pytest.mark.parametrize(
    "index",
    [
        pd.date_range("2024-10-27", periods=6, freq="h", tz="Europe/Berlin"),  # across a clock change
        pd.period_range("2024", periods=6, freq="h"),
        pd.to_timedelta(range(6), "h"),
    ],
)
def test_missing_rows_show_in_every_kind_of_time_index(index):
    table = pd.DataFrame(index=index.delete(4))
    assert _runs.usual_step({"the table": table}) == 3600
    assert _runs.elapsed_steps(table, 3600).tolist() == [np.inf, 1, 1, 1, 2]


def test_times_out_of_order_are_named():
    with pytest.raises(ValueError, match="2024-01-01 00:00:00 follows 2024-01-02"):
        _runs.elapsed_steps(pd.DataFrame(index=pd.to_datetime(["2024-01-02", "2024-01-01"])), 60)


def test_another_sample_rate_is_pointed_out():
    with pytest.warns(UserWarning, match="60 s apart, but the model's step is 1 s"):
        _runs.elapsed_steps(pd.DataFrame(index=pd.date_range("2024", periods=20, freq="min")), 1)


def test_a_streamed_time_is_never_read_month_first_by_guess():
    for text in ("2025-03-02 08:00", "2025/03/02 08:00:00.0", "2 March 2025 08:00"):
        assert _runs.stream_time({}, text) == pd.Timestamp(2025, 3, 2, 8)
    with pytest.raises(ValueError, match="year first"):
        _runs.stream_time({}, "02.03.2025 08:00")
