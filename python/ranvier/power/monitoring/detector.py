"""`AnomalyDetector` and its stream: tables in, tables out."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ranvier._checks import flag, number, whole
from ranvier.fitting import nest, part
from ranvier.power import _runs
from ranvier.power._columns import listed
from ranvier.power._runs import Floats, Name, Row, Runs
from ranvier.power.monitoring.checks import Checks, Memory
from ranvier.power.monitoring.events import event_rows, event_table
from ranvier.power.monitoring.limits import LEAST_VALUES, NEVER, glitches
from ranvier.storage import Record, Saveable

if TYPE_CHECKING:
    from matplotlib.figure import Figure

WINDOW, LONGEST_WINDOW = 10, 100_000
LEAST_WINDOWS = 5
MOST_SENSORS = 1000


class _Scored(NamedTuple):
    table: pd.DataFrame
    values: Floats
    elapsed: Floats
    scores: Floats
    causes: NDArray[np.int8]


class AnomalyDetector(Saveable):
    """Learn how equipment normally behaves, and raise an alarm when its sensors depart from that.

    Each sensor is checked for its level, for its relation to the other sensors, for its noise, and for being stuck.
    The limits come from normal data alone, and a row is judged by itself and earlier rows only.

    | Option | Meaning |
    |---|---|
    | `sensors` | the columns to watch; by default every numeric one, except a count of time or rows |
    | `window` | the rows that are averaged, 10 by default; a longer one finds smaller shifts, later |
    | `sensitivity` | multiplies every score, so 2 alarms at half the deviation; it can be changed after `fit` |
    | `seed` | makes the fit repeatable |
    | `verbose` | show a progress bar in a terminal or notebook |

    `fit` sets `sensors_`, a list of names.

    >>> table = pd.DataFrame({"flow": np.random.default_rng(0).normal(30, 1, 600)})
    >>> table.loc[500:, "flow"] -= 10
    >>> detector = AnomalyDetector(seed=0).fit(table[:400])
    >>> detector.events(table)[["start", "end", "sensors", "cause"]]
       start  end sensors  cause
    0    500  599  [flow]  level
    """

    def __init__(
        self,
        sensors: Name | Iterable[Name] | None = None,
        *,
        window: int | None = None,
        sensitivity: float = 1.0,
        seed: int | None = None,
        verbose: bool = True,
    ) -> None:
        self.sensors = None if sensors is None else _runs.column_names("sensors", sensors)
        self.window = WINDOW if window is None else whole("window", window, 1, LONGEST_WINDOW)
        self.sensitivity = sensitivity
        self.seed = None if seed is None else whole("seed", seed, 0, 2**64 - 1)
        self.verbose = flag("verbose", verbose)
        self._checks: Checks | None = None

    @property
    def sensitivity(self) -> float:
        """The factor on every score."""
        return self._sensitivity

    @sensitivity.setter
    def sensitivity(self, value: float) -> None:
        self._sensitivity = number("sensitivity", value, above=0)

    def fit(self, normal: Runs) -> AnomalyDetector:
        """Learn from a table of normal operation, or from a list or dict of separate ones."""
        tables = _runs.named_runs(normal)
        rows, least = sum(map(len, tables.values())), LEAST_WINDOWS * max(self.window, WINDOW)
        if rows < least:
            raise ValueError(f"a window of {self.window:,} needs at least {least:,} rows of normal data, got {rows:,}")
        sensors = self.sensors or _runs.measured_columns(tables)
        if len(sensors) > MOST_SENSORS:
            raise ValueError(f"a detector takes at most {MOST_SENSORS:,} sensors, got {len(sensors):,}")
        values = np.concatenate([_runs.column_values(table, sensors, where) for where, table in tables.items()])
        for name, count in zip(sensors, np.isfinite(values).sum(axis=0), strict=True):
            if count < LEAST_VALUES:
                raise ValueError(
                    f"the column {name!r} has {count} values in the normal data, but needs {LEAST_VALUES}: "
                    "give more data, or leave it out of the sensors"
                )
        step = _runs.usual_step(tables)
        elapsed = np.concatenate([_runs.elapsed_steps(table, step, where) for where, table in tables.items()])
        wild = glitches(values)
        values[wild] = np.nan
        self._checks = Checks.fit(values, elapsed, self.window, self.seed, self.verbose)
        self.sensors_, self._step, self._glitches = list(sensors), step, int(wild.sum())
        return self

    def _fitted(self) -> Checks:
        if self._checks is None:
            raise ValueError("this AnomalyDetector is not fitted yet: call fit first")
        return self._checks

    def _score(self, table: pd.DataFrame) -> _Scored:
        checks, table = self._fitted(), _runs.as_table(table)
        values, elapsed = _runs.column_values(table, self.sensors_), _runs.elapsed_steps(table, self._step)
        _runs.warn_of_empty(values, self.sensors_, "the table", "so a fault there would pass unseen")
        scores, causes = checks.run(values, elapsed)
        scores *= self.sensitivity
        return _Scored(table, values, elapsed, scores, causes)

    def predict(self, table: pd.DataFrame) -> pd.Series:
        """Return whether each row is in alarm, which is where `anomaly_score` is above 1."""
        scored = self._score(table)
        return pd.Series(scored.scores.max(axis=1) > 1, scored.table.index, name="alarm")

    def anomaly_score(self, table: pd.DataFrame) -> pd.Series:
        """Return each row's largest deviation as a multiple of its limit. It is never NaN: a gap is no evidence."""
        scored = self._score(table)
        return pd.Series(scored.scores.max(axis=1), scored.table.index, name="score")

    def sensor_scores(self, table: pd.DataFrame) -> pd.DataFrame:
        """Return the score of each sensor; the largest in a row is that row's `anomaly_score`."""
        scored = self._score(table)
        return pd.DataFrame(scored.scores, scored.table.index, self.sensors_)

    def events(self, table: pd.DataFrame) -> pd.DataFrame:
        """Return a row for each group of alarms that lie at most a window apart.

        | Column | Meaning |
        |---|---|
        | `start`, `end` | the index labels of the first and last alarm |
        | `rows` | the rows in alarm |
        | `peak` | the highest score |
        | `sensors` | a list of the sensors behind the event, the strongest first |
        | `cause` | the check that the first of them failed most: "level", "relation", "noise" or "stuck" |
        """
        scored = self._score(table)
        return event_table(self._event_rows(scored), scored.scores, scored.causes, scored.table.index, self.sensors_)

    def _event_rows(self, scored: _Scored) -> list[NDArray[np.intp]]:
        return event_rows(scored.scores.max(axis=1) > 1, scored.elapsed, self._fitted().window)

    def plot(self, table: pd.DataFrame) -> Figure:
        """Draw the score, the events, and the three sensors most to blame."""
        from ranvier.power.monitoring.plot import plot_alarms

        scored = self._score(table)
        readings = pd.DataFrame(scored.values, scored.table.index, self.sensors_)
        return plot_alarms(readings, scored.scores, self._event_rows(scored))

    def stream(self) -> AnomalyStream:
        """Return a stream that takes one row at a time and gives what `predict` gives for the rows so far."""
        return AnomalyStream(self)

    def summary(self) -> str:
        """Return a few lines on what was learnt, with the range within which each sensor's window mean may lie."""
        checks, names = self._fitted(), self.sensors_
        unit = "rows" if self._step is None else f"steps of {self._step:g} s"
        lines = [f"Watches {len(names)} sensor{'s' * (len(names) > 1)} over a window of {checks.window:,} {unit}"]
        follows = {relation.sensor: np.unique(relation.causes % len(names)) for relation in checks.relations}
        reach = checks.bounds[:, 1, : len(names)].T * [-1, 1] / self.sensitivity
        low, high = checks.scaler.inverse(checks.centers[: len(names)] + reach.T)
        for sensor, name in enumerate(names):
            constant = checks.longest_hold[sensor] == NEVER
            level = (
                f"always {checks.scaler.center[sensor]:g}" if constant else f"{low[sensor]:.5g} to {high[sensor]:.5g}"
            )
            relation = f"; follows {listed(names[cause] for cause in follows[sensor])}" if sensor in follows else ""
            lines.append(f"  {name}: {level}{relation}")
        if self._glitches:
            lines.append(f"Wild readings left out of the normal data: {self._glitches:,}")
        return "\n".join(lines)

    def _options(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("sensors", "window", "sensitivity", "seed", "verbose")}

    def __repr__(self) -> str:
        return f"AnomalyDetector({', '.join(f'{name}={value!r}' for name, value in self._options().items())})"

    def to_record(self) -> Record:
        """Return the fitted detector as plain data."""
        parts = {"checks": self._fitted().to_record()}
        learnt = {"sensors": self.sensors_, "step_seconds": self._step, "glitches": self._glitches}
        return nest({"options": self._options(), **learnt}, parts)

    @classmethod
    def from_record(cls, record: Record) -> AnomalyDetector:
        """Rebuild a detector from what `to_record` gave."""
        description = record.description
        detector, checks = cls(**description["options"]), Checks.from_record(part(record, "checks"))
        whole("window", checks.window, 1, LONGEST_WINDOW)
        detector._checks, detector.sensors_ = checks, _runs.column_names("sensors", description["sensors"])
        detector._step, detector._glitches = (
            _runs.stored_step(description),
            whole("glitches", description["glitches"], 0),
        )
        # Parts that disagree in size fail here, and not at first use.
        checks.run(np.full((2, len(detector.sensors_)), np.nan), np.ones(2))
        return detector


class Verdict(NamedTuple):
    """What a stream makes of one row. It is true if the row is in alarm."""

    alarm: bool
    score: float
    sensors: list[Name]  # those above their limit, the strongest first

    def __bool__(self) -> bool:
        return self.alarm


class AnomalyStream:
    """Live alarms, one row at a time, from `AnomalyDetector.stream`. It has a fixed size and can be pickled."""

    def __init__(self, detector: AnomalyDetector) -> None:
        self._checks, self._step = detector._fitted(), detector._step
        self._sensors, self._sensitivity = detector.sensors_, detector.sensitivity
        self.reset()

    def reset(self) -> None:
        """Forget the past: the next row starts a new run."""
        self._memory: Memory | None = None
        self._time: Any = None

    def step(self, row: Row, time: Any = None) -> Verdict:
        """Return the next row's `alarm`, `score` and `sensors`.

        `row` is a dict, a Series, or numbers in the order of `sensors_`; NaN is a missing reading. `time` shows gaps,
        and by default is the label of a Series. A row that is refused leaves the stream as it was.
        """
        values, time = _runs.row_values(row, self._sensors), _runs.stream_time(row, time)
        elapsed = _runs.stream_elapsed(self._time, time, self._step)
        by_cause, self._memory = self._checks.advance(values, elapsed, self._memory)
        self._time = time
        scores = by_cause[0].max(axis=0) * self._sensitivity
        over = [self._sensors[sensor] for sensor in np.argsort(-scores, kind="stable")[: np.count_nonzero(scores > 1)]]
        return Verdict(bool(over), float(scores.max()), over)
