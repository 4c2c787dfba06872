"""What every estimator has: seeding, a fit that fails without harm, and its settings as plain data."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, ClassVar, TypeVar

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

import ranvier as rv
from ranvier.fitting import Scaler
from ranvier.storage import Record, Saveable

EstimatorT = TypeVar("EstimatorT", bound="Estimator")
Array = NDArray[Any]


class Estimator(Saveable, BaseEstimator):  # type: ignore[misc]
    """A scikit-learn estimator that `save` writes to one file and `ranvier.load` brings back."""

    _saved: ClassVar[tuple[str, ...]] = ()  # the fitted attributes that JSON can hold

    @contextmanager
    def _fitting(self, afresh: bool = True) -> Iterator[None]:
        """Wrap a fit. If it fails, an earlier fit stays as it was."""
        before = dict(vars(self))
        if afresh:
            for name in before:
                if name.endswith("_"):
                    delattr(self, name)
        try:
            yield
        except BaseException as error:
            if not (isinstance(error, KeyboardInterrupt) and self.__sklearn_is_fitted__()):
                self.__dict__.clear()
                self.__dict__.update(before)
            raise

    def __sklearn_is_fitted__(self) -> bool:
        return "model_" in vars(self)

    def _require_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():  # scikit-learn's own check takes longer than a small prediction
            check_is_fitted(self)

    def _describe(self) -> dict[str, Any]:
        self._require_fitted()
        return {
            "parameters": {name: _plain(value) for name, value in self.get_params(deep=False).items()},
            "fitted": {name: _plain(getattr(self, name)) for name in self._saved if hasattr(self, name)},
        }

    @classmethod
    def _from_description(cls: type[EstimatorT], record: Record) -> EstimatorT:
        estimator = cls(**{name: _setting(value) for name, value in record.description["parameters"].items()})
        estimator.__dict__.update(
            {name: value for name, value in record.description["fitted"].items() if name in cls._saved}
        )
        if hasattr(estimator, "feature_names_in_"):
            estimator.feature_names_in_ = np.array(estimator.feature_names_in_, object)
        return estimator


def draw_seed(random: np.random.RandomState) -> int:
    """Return a seed for a model from scikit-learn's kind of generator."""
    return int(random.randint(2**31 - 1))


def result_type(scaler: Scaler) -> type[np.floating[Any]]:
    """Return float32, unless its rounding would show beside the spread of these targets."""
    size = np.abs(scaler.center) + scaler.spread
    shows = (size > 1e4 * scaler.spread) | (size > 1e30) | (scaler.spread < 1e-30)
    return np.float64 if (shows & (scaler.spread > 0)).any() or (size > 1e30).any() else np.float32


def _plain(value: Any) -> Any:
    if isinstance(value, (np.ndarray, np.generic)):
        return value.tolist()
    if isinstance(value, rv.layers.Layer):
        return value.config()
    if isinstance(value, np.random.RandomState):
        return None
    if isinstance(value, str) or not hasattr(value, "__iter__"):
        return value
    return [_plain(item) for item in value]


def _setting(value: Any) -> Any:
    if isinstance(value, dict):
        return rv.layers.from_config(value)
    return tuple(_setting(item) for item in value) if isinstance(value, list) else value
