"""`WaveformClassifier`: a `SequenceClassifier` that knows of channel names, units and sample rates."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pandas as pd

from ranvier._checks import number
from ranvier.fitting.sequences import Sequences
from ranvier.fitting.sequences.batches import Array, checked_record, named
from ranvier.fitting.sequences.evidence import evidence
from ranvier.power.waveforms import channels, sampling
from ranvier.sklearn import SequenceClassifier

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(eq=False, repr=False, kw_only=True)
class WaveformClassifier(SequenceClassifier):
    """Learns kinds of fault, or of any other event, from raw records of voltages and currents.

    Records are a 3-D array, or a list or dict of `(time, channels)` arrays or DataFrames of any lengths, such as
    `read_comtrade` returns. A DataFrame's channels are matched by name, and an index of times (float seconds, time
    deltas or dates) or a column such as "t" or "Time (ms)" gives its sample rate. Missing samples are interpolated.

    `channels` are the names to use, by default the records' numeric columns. `sample_rate` is the rate in Hz to which
    records are resampled, by default the middle one among the training records. The other parameters are those of
    `SequenceClassifier`, with `seed` for its `random_state`.

    >>> from ranvier.power import WaveformClassifier
    >>> wave = np.sin(np.arange(64) * np.pi / 8)
    >>> records = [wave * size for size in (1.0, 0.98, 1.03, 0.5, 0.6, 0.7)]
    >>> classifier = WaveformClassifier(epochs=5).fit(records, ["normal"] * 3 + ["sag"] * 3)
    >>> classifier.predict([wave * 0.55]).tolist()
    ['sag']
    """

    _saved: ClassVar[tuple[str, ...]] = (*SequenceClassifier._saved, "channels_", "units_", "sample_rate_")

    channels: Sequence[str] | None = None
    sample_rate: float | None = None
    seed: int | None = 0
    random_state: Any = field(default=None, init=False)
    verbose: bool = True

    def _random_state(self) -> Any:
        return self.seed

    def _sequences(self, X: Any, learn: bool) -> Sequences:
        records = named([X] if isinstance(X, pd.DataFrame) else X)
        if learn:
            self._learn_layout(records)
        return Sequences.joined({name: self._prepared(name, record) for name, record in records.items()})

    def _learn_layout(self, records: dict[str, Any]) -> None:
        self.channels_: list[str] | None = None
        if self.channels is not None:
            self.channels_ = (
                [self.channels] if isinstance(self.channels, str) else [str(name) for name in self.channels]
            )
        tables = {name: self._timed(record) for name, record in records.items() if isinstance(record, pd.DataFrame)}
        if self.channels is None and tables:
            self.channels_ = channels.shared_channels(tables)
        self.units_ = [""] * len(self.channels_ or ())
        for name, table in tables.items():
            units = channels.units_of(table, channels.positions(name, table, self.channels_ or ()))
            self.units_ = [first or unit for first, unit in zip(self.units_, units, strict=True)]
        times = (sampling.seconds_of(name, table) for name, table in tables.items())
        rates = sorted(sampling.rate_of(seconds) for seconds in times if seconds is not None)
        self.sample_rate_: float | None = float(f"{rates[len(rates) // 2]:.9g}") if rates else None
        if self.sample_rate is not None:
            self.sample_rate_ = number("sample_rate", self.sample_rate, above=0)

    def _timed(self, record: Any) -> Any:
        return sampling.indexed_by_seconds(record, self.channels_ or ())

    def _prepared(self, name: str, record: Any) -> Array:
        """Return one record with the model's channels, units and rate."""
        record = self._timed(record)
        if isinstance(record, pd.DataFrame):
            columns = channels.positions(name, record, self.channels_ or channels.analog_channels(record))
            chosen = record if columns == list(range(record.shape[1])) else record.iloc[:, columns]
            values = checked_record(name, chosen.to_numpy(na_value=np.nan) if chosen.isna().any(axis=None) else chosen)
            if self.channels_:
                units = channels.units_of(record, columns)
                values = values * channels.conversions(name, self.channels_, units, self.units_)
        else:
            values = checked_record(name, record)
            if self.channels_ and values.shape[1] != len(self.channels_):
                raise ValueError(f"{name} has shape {values.shape}, but the channels are {self.channels_}")
        seconds = sampling.seconds_of(name, record)
        values = sampling.without_gaps(name, values, seconds, self.channels_)
        if seconds is None or self.sample_rate_ is None:
            return values
        return sampling.resampled(name, values, seconds[: len(values)], self.sample_rate_)

    @property
    def held_out_accuracy_(self) -> float:
        """The accuracy on training records of members that had not seen them; NaN if none was held out."""
        counts = self.held_out_confusion_
        return float(np.trace(counts) / counts.sum()) if counts.any() else float("nan")

    def confusion_matrix(self, records: Any = None, labels: Any = None) -> pd.DataFrame:
        """Return the counts of records by actual class (rows) and predicted class (columns).

        Without arguments, these are the training records, each judged by members that had not seen it.
        """
        self._require_fitted()
        if (records is None) != (labels is None):
            raise TypeError("give both records and labels, or neither")
        names, counts = self.classes_.tolist(), self.held_out_confusion_
        if records is not None:
            predicted, actual = self.predict(records).tolist(), np.ravel(labels).tolist()
            if len(actual) != len(predicted):
                raise ValueError(f"there are {len(predicted)} records, but {len(actual)} labels")
            places = {name: place for place, name in enumerate(dict.fromkeys(names + actual))}
            names, counts = list(places), np.zeros((len(places), len(places)), np.int64)
            np.add.at(counts, ([places[name] for name in actual], [places[name] for name in predicted]), 1)
        return pd.DataFrame(counts, pd.Index(names, name="actual"), pd.Index(names, name="predicted"), copy=True)

    def plot_confusion(self, records: Any = None, labels: Any = None) -> Figure:
        """Return a figure of `confusion_matrix`."""
        from ranvier.power.waveforms.plots import plot_confusion

        return plot_confusion(self.confusion_matrix(records, labels))

    def explain(self, record: Any) -> pd.Series:
        """Return how much each moment of one record speaks for the class that it gets.

        That is the fall in the class's log odds when a stretch around the moment is faded out. The index is seconds
        since the record's start, or steps if the model has no sample rate.
        """
        signals = self._signals(record)
        return pd.Series(evidence(self.model_, signals.to_numpy()), signals.index, name="evidence")

    def plot_explanation(self, record: Any) -> Figure:
        """Return a figure of one record's channels, shaded over the part that decided its class."""
        from ranvier.power.waveforms.plots import explanation_figure

        signals, probabilities = self._signals(record), self.predict_proba([record])[0]
        title = f"{self.classes_[probabilities.argmax()]}, with probability {probabilities.max():.2f}"
        return explanation_figure(signals, self.explain(record), self.units_ or [""] * self.n_channels_, title)

    def _signals(self, record: Any) -> pd.DataFrame:
        self._require_fitted()
        values = self._sequences([record], learn=False).steps
        steps = np.arange(len(values))
        index = (
            pd.Index(steps / self.sample_rate_, name="seconds") if self.sample_rate_ else pd.Index(steps, name="step")
        )
        return pd.DataFrame(values, index, self.channels_ or [f"channel {k}" for k in range(values.shape[1])])
