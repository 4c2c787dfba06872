"""A fitted estimator as arrays in, arrays out. `predict` and the stream both run `Pipeline.advance`."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ranvier.fitting import Scaler, nest, part
from ranvier.power._regression import Regression
from ranvier.power._runs import Floats, chunks, stored_arrays
from ranvier.power.estimation.features import Past, filled_from_others, summarise
from ranvier.power.estimation.observer import Belief, Guess, Observer
from ranvier.storage import Record


class Memory(NamedTuple):
    """What passes from one row of a run to the next."""

    past: Past
    belief: Belief


@dataclass(frozen=True, eq=False)
class Pipeline:
    """Scaling, running means, the regression and the observer. Without history there are no spans and no observer."""

    input_scaler: Scaler
    target_scaler: Scaler
    plausible: Floats  # (2, inputs): beyond these a reading is a logger's error code or in another unit
    covariance: Floats  # (inputs, inputs), of the scaled inputs
    spans: Floats
    regression: Regression
    observer: Observer | None

    def implausible(self, values: Floats) -> NDArray[np.bool_]:
        """Return which readings count as missing although they are there."""
        wild: NDArray[np.bool_] = (values < self.plausible[0]) | (values > self.plausible[1])
        return wild

    def advance(self, values: Floats, elapsed: Floats, memory: Memory | None) -> tuple[Floats, Memory | None]:
        """Return the states `(rows, targets)` for the next rows of a run, whose start has no memory."""
        x = (np.where(self.implausible(values), np.nan, values) - self.input_scaler.center) * self.input_scaler.gain
        x[:, self.input_scaler.spread == 0] = 0.0  # an unused input is never missing
        if self.observer is None:
            return self.target_scaler.inverse(self.regression.predict(filled_from_others(x, self.covariance))), None
        if memory is None:
            memory = Memory(Past.empty(len(self.spans), x.shape[1]), self.observer.start())
            elapsed = np.concatenate([[np.inf], elapsed[1:]])
        summary, past = summarise(x, elapsed, self.spans, memory.past)
        states, belief = self.observer.advance(
            summary, elapsed, Guess.of(self.regression, summary.features), memory.belief
        )
        return self.target_scaler.inverse(states), Memory(past, belief)

    def run(self, values: Floats, elapsed: Floats) -> Floats:
        """Return the states for a whole run."""
        states, memory = np.empty((len(values), len(self.target_scaler.center))), None
        for chunk in chunks(len(values)):
            states[chunk], memory = self.advance(values[chunk], elapsed[chunk], memory)
        return states

    def to_record(self) -> Record:
        """Return the pipeline as plain data."""
        parts = {name: getattr(self, name).to_record() for name in ("input_scaler", "target_scaler", "regression")}
        arrays = {name: getattr(self, name) for name in ("plausible", "covariance", "spans")}
        if self.observer is not None:
            arrays |= asdict(self.observer)
        return nest({}, parts, arrays)

    @classmethod
    def from_record(cls, record: Record) -> Pipeline:
        """Rebuild a pipeline from what `to_record` gave."""
        scalers = [Scaler.from_record(part(record, name)) for name in ("input_scaler", "target_scaler")]
        inputs, targets, spans = len(scalers[0].center), len(scalers[1].center), len(record.arrays["spans"])
        arrays = stored_arrays(record, plausible=(2, inputs), covariance=(inputs, inputs), spans=(spans,))
        observer = None
        if spans:
            shapes = {"rates": (2 * inputs + 1, targets), "memory": (targets,), "usual_dispute": (targets,)}
            observer = Observer(**stored_arrays(record, **shapes))
        regression = Regression.from_record(part(record, "regression"))
        return cls(scalers[0], scalers[1], **arrays, regression=regression, observer=observer)
