"""Replacements for scikit-learn's `MLPClassifier` and `MLPRegressor`."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from scipy import sparse
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_array, column_or_1d

from ranvier.fitting import Scaler
from ranvier.sklearn._base import Array, result_type
from ranvier.sklearn._labels import Labels
from ranvier.sklearn._network import BaseMLP, SparseNetwork
from ranvier.sklearn._objective import Problem
from ranvier.sklearn._tabular import Classifying
from ranvier.storage import Record


class MLPClassifier(Classifying, ClassifierMixin, BaseMLP):  # type: ignore[misc]
    """A dense network for classes, with the parameters, defaults and attributes of scikit-learn's `MLPClassifier`.

    y holds a label per row, or a column of 0 and 1 per label. `hidden_layer_sizes="halving"` makes each hidden layer
    half as wide as the one before. The trained network is `model_`.

    >>> from ranvier.sklearn import MLPClassifier
    >>> inputs = [[0, 0], [0, 1], [1, 0], [1, 1]]
    >>> MLPClassifier(solver="lbfgs", random_state=0).fit(inputs, ["same", "odd", "odd", "same"]).predict([[1, 0]])
    array(['odd'], dtype='<U4')
    """

    @available_if(BaseMLP._has_batches)  # type: ignore[untyped-decorator]
    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None, classes: Any = None) -> MLPClassifier:
        """Train for one more epoch on these rows. The first call needs all the `classes`, unless `fit` came before."""
        self._require_classes(classes)
        self._train(X, y, sample_weight, partial=True, classes=classes)
        return self

    def predict(self, X: Any) -> Array:
        """Return the likeliest class of each row, or for multilabel targets a 0 or 1 per label."""
        outputs = self._outputs(X)
        return self.labels_.decode(self.labels_.decide(outputs, 0.5))

    def predict_proba(self, X: Any) -> Array:
        """Return the probabilities, `(rows, classes)` in the order of `classes_`."""
        outputs = self._outputs(X)
        if outputs.shape[1] > 1:
            return outputs
        return np.hstack([1 - outputs, outputs]) if len(self.classes_) == 2 else np.ones_like(outputs)

    def predict_log_proba(self, X: Any) -> Array:
        """Return the logarithm of `predict_proba`."""
        with np.errstate(divide="ignore"):
            logarithms: Array = np.log(self.predict_proba(X))
        return logarithms

    def _targets(self, y: Any, weights: Array | None, afresh: bool, classes: Any) -> tuple[Array, str]:
        codes = self._codes(y, afresh, classes)
        return self.labels_.indicators(codes), "softmax" if self.labels_.exclusive else "logistic"

    def _validation_score(self, held: Problem) -> float:
        right = self.labels_.decide(_current_outputs(self, held.X), 0.5) == self.labels_.decide(held.y, 0.5)
        return float(np.average(right.reshape(len(right), -1).all(axis=1), weights=held.weights))

    def to_record(self) -> Record:
        self._require_fitted()
        return self._record({"labels": self.labels_.describe()}, {})

    @classmethod
    def from_record(cls, record: Record) -> MLPClassifier:
        classifier = cls._from_description(record)
        classifier.labels_ = Labels.from_description(record.description["labels"])
        return classifier._restore(record, classifier.labels_.units)


@dataclass(eq=False, repr=False, kw_only=True)
class MLPRegressor(RegressorMixin, BaseMLP):  # type: ignore[misc]
    """A dense network for one or several targets, with the parameters and attributes of scikit-learn's `MLPRegressor`.

    The network, `model_`, learns targets that `target_scaler_` has standardised, so their units do not matter.
    `coefs_` and `intercepts_` have that folded in; `loss_curve_`, `tol` and `alpha` refer to the standardised targets.

    >>> from ranvier.sklearn import MLPRegressor
    >>> x = np.linspace(0, 1, 50)[:, None]
    >>> watts = 5e6 + 1e6 * x[:, 0] ** 2
    >>> MLPRegressor(solver="lbfgs", random_state=0).fit(x, watts).score(x, watts) > 0.99
    True
    """

    _saved: ClassVar[tuple[str, ...]] = (*BaseMLP._saved, "weight_seen_")

    loss: str = "squared_error"

    @available_if(BaseMLP._has_batches)  # type: ignore[untyped-decorator]
    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> MLPRegressor:
        """Train for one more epoch on these rows. The targets' scaling follows all rows so far."""
        self._train(X, y, sample_weight, partial=True)
        return self

    def predict(self, X: Any) -> Array:
        """Return `(rows,)` for one target, or `(rows, targets)`."""
        outputs = self._outputs(X)
        if self.out_activation_ == "exp":
            np.exp(outputs, out=outputs)
        else:
            outputs = self.target_scaler_.inverse(outputs).astype(self._result_type, copy=False)
        return outputs[:, 0] if outputs.shape[1] == 1 else outputs

    def _targets(self, y: Any, weights: Array | None, afresh: bool, classes: Any) -> tuple[Array, str]:
        values = check_array(
            y.toarray() if sparse.issparse(y) else y, ensure_2d=False, dtype=np.float64, input_name="y"
        )
        if values.shape[1:] == (1,):
            values = column_or_1d(values, warn=True)
        values = values.reshape(len(values), -1)
        if not afresh and values.shape[1] != self.n_outputs_:
            raise ValueError(f"y has {values.shape[1]} targets, but the earlier fit had {self.n_outputs_}")
        weight = float(len(values) if weights is None else weights.sum())
        if self.loss == "poisson":
            if values.min() < 0:
                raise ValueError(f'loss="poisson" needs targets of at least 0, got {values.min()}')
            self._scale_by(Scaler(np.zeros(values.shape[1]), np.ones(values.shape[1])), weight)
            return values, "exp"
        scaler = Scaler.fit(values, weights)
        if afresh:
            self._scale_by(scaler, weight)
        else:
            self._rescale(self.target_scaler_.pooled(scaler, weight / (self.weight_seen_ + weight)), weight)
        return self.target_scaler_.transform(values), "identity"

    def _scale_by(self, scaler: Scaler, weight: float) -> None:
        self.target_scaler_, self._result_type = scaler, result_type(scaler)
        self.weight_seen_: float = weight

    def _rescale(self, scaler: Scaler, weight: float) -> None:
        """Change the targets' scaling, and the last layer with it, so that the predictions stay as they are."""
        weights = dict(list(self.model_.weights.items())[-2:])
        kernel, bias = weights.values()
        kernel64, bias64 = kernel * self.target_scaler_.spread, self.target_scaler_.inverse(bias)
        self._scale_by(scaler, self.weight_seen_ + weight)
        self.model_.set_weights(dict(zip(weights, self._in_networks_units(kernel64, bias64), strict=True)))

    def _in_users_units(self, kernel: Array, bias: Array) -> tuple[Array, Array]:
        scaler, dtype = self.target_scaler_, self._result_type
        return (kernel * scaler.spread).astype(dtype), scaler.inverse(bias).astype(dtype)

    def _in_networks_units(self, kernel: Array, bias: Array) -> tuple[Array, Array]:
        return kernel * self.target_scaler_.gain, self.target_scaler_.transform(bias)

    def _validation_score(self, held: Problem) -> float:
        outputs = _current_outputs(self, held.X)
        errors = held.y - (np.exp(outputs) if held.output == "exp" else outputs)
        deviations = held.y - np.average(held.y, axis=0, weights=held.weights)
        error, variance = (np.average(part**2, axis=0, weights=held.weights) for part in (errors, deviations))
        return float(np.mean(1 - error / np.where(variance > 1e-10, variance, 1)))

    def to_record(self) -> Record:
        self._require_fitted()
        return self._record({}, self.target_scaler_.to_record().arrays)

    @classmethod
    def from_record(cls, record: Record) -> MLPRegressor:
        regressor = cls._from_description(record)
        regressor._scale_by(Scaler.from_record(record), regressor.weight_seen_)
        return regressor._restore(record, len(regressor.target_scaler_.center))


def _current_outputs(mlp: BaseMLP, X: Any) -> Array:
    """Return the outputs in mid-training, when `coefs_` is out of date."""
    outputs: Array = (SparseNetwork(mlp.model_) if sparse.issparse(X) else mlp.model_).predict(X)
    return outputs
