import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

from ranvier.power import score


def test_scores_are_those_of_scikit_learn():
    actual, forecast, naive = np.random.default_rng(0).normal(10, 2, (3, 50))
    low, high = forecast - 2, forecast + 3
    result = pd.DataFrame({"q0.9": high, "forecast": forecast, "q0.05": low, "actual": actual, "naive": naive})
    result.loc[50] = [1, 1, 1, np.nan, 1]
    pinball = metrics.mean_pinball_loss(actual, low, alpha=0.05) + metrics.mean_pinball_loss(actual, high, alpha=0.9)
    expected = {"pinball": pinball / 2, "coverage": 100 * np.mean((low <= actual) & (actual <= high))}
    for prefix, values in (("", forecast), ("naive ", naive)):
        expected[f"{prefix}MAE"] = metrics.mean_absolute_error(actual, values)
        expected[f"{prefix}RMSE"] = metrics.root_mean_squared_error(actual, values)
        expected[f"{prefix}MAPE"] = 100 * metrics.mean_absolute_percentage_error(actual, values)
    assert score(result).to_dict() == pytest.approx(expected)


def test_mape_leaves_out_zeros():
    assert score(pd.DataFrame({"actual": [0, -10], "forecast": [5, -9]}))["MAPE"] == pytest.approx(10)


def test_a_forecast_without_actual_values_is_refused():
    with pytest.raises(ValueError, match="no column 'actual'"):
        score(pd.DataFrame({"forecast": [1.0]}))
