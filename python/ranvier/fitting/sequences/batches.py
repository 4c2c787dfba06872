"""Records of unequal length, checked once and handed out in batches."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

MAX_STEPS = 2_000_000
MAX_CHANNELS = 1024
BATCH_VALUES = 2**20


def named(records: Any) -> dict[str, Any]:
    """Return each record by what messages call it: its position, or its key in a dict."""
    if hasattr(records, "toarray") or not hasattr(records, "__len__") or isinstance(records, str):
        raise TypeError(f"expected (rows, time, channels) or a list of records, got {type(records).__name__}")
    if len(records) == 0:
        raise ValueError("there are no records")
    listed = records.to_numpy() if hasattr(records, "to_numpy") else records
    pairs = listed.items() if isinstance(listed, Mapping) else enumerate(listed)
    return {f"record {key!r}": record for key, record in pairs}


def checked_record(name: str, record: Any) -> Array:
    """Return a record as `(time, channels)` of real numbers; a flat one has one channel."""
    try:
        array = np.ma.filled(record.astype(float), np.nan) if np.ma.isMaskedArray(record) else np.asarray(record)
        array = array.astype(float) if array.dtype == object else array
    except (ValueError, TypeError) as error:
        raise ValueError(f"{name} must be numbers of shape (time, channels): {error}") from None
    if array.dtype.kind not in "biuf" or array.ndim not in (1, 2) or array.size == 0:
        raise ValueError(f"{name} must be real numbers of shape (time, channels), got {array.dtype} of {array.shape}")
    array = array.reshape(len(array), -1)
    if len(array) > MAX_STEPS or array.shape[1] > MAX_CHANNELS:
        limits = f"{MAX_STEPS:,} steps and {MAX_CHANNELS:,} channels"
        raise ValueError(f"{name} has shape {array.shape}, but a record is (time, channels) with at most {limits}")
    return array


@dataclass(frozen=True, eq=False)
class Sequences:
    """Records laid end to end in `steps`, which is `(all steps, channels)`."""

    steps: Array
    lengths: NDArray[np.int64]

    @classmethod
    def of(cls, records: Any) -> Sequences:
        """Check `(rows, time, channels)`, `(rows, time)`, or a list of records of any lengths."""
        return cls.joined({name: checked_record(name, record) for name, record in named(records).items()})

    @classmethod
    def joined(cls, records: Mapping[str, Array]) -> Sequences:
        """Lay checked records end to end; the keys name them in messages."""
        names, arrays = list(records), list(records.values())
        for name, array in records.items():
            if array.shape[1] != arrays[0].shape[1]:
                shapes = f"{name} has shape {array.shape} and {names[0]} has {arrays[0].shape}"
                raise ValueError(f"{shapes}; records are (time, channels), all with the same channels")
        sequences = cls(np.concatenate(arrays), np.array([len(array) for array in arrays]))
        if not np.isfinite(sequences.steps).all():
            step = np.isfinite(sequences.steps).all(axis=1).argmin()
            index = np.searchsorted(sequences.starts, step, side="right") - 1
            raise ValueError(f"{names[index]} holds NaN or infinity at step {step - sequences.starts[index]}")
        return sequences

    def __len__(self) -> int:
        return len(self.lengths)

    @property
    def channels(self) -> int:
        """The number of channels."""
        return int(self.steps.shape[1])

    @cached_property
    def starts(self) -> NDArray[np.int64]:
        """Where each record begins in `steps`."""
        return np.cumsum(self.lengths) - self.lengths

    @property
    def usual_length(self) -> int:
        """The median length."""
        return int(np.median(self.lengths))

    def differences(self) -> Sequences:
        """Return each step less the one before it; a record's first is 0."""
        changes = np.diff(self.steps, axis=0, prepend=self.steps[:1])
        changes[self.starts] = 0
        return Sequences(changes, self.lengths)

    def padded(self, rows: Array | None = None) -> tuple[Array, Array | None]:
        """Return some or all records as `(rows, time, channels)`, and their lengths unless those are equal."""
        chosen = slice(None) if rows is None else rows
        starts, lengths = self.starts[chosen], self.lengths[chosen]
        x = np.zeros((len(lengths), lengths.max(), self.channels), self.steps.dtype)
        for row, start, length in zip(x, starts.tolist(), lengths.tolist(), strict=True):
            row[:length] = self.steps[start : start + length]
        return x, None if lengths.min() == lengths.max() else lengths

    def map(self, function: Callable[[Array], Array], slack: float = 1.0) -> Array:
        """Gather `function(rows)` for batches of rows whose lengths differ by at most the factor `slack`."""
        result = None
        for rows in self._batches(slack):
            values = function(rows)
            if result is None:
                result = np.empty((len(self), *values.shape[1:]), values.dtype)
            result[rows] = values
        assert result is not None
        return result

    def _batches(self, slack: float) -> Iterator[Array]:
        order = np.argsort(self.lengths, kind="stable")
        ordered, start = self.lengths[order], 0
        while start < len(order):
            room = max(1, BATCH_VALUES // (int(ordered[start]) * self.channels))
            end = min(start + room, int(np.searchsorted(ordered, int(ordered[start] * slack), side="right")))
            yield order[start:end]
            start = end


def padded_inputs(inputs: Sequence[Sequences], rows: Array | None = None) -> tuple[Any, Array | None]:
    """Return `x` and `lengths` for a model with one or several inputs of the same lengths."""
    arrays, lengths = zip(*(sequences.padded(rows) for sequences in inputs), strict=True)
    return list(arrays) if len(arrays) > 1 else arrays[0], lengths[0]


def predict(model: Any, inputs: Sequence[Sequences]) -> Array:
    """Return the output of a model or ensemble for each record, with little padding."""

    def of_batch(rows: Array) -> Array:
        x, lengths = padded_inputs(inputs, rows)
        outputs: Array = model.predict(x, lengths=lengths)
        return outputs

    return inputs[0].map(of_batch, slack=1.25)
