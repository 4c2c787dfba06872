"""What the estimators for tables share: their input checks, and sparse input in dense blocks."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np
from scipy import sparse
from sklearn.utils.validation import check_array, validate_data

import ranvier as rv
from ranvier.sklearn._base import Array, Estimator
from ranvier.sklearn._labels import Labels, checked_labels

BLOCK_VALUES = 2**24  # of a sparse matrix, so many are dense at a time


class TabularEstimator(Estimator):
    """An estimator of `(rows, features)`, dense or sparse, around one `model_`."""

    _saved: ClassVar[tuple[str, ...]] = ("n_features_in_", "feature_names_in_", "n_iter_", "t_", "loss_curve_")
    model_: rv.Model
    t_: int  # rows seen in all

    def _training_data(self, X: Any, y: Any, sample_weight: Any, afresh: bool) -> tuple[Any, Any, Array | None]:
        if afresh or not self._is_plain_batch(X, y):
            X, y = validate_data(self, X, y, accept_sparse="csr", multi_output=True, dtype=np.float32, reset=afresh)
        if sparse.issparse(X) and X.shape[0] * X.shape[1] <= BLOCK_VALUES:
            X = X.toarray()
        if sample_weight is None:
            return X, y, None
        if np.isscalar(sample_weight):
            sample_weight = np.full(X.shape[0], sample_weight)
        weights = check_array(sample_weight, ensure_2d=False, dtype=np.float64, input_name="sample_weight")
        if weights.shape != X.shape[:1]:
            raise ValueError(f"sample_weight has shape {weights.shape}, but X has {X.shape[0]} rows")
        if weights.min() < 0 or not weights.any():
            raise ValueError("sample_weight must hold no negative number, and at least one weight that is not zero")
        return X, y, weights

    def _is_plain_batch(self, X: Any, y: Any) -> bool:
        """Return whether scikit-learn's checks would pass; they cost more than a small `partial_fit`."""
        return (
            all(type(array) is np.ndarray and array.dtype.kind in "fiub" and array.size for array in (X, y))
            and not hasattr(self, "feature_names_in_")
            and (X.shape[1:], y.shape) == ((self.n_features_in_,), X.shape[:1])
            and all(np.abs(array).max() <= np.finfo(np.float32).max for array in (X, y))
        )

    def _checked(self, X: Any) -> Any:
        """Return `X` for a prediction. scikit-learn's checks cost more than a small one, so plain input skips them."""
        self._require_fitted()
        names = vars(self).get("feature_names_in_")
        if type(X) is np.ndarray:
            values = X if names is None else None
        else:
            same = names is not None and hasattr(X, "iloc") and X.ndim == 2 and X.columns.tolist() == names.tolist()
            values = X.to_numpy() if same else None
        if values is not None and values.dtype.kind in "fiub" and values.shape[1:] == (self.n_features_in_,) and len(X):
            return values
        return validate_data(self, X, accept_sparse="csr", dtype=np.float32, reset=False)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        if tags.classifier_tags:
            tags.classifier_tags.multi_label = True
        return tags


class Classifying:
    """The labels of a classifier that can go on training."""

    labels_: Labels

    @property
    def classes_(self) -> Array:
        """The sorted class labels."""
        return self.labels_.classes

    def _codes(self, y: Any, afresh: bool, classes: Any) -> Array:
        labels = checked_labels(y)
        if afresh:
            self.labels_ = Labels.of(labels, classes)
        elif classes is not None and not np.array_equal(np.unique(classes), self.classes_):
            raise ValueError(f"classes={classes!r} is not the same as in the earlier fit, {self.classes_}")
        return self.labels_.encode(labels)

    def _require_classes(self, classes: Any) -> None:
        if classes is None and not hasattr(self, "labels_"):
            raise ValueError("classes must be passed on the first call to partial_fit")


def dense_blocks(X: Any, rows: Array, multiple: int = 1) -> Iterator[tuple[Array, Array]]:
    """Yield some of `rows` at a time, a `multiple` of them, with their part of `X` as a dense array."""
    size = max(1, BLOCK_VALUES // X.shape[1] // multiple) * multiple
    for start in range(0, len(rows), size):
        chosen = rows[start : start + size]
        yield chosen, X[chosen].toarray() if sparse.issparse(X) else X[chosen]


def fit_blocks(model: rv.Model, X: Any, y: Array, weights: Array | None, rows: Array, **options: Any) -> float:
    """Train for one epoch on these rows of a sparse `X`, in their order, and return the loss."""
    total = 0.0
    for chosen, block in dense_blocks(X, rows, options["batch_size"]):
        share = None if weights is None else weights[chosen]
        if share is None or share.any():
            history = model.fit(
                block, y[chosen], sample_weight=share, epochs=1, shuffle=False, verbose=False, **options
            )
            total += history.loss[0] * len(chosen)
    return total / len(rows)
