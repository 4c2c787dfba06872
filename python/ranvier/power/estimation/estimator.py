"""`StateEstimator` and its stream: tables in, tables out."""

from __future__ import annotations

import warnings
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd

from ranvier._checks import flag, whole
from ranvier.fitting import nest, part
from ranvier.power import _runs
from ranvier.power._columns import listed
from ranvier.power._runs import Floats, Name, Row, Runs
from ranvier.power.estimation.pipeline import Memory, Pipeline
from ranvier.power.estimation.training import MOST_HISTORY_INPUTS, train
from ranvier.storage import Record, Saveable

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MEMBERS, MOST_MEMBERS = 5, 20
LEAST_ROWS = 20
MOST_COLUMNS = 2000


class StateEstimator(Saveable):
    """Estimate states that no sensor gives, such as a battery's charge or a feeder's voltages, from measurements.

    An estimate uses its own row and earlier ones only, and a run may be joined at any row.

    | Option | Meaning |
    |---|---|
    | `target` | the column to estimate, or a list of them |
    | `inputs` | the measured columns; by default every other numeric one, except a count of time or rows |
    | `history` | whether earlier rows count; `"auto"` uses them if that lowers the error on held-out rows |
    | `epochs` | passes over the data for each network; by default enough for about 10,000 updates |
    | `members` | the networks that are averaged, 5 by default; each leaves out another part of the data |
    | `seed` | makes the fit repeatable |
    | `verbose` | show a progress bar in a terminal or notebook |

    `fit` sets `targets_` and `inputs_`, lists of names, and `held_out_error_`, the MAE of each target on training rows
    that the member estimating them had not seen.

    >>> cases = pd.DataFrame({"load": np.random.default_rng(0).uniform(0, 2, 200)})
    >>> cases["voltage"] = 1 - 0.04 * cases["load"]
    >>> estimator = StateEstimator("voltage", seed=0).fit(cases)
    >>> estimator.predict(pd.DataFrame({"load": [1.5]})).round(3).tolist()
    [0.94]
    """

    def __init__(
        self,
        target: Name | Iterable[Name],
        inputs: Name | Iterable[Name] | None = None,
        *,
        history: bool | Literal["auto"] = "auto",
        epochs: int | None = None,
        members: int | None = None,
        seed: int | None = None,
        verbose: bool = True,
    ) -> None:
        targets = _runs.column_names("target", target)
        self.target = targets if isinstance(target, Iterable) and not isinstance(target, str) else targets[0]
        self.inputs = None if inputs is None else _runs.column_names("inputs", inputs)
        if both := [name for name in self.inputs or () if name in targets]:
            raise ValueError(f"{listed(both)} cannot be both a target and an input")
        if isinstance(history, str) and history != "auto":
            raise ValueError(f"history must be True, False or 'auto', got {history!r}")
        self.history = history if isinstance(history, str) else flag("history", history)
        self.epochs = None if epochs is None else whole("epochs", epochs)
        self.members = MEMBERS if members is None else whole("members", members, 2, MOST_MEMBERS)
        self.seed = None if seed is None else whole("seed", seed, 0, 2**64 - 1)
        self.verbose = flag("verbose", verbose)
        self._pipeline: Pipeline | None = None

    def fit(self, runs: Runs) -> StateEstimator:
        """Learn from a table, or from a list or dict of separate runs, that hold the inputs and the targets.

        Rows that lack a target still serve as history for the rows after them.
        """
        tables = _runs.named_runs(runs)
        targets = _runs.column_names("target", self.target)
        y = np.concatenate([_runs.column_values(table, targets, where) for where, table in tables.items()])
        _runs.require_values(y, targets, "the training data")
        if (known := int(np.isfinite(y).all(axis=1).sum())) < LEAST_ROWS:
            raise ValueError(f"fitting needs at least {LEAST_ROWS} rows with a value for every target, got {known}")
        inputs = self.inputs or _runs.measured_columns(tables, without=targets)
        if len(inputs) + len(targets) > MOST_COLUMNS:
            raise ValueError(f"at most {MOST_COLUMNS:,} inputs and targets fit, got {len(inputs) + len(targets):,}")
        if self.history is True and len(inputs) > MOST_HISTORY_INPUTS:
            raise ValueError(f"history=True takes at most {MOST_HISTORY_INPUTS} inputs, got {len(inputs)}")
        x = np.concatenate([_runs.column_values(table, inputs, where) for where, table in tables.items()])
        _runs.require_values(x, inputs, "the training data")
        step = _runs.usual_step(tables) if self.history else None
        elapsed = np.concatenate([_runs.elapsed_steps(table, step, where) for where, table in tables.items()])

        history = None if self.history == "auto" else bool(self.history)
        pipeline, error = train(
            x,
            y,
            elapsed,
            history=history,
            epochs=self.epochs,
            members=self.members,
            seed=self.seed,
            verbose=self.verbose,
        )
        self._adopt(pipeline, inputs, error, step if pipeline.observer else None)
        return self

    def _adopt(self, pipeline: Pipeline, inputs: list[Name], error: Floats, step: float | None) -> None:
        self._pipeline, self._step = pipeline, step
        self.targets_, self.inputs_ = _runs.column_names("target", self.target), list(inputs)
        self.held_out_error_ = pd.Series(error, self.targets_, name="MAE")

    def _fitted(self) -> Pipeline:
        if self._pipeline is None:
            raise ValueError("this StateEstimator is not fitted yet: call fit first")
        return self._pipeline

    def predict(self, run: Runs) -> Any:
        """Return the estimates on the run's index: a Series for one target, a DataFrame for a list of them.

        A list or dict of runs gives a list or dict. Missing inputs are filled in from the past or from the others.
        """
        results = []
        for where, table in _runs.named_runs(run).items():
            frame = pd.DataFrame(self._estimate(table, where), table.index, self.targets_)
            results.append(frame if isinstance(self.target, list) else frame[self.target])
        if isinstance(run, Mapping):
            return dict(zip(run, results, strict=True))
        return results if isinstance(run, (list, tuple)) else results[0]

    def _estimate(self, table: pd.DataFrame, where: str) -> Floats:
        pipeline = self._fitted()
        values = _runs.column_values(table, self.inputs_, where)
        _warn_of_implausible(pipeline, values, self.inputs_, where)
        _runs.warn_of_empty(values, self.inputs_, where, "so the estimates are less accurate")
        return pipeline.run(values, _runs.elapsed_steps(table, self._step, where))

    def evaluate(self, runs: Runs) -> pd.DataFrame:
        """Return the "MAE", "RMSE" and "max error" of each target, over all rows of the runs that have it."""
        errors = [
            self._estimate(table, where) - _runs.column_values(table, self.targets_, where)
            for where, table in _runs.named_runs(runs).items()
        ]
        size = pd.DataFrame(abs(np.concatenate(errors)), columns=self.targets_)
        return pd.DataFrame({"MAE": size.mean(), "RMSE": (size**2).mean() ** 0.5, "max error": size.max()})

    def plot(self, run: pd.DataFrame) -> Figure:
        """Draw the estimates of a run; where it holds the targets, also those and the error."""
        from ranvier.power.estimation.plot import plot_states

        table = _runs.as_table(run)
        estimates = pd.DataFrame(self._estimate(table, "the table"), table.index, self.targets_)
        known = [name for name in self.targets_ if name in table.columns]
        return plot_states(estimates, pd.DataFrame(_runs.column_values(table, known), table.index, known))

    def stream(self) -> StateStream:
        """Return a stream that takes one row at a time and gives what `predict` gives for the rows so far."""
        return StateStream(self)

    def summary(self) -> str:
        """Return a few lines on what was fitted."""
        pipeline = self._fitted()
        networks = pipeline.regression.networks
        lines = [
            f"Estimates {listed(self.targets_)} from {listed(self.inputs_)}",
            f"Model: ridge regression and {len(networks.members)} networks"
            if networks
            else "Model: ridge regression; networks added nothing on held-out rows",
        ]
        if pipeline.observer is None:
            lines.append("History: none, each row stands alone")
        else:
            unit = "rows" if self._step is None else f"steps of {self._step:g} s"
            memory = pipeline.observer.memory.max()
            carried = f"; states carried forward for up to {memory:,.0f}" if memory >= 1 else ""
            lines.append(f"History: running means over up to {pipeline.spans[-1]:,.0f} {unit}{carried}")
        if unused := [name for name, gain in zip(self.inputs_, pipeline.input_scaler.gain, strict=True) if not gain]:
            lines.append(f"Not used, being constant or of little effect in training: {listed(unused)}")
        over = f", the mean over {len(self.targets_)} targets" if len(self.targets_) > 1 else ""
        return "\n".join([*lines, f"Held-out MAE: {self.held_out_error_.mean():.3g}{over}"])

    def _options(self) -> dict[str, Any]:
        names = ("target", "inputs", "history", "epochs", "members", "seed", "verbose")
        return {name: getattr(self, name) for name in names}

    def __repr__(self) -> str:
        return f"StateEstimator({', '.join(f'{name}={value!r}' for name, value in self._options().items())})"

    def to_record(self) -> Record:
        """Return the fitted estimator as plain data."""
        parts = {"pipeline": self._fitted().to_record()}
        description = {"options": self._options(), "inputs": self.inputs_, "step_seconds": self._step}
        return nest(description, parts, {"held_out_error": self.held_out_error_.to_numpy()})

    @classmethod
    def from_record(cls, record: Record) -> StateEstimator:
        """Rebuild an estimator from what `to_record` gave."""
        description = record.description
        estimator, pipeline = cls(**description["options"]), Pipeline.from_record(part(record, "pipeline"))
        inputs, step = _runs.column_names("inputs", description["inputs"]), _runs.stored_step(description)
        estimator._adopt(pipeline, inputs, record.arrays["held_out_error"], step)
        # Parts that disagree in size fail here, and not at first use.
        trial = pipeline.run(np.full((2, len(inputs)), np.nan), np.ones(2))
        if trial.shape != (2, len(estimator.targets_)) or not np.isfinite(trial).all():
            raise ValueError("its arrays do not give one finite estimate per target")
        return estimator


class StateStream:
    """Live estimates, one row at a time, from `StateEstimator.stream`. It has a fixed size and can be pickled."""

    def __init__(self, estimator: StateEstimator) -> None:
        self._pipeline, self._step = estimator._fitted(), estimator._step
        self._inputs, self._targets = estimator.inputs_, estimator.targets_
        self._index = pd.Index(self._targets) if isinstance(estimator.target, list) else None
        self.reset()

    def reset(self) -> None:
        """Forget the past: the next row starts a new run."""
        self._memory: Memory | None = None
        self._time: Any = None

    def step(self, row: Row, time: Any = None) -> Any:
        """Return the estimate for the next row: a float for one target, a Series for a list of them.

        `row` is a dict, a Series, or numbers in the order of `inputs_`; NaN is a missing reading. `time` shows gaps,
        and by default is the label of a Series. A row that is refused leaves the stream as it was.
        """
        values, time = _runs.row_values(row, self._inputs), _runs.stream_time(row, time)
        elapsed = _runs.stream_elapsed(self._time, time, self._step)
        _warn_of_implausible(self._pipeline, values, self._inputs, "the row")
        states, self._memory = self._pipeline.advance(values, elapsed, self._memory)
        self._time = time
        return float(states[0, 0]) if self._index is None else pd.Series(states[0], self._index, name=time)


def _warn_of_implausible(pipeline: Pipeline, values: Floats, inputs: list[Name], where: str) -> None:
    """A few wild readings are a logger's error codes; a whole column of them is in another unit."""
    wild = pipeline.implausible(values)
    if not wild.any():
        return
    for column in np.flatnonzero(wild.any(axis=0)):
        message = f"{inputs[column]!r} in {where} is far outside anything in the training data"
        if wild[:, column].sum() > max(LEAST_ROWS, 0.9 * len(values)):
            raise ValueError(f"{message}, such as {values[wild[:, column], column][0]:g}: is it in another unit?")
        warnings.warn(f"{message}; such readings count as missing", stacklevel=4)
