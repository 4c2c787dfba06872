"""Class labels of any type, as the numbers that a network trains on."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.validation import column_or_1d

from ranvier.sklearn._base import Array


class Labels(NamedTuple):
    """The sorted classes. With `multilabel`, y has a column of 0 and 1 for each, and they are 0, 1, 2, ..."""

    classes: Array
    multilabel: bool = False

    @classmethod
    def of(cls, y: Array, classes: Any = None) -> Labels:
        """Return the classes in `y`, or the given ones."""
        if y.ndim == 2:
            return cls(np.arange(y.shape[1]), multilabel=True)
        return cls(np.unique(y if classes is None else classes))

    @property
    def units(self) -> int:
        """The outputs that a network needs; one decides between two classes."""
        return len(self.classes) if self.multilabel or len(self.classes) > 2 else 1

    @property
    def exclusive(self) -> bool:
        """Whether several outputs compete, so that the largest names the class."""
        return self.units > 1 and not self.multilabel

    def encode(self, y: Array) -> Array:
        """Return each label's position among the classes, or a multilabel `y` as numbers."""
        expected = (len(self.classes),) if self.multilabel else ()
        if y.shape[1:] != expected:
            raise ValueError(f"y has shape {y.shape}, but the earlier fit calls for {(len(y), *expected)}")
        if self.multilabel:
            return y.astype(np.float32)
        present, codes = np.unique(y, return_inverse=True)
        positions = {label: position for position, label in enumerate(self.classes.tolist())}
        if unknown := [label for label in present.tolist() if label not in positions]:
            raise ValueError(f"y has the label {unknown[0]!r}, which is not among the classes {self.classes}")
        return np.array([positions[label] for label in present.tolist()])[codes]

    def indicators(self, codes: Array) -> Array:
        """Return the wanted output of each unit, `(rows, units)`."""
        wanted: Array = codes[:, None] == np.arange(self.units) if self.exclusive else codes.reshape(len(codes), -1)
        return wanted.astype(np.float32)

    def decide(self, outputs: Array, threshold: float) -> Array:
        """Return the codes that `(rows, units)` outputs stand for."""
        if self.exclusive:
            best: Array = outputs.argmax(axis=1)
            return best
        above = outputs > threshold
        return (above if self.multilabel else above[:, 0] & (len(self.classes) > 1)).astype(np.intp)

    def decode(self, codes: Array) -> Array:
        """Undo `encode`."""
        return codes if self.multilabel else self.classes[codes]

    def describe(self) -> dict[str, Any]:
        """Return the labels in a form that JSON can hold."""
        dtype = self.classes.dtype
        if dtype.kind not in "biufUO":
            raise ValueError(f"only labels that are numbers or text can be saved; these are {dtype}")
        values = [label.item() if isinstance(label, np.generic) else label for label in self.classes.tolist()]
        return {"classes": values, "type": "str" if dtype.kind == "U" else dtype.name, "multilabel": self.multilabel}

    @classmethod
    def from_description(cls, description: dict[str, Any]) -> Labels:
        """Undo `describe`."""
        name = description["type"]
        if name not in ("str", "object") and np.dtype(name).kind not in "biuf":
            raise ValueError(f"labels cannot be of type {name!r}")
        return cls(np.array(description["classes"], name).reshape(-1), bool(description["multilabel"]))


def checked_labels(y: Any) -> Array:
    """Return `y` as one label per row, or as `(rows, labels)` of 0 and 1."""
    labels: Array = y.toarray() if sparse.issparse(y) else np.asarray(y)
    if labels.ndim == 2 and labels.shape[1] == 1:
        labels = column_or_1d(labels, warn=True)
    if labels.ndim == 1 and labels.dtype.kind in "biuU":
        return labels
    if labels.dtype == object and len({isinstance(label, str) for label in labels.flat}) > 1:
        raise ValueError("y mixes text with other labels, such as None or NaN for a missing one")
    kind = type_of_target(labels, input_name="y")
    if kind == "multilabel-indicator":
        return labels == labels.max() if labels.max() > 0 else labels > 0
    if kind not in ("binary", "multiclass"):
        raise ValueError(f"Unknown label type: {kind}. A classifier takes a class per row, or columns of 0 and 1")
    return labels
