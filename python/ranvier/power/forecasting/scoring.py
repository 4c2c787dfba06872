"""The errors of a backtest."""

from __future__ import annotations

import re

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ranvier.power._columns import require_columns


def score(result: pd.DataFrame) -> pd.Series:
    """Return the errors of what `Forecaster.backtest` gave, over the rows that have an actual value.

    | Entry | Meaning |
    |---|---|
    | `MAE`, `RMSE` | in the target's units |
    | `MAPE` | in percent, over the actual values that are not zero |
    | `pinball` | the quantile loss, averaged over the quantiles |
    | `coverage` | the percentage of actual values within the outermost quantiles |
    | `naive MAE`, `naive RMSE`, `naive MAPE` | the same for the seasonal naive forecast |

    >>> score(pd.DataFrame({"actual": [100.0, 200.0], "forecast": [110.0, 190.0]})).to_dict()
    {'MAE': 10.0, 'RMSE': 10.0, 'MAPE': 7.5}
    """
    if not isinstance(result, pd.DataFrame):
        raise ValueError(f"score takes the DataFrame that backtest returns, not {type(result).__name__}")
    require_columns(result.columns, ["actual", "forecast"], "the result to score")
    result = result[result["actual"].notna().to_numpy()]
    if result.empty:
        raise ValueError("the result has no actual values to score against")
    actual = result["actual"].to_numpy(float)
    figures = _point_errors(actual, result["forecast"].to_numpy(float))
    if quantiles := quantile_columns(result):
        levels = np.array(list(quantiles.values()))
        errors = actual[:, None] - result[list(quantiles)].to_numpy(float)
        figures["pinball"] = np.maximum(levels * errors, (levels - 1) * errors).mean()
        if len(levels) > 1:
            figures["coverage"] = 100 * np.mean((errors[:, 0] >= 0) & (errors[:, -1] <= 0))
    if "naive" in result:
        figures |= {
            f"naive {name}": value for name, value in _point_errors(actual, result["naive"].to_numpy(float)).items()
        }
    return pd.Series(figures, dtype=float)


def quantile_columns(result: pd.DataFrame) -> dict[str, float]:
    """Return the level of each column such as "q0.1", in rising order."""
    names = [name for name in result.columns if re.fullmatch(r"q(0\.\d+|[\d.]+e-\d+)", str(name))]
    return dict(sorted(((name, float(name[1:])) for name in names), key=lambda item: item[1]))


def _point_errors(actual: NDArray[np.float64], forecast: NDArray[np.float64]) -> dict[str, float]:
    errors, nonzero = abs(forecast - actual), actual != 0
    percent = np.mean(100 * errors[nonzero] / abs(actual[nonzero])) if nonzero.any() else np.nan
    return {"MAE": errors.mean(), "RMSE": np.sqrt(np.mean(errors**2)), "MAPE": float(percent)}
