"""Rosenblatt's perceptron."""

from __future__ import annotations

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import ClassifierMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state
from sklearn.utils.validation import assert_all_finite

import ranvier as rv
from ranvier._checks import flag, number, whole
from ranvier.fitting import nest, part
from ranvier.sklearn._base import Array, draw_seed
from ranvier.sklearn._labels import Labels
from ranvier.sklearn._tabular import Classifying, TabularEstimator, fit_blocks
from ranvier.storage import Record


@dataclass(eq=False, repr=False, kw_only=True)
class Perceptron(Classifying, ClassifierMixin, TabularEstimator):  # type: ignore[misc]
    """One layer of threshold units, trained row by row from zero: w += eta0 · (target − output) · x.

    That rule is ordinary gradient descent on half the squared error, with the threshold's derivative taken as 1. Two
    classes share one unit. More classes, or the columns of a multilabel y, have a unit each.

    Training ends after an epoch without a mistake, after `n_iter_no_change` epochs without fewer mistakes than before,
    or after `max_iter` epochs. `loss_curve_` holds half the mistakes per row of each epoch.

    >>> from ranvier.sklearn import Perceptron
    >>> inputs = [[0, 0], [0, 1], [1, 0], [1, 1]]
    >>> Perceptron().fit(inputs, [0, 0, 0, 1]).predict(inputs).tolist()
    [0, 0, 0, 1]
    """

    eta0: float = 1.0
    fit_intercept: bool = True
    max_iter: int = 1000
    n_iter_no_change: int = 50
    shuffle: bool = True
    random_state: Any = 0
    warm_start: bool = False

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Perceptron:
        """Train on `(rows, features)` and their labels. A row's weight scales its updates."""
        afresh = not (self.warm_start and self.__sklearn_is_fitted__())
        self._train(X, y, sample_weight, afresh, whole("max_iter", self.max_iter))
        if self.n_iter_ == self.max_iter and self.loss_curve_[-1] > 0:
            message = f"the perceptron still makes mistakes after max_iter={self.max_iter} epochs"
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        return self

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Perceptron:
        """Train for one more epoch. The first call needs all the `classes`."""
        self._require_classes(classes)
        self._train(X, y, sample_weight, not self.__sklearn_is_fitted__(), 1, classes)
        return self

    def _train(self, X: Any, y: Any, sample_weight: Any, afresh: bool, epochs: int, classes: Any = None) -> None:
        optimizer = rv.SGD(number("eta0", self.eta0, above=0))
        options: dict[str, Any] = {"loss": "half_squared_error", "optimizer": optimizer, "batch_size": 1}
        patience = whole("n_iter_no_change", self.n_iter_no_change)
        random = check_random_state(self.random_state)
        with self._fitting(afresh):
            X, y, weights = self._training_data(X, y, sample_weight, afresh)
            codes = self._codes(y, afresh, classes)
            targets = self.labels_.indicators(codes)
            if afresh:
                self._start(draw_seed(random))
            losses: list[float] = []
            self.loss_curve_: list[float] = list(self.loss_curve_)

            def finished(loss: float) -> bool:
                losses.append(loss)
                self.loss_curve_.append(loss)
                self.n_iter_, self.t_ = len(losses), self.t_ + len(targets)
                return loss == 0 or len(losses) - 1 - losses.index(min(losses)) >= patience

            if not sparse.issparse(X):
                self.model_.fit(
                    X, targets, sample_weight=weights, epochs=epochs, shuffle=self.shuffle, verbose=False,
                    callback=lambda history: finished(history.loss[-1]), **options,
                )  # fmt: skip
                return
            for _ in range(epochs):
                rows = random.permutation(len(targets)) if self.shuffle else np.arange(len(targets))
                if finished(fit_blocks(self.model_, X, targets, weights, rows, **options)):
                    break

    def _start(self, seed: int) -> None:
        bias = flag("fit_intercept", self.fit_intercept)
        units = rv.Dense(self.labels_.units, rv.Threshold(pass_gradient=True), bias=bias, name="units")
        self.model_ = rv.Sequential([units], input_shape=(self.n_features_in_,), seed=seed)
        self.model_.set_weights({name: np.zeros_like(array) for name, array in self.model_.weights.items()})
        self.loss_curve_, self.n_iter_, self.t_ = [], 0, 0

    @property
    def coef_(self) -> Array:
        """The weights, `(units, features)`."""
        return self.model_.weights["units.kernel"].T

    @property
    def intercept_(self) -> Array:
        """The bias of each unit."""
        return self.model_.weights.get("units.bias", np.zeros(self.labels_.units, np.float32))

    def decision_function(self, X: Any) -> Array:
        """Return each unit's weighted sum, `(rows, units)`, or `(rows,)` for one unit."""
        sums = self._sums(X)
        return sums[:, 0] if sums.shape[1] == 1 else sums

    def predict(self, X: Any) -> Array:
        """Return the class whose unit has the largest sum; with one unit or multilabel y, whether it is above 0."""
        sums = self._sums(X)
        return self.labels_.decode(self.labels_.decide(sums, 0.0))

    def _sums(self, X: Any) -> Array:
        X = self._checked(X)
        assert_all_finite(X, input_name="X")
        return np.asarray(X @ self.coef_.T + self.intercept_, np.float32)

    def to_record(self) -> Record:
        return nest(self._describe() | {"labels": self.labels_.describe()}, {"model": self.model_.to_record(False)})

    @classmethod
    def from_record(cls, record: Record) -> Perceptron:
        perceptron = cls._from_description(record)
        perceptron.labels_ = Labels.from_description(record.description["labels"])
        perceptron.model_ = rv.Model.from_record(part(record, "model"))
        if perceptron.coef_.shape != (perceptron.labels_.units, perceptron.n_features_in_):
            raise ValueError("its weights do not match its classes and features")
        return perceptron
