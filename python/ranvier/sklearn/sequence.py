"""Estimators that give one label, or a few numbers, for each whole record of a signal."""

from __future__ import annotations

from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, TypeVar

import numpy as np
from scipy.special import log_softmax, softmax
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_array

import ranvier as rv
from ranvier._checks import number, one_of, whole
from ranvier.fitting import Scaler, nest, part
from ranvier.fitting.sequences import Blend, Classes, Sequences, Targets, Training, Values
from ranvier.fitting.sequences.filters import filter_count
from ranvier.fitting.sequences.networks import NETWORKS
from ranvier.sklearn._base import Array, Estimator, draw_seed, result_type
from ranvier.sklearn._labels import Labels, checked_labels
from ranvier.storage import Record

ClassifierT = TypeVar("ClassifierT", bound="SequenceClassifier")


@dataclass(eq=False, repr=False)
class SequenceEstimator(Estimator):
    """What `SequenceClassifier` and `SequenceRegressor` share."""

    _saved: ClassVar[tuple[str, ...]] = ("n_channels_",)

    network: Any = "auto"
    _: KW_ONLY
    width: int = 32
    n_networks: int = 4
    n_filters: int | None = None
    epochs: int | None = None
    batch_size: int = 16
    learning_rate: float = 1e-2
    random_state: Any = None
    verbose: bool = False

    @property
    def members_(self) -> dict[str, float]:
        """The weight of each member that the blend has kept."""
        return dict(self.model_.weights)

    def _fit_blend(self, sequences: Sequences, targets: Targets) -> Array | None:
        """Set `model_`, and return its held-out scores if it has any."""
        if len(targets.y) != len(sequences):
            raise ValueError(f"there are {len(sequences)} records, but y has {len(targets.y)} rows")
        network, filters = self._checked_network(), 0
        count = whole("n_networks", self.n_networks, 0 if network == "auto" else 1, 100)
        if network == "auto":
            if count == 1:
                raise ValueError('with network="auto", n_networks is 0 or at least 2: each is judged on unseen records')
            network = "conv"
            filters = (
                filter_count(sequences) if self.n_filters is None else whole("n_filters", self.n_filters, 1, 10**5)
            )
        training = Training(
            network,
            whole("width", self.width),
            count,
            None if self.epochs is None else whole("epochs", self.epochs),
            whole("batch_size", self.batch_size),
            number("learning_rate", self.learning_rate, above=0),
            bool(self.verbose),
        )
        seed = draw_seed(check_random_state(self._random_state()))
        blend, held_out = Blend.fit(
            sequences, targets, filters=filters, training=training if count else None, seed=seed
        )
        self.model_, self.n_channels_ = blend, sequences.channels
        return held_out

    def _random_state(self) -> Any:
        return self.random_state

    def _checked_network(self) -> Any:
        if isinstance(self.network, (list, tuple)) and all(isinstance(item, rv.layers.Layer) for item in self.network):
            return self.network
        return one_of("network, unless it is a list of layers,", self.network, ("auto", *NETWORKS))

    def _scores(self, X: Any) -> Array:
        self._require_fitted()
        if isinstance(X, np.ndarray) and X.shape[1:] == (self.n_channels_,) and self.model_.usual_length > 1:
            raise ValueError(f"X has shape {X.shape}, like one record of (time, channels); for one record, pass [X]")
        return self.model_.scores(self._sequences(X, learn=False))

    def _sequences(self, X: Any, learn: bool) -> Sequences:
        return Sequences.of(X)

    def _restore(self, record: Record, outputs: int) -> None:
        self.model_ = Blend.from_record(part(record, "blend"))
        if self.model_.output_counts != {outputs}:
            raise ValueError("its members do not match its targets")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        return tags


class SequenceClassifier(ClassifierMixin, SequenceEstimator):  # type: ignore[misc]
    """Gives a class to each record of `(rows, time, channels)`, or of a list of `(time, channels)` of any lengths.

    It scales each channel itself, by the same amount in every record, so that amplitude can carry the class.

    | Parameter | Meaning |
    |---|---|
    | `network` | `"auto"` blends random filters, classical summaries and convolutional networks, by held-out results |
    | | `"conv"`, `"gru"`, `"lstm"`, or a list of layers, to which the output layer is added, train only that |
    | `width` | filters or units in the first layer of the built-in networks |
    | `n_networks` | networks, each with another share of the records held out; a single one trains on all |
    | `n_filters` | random filters of `"auto"`; by default up to 4,800, and fewer for much data |
    | `epochs` | by default 100, more for few records and fewer for much data |
    | `batch_size`, `learning_rate` | of AdamW on a one-cycle schedule |

    After `fit`, `members_` has the weights of the blend, and `held_out_confusion_` counts the training records by
    actual class (rows) and by the class that they got from members which had not seen them.

    >>> from ranvier.sklearn import SequenceClassifier
    >>> records = [np.sin(np.arange(40 + k) * (0.3 if k % 2 else 0.9)) for k in range(12)]
    >>> classifier = SequenceClassifier(epochs=5, random_state=0).fit(records, ["fast", "slow"] * 6)
    >>> classifier.predict([np.sin(np.arange(45) * 0.3)]).tolist()
    ['slow']
    """

    def fit(self: ClassifierT, X: Any, y: Any) -> ClassifierT:
        """Learn from records and one label each."""
        with self._fitting():
            sequences, labels = self._sequences(X, learn=True), checked_labels(y)
            if labels.ndim != 1:
                raise ValueError(f"y must have one label per record, got shape {labels.shape}")
            self.labels_ = Labels.of(labels)
            if len(self.classes_) < 2:
                raise ValueError(
                    f"a classifier needs at least two classes, but the labels are {self.classes_.tolist()}"
                )
            classes = Classes(self.labels_.encode(labels))
            held_out = self._fit_blend(sequences, classes)
            self.held_out_confusion_ = np.zeros((classes.outputs, classes.outputs), np.int64)
            if held_out is not None:
                np.add.at(self.held_out_confusion_, (classes.codes, held_out.argmax(axis=1)), classes.judged)
        return self

    @property
    def classes_(self) -> Array:
        """The sorted class labels."""
        return self.labels_.classes

    def predict(self, X: Any) -> Array:
        """Return the likeliest class of each record."""
        codes = self._scores(X).argmax(axis=1)
        return self.labels_.decode(codes)

    def predict_proba(self, X: Any) -> Array:
        """Return the probabilities, `(records, classes)` in the order of `classes_`."""
        return np.asarray(softmax(self._scores(X), axis=1), np.float32)

    def predict_log_proba(self, X: Any) -> Array:
        """Return the logarithms of the probabilities, which stay finite where those round to 0."""
        return np.asarray(log_softmax(self._scores(X), axis=1), np.float32)

    def to_record(self) -> Record:
        description = self._describe() | {"labels": self.labels_.describe()}
        return nest(description, {"blend": self.model_.to_record()}, {"confusion": self.held_out_confusion_})

    @classmethod
    def from_record(cls: type[ClassifierT], record: Record) -> ClassifierT:
        classifier = cls._from_description(record)
        classifier.labels_ = Labels.from_description(record.description["labels"])
        classifier.held_out_confusion_ = record.arrays["confusion"].reshape(len(classifier.classes_), -1)
        classifier._restore(record, len(classifier.classes_))
        return classifier


class SequenceRegressor(RegressorMixin, SequenceEstimator):  # type: ignore[misc]
    """Gives one or several numbers for each record. Records and parameters are those of `SequenceClassifier`.

    It scales the channels and the targets itself.

    >>> from ranvier.sklearn import SequenceRegressor
    >>> volts = np.linspace(200, 250, 20)
    >>> records = volts[:, None] * np.sin(np.arange(32) * 0.4)
    >>> round(float(SequenceRegressor(epochs=5, random_state=0).fit(records, volts).predict(records[:1])[0]))
    200
    """

    _saved: ClassVar[tuple[str, ...]] = (*SequenceEstimator._saved, "target_shape_")

    def fit(self, X: Any, y: Any) -> SequenceRegressor:
        """Learn from records and their targets, `(records,)` or `(records, targets)`."""
        with self._fitting():
            sequences = self._sequences(X, learn=True)
            values = check_array(y, ensure_2d=False, dtype=np.float64, ensure_min_samples=2, input_name="y")
            columns = values.reshape(len(values), -1)
            self.target_shape_, self.target_scaler_ = list(values.shape[1:]), Scaler.fit(columns)
            self._fit_blend(sequences, Values(self.target_scaler_.transform(columns)))
        return self

    def predict(self, X: Any) -> Array:
        """Return the targets of each record, in the shape that `fit` got."""
        scores = self._scores(X)
        values = self.target_scaler_.inverse(scores).astype(result_type(self.target_scaler_))
        return values.reshape(-1, *self.target_shape_)

    def to_record(self) -> Record:
        return nest(self._describe(), {"blend": self.model_.to_record(), "targets": self.target_scaler_.to_record()})

    @classmethod
    def from_record(cls, record: Record) -> SequenceRegressor:
        regressor = cls._from_description(record)
        regressor.target_scaler_ = Scaler.from_record(part(record, "targets"))
        regressor._restore(record, len(regressor.target_scaler_.center))
        return regressor
