"""Fitting a pipeline, and choosing how much history it reads by the error on held-out rows."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ranvier.fitting import Scaler
from ranvier.power._regression import Effort, Folds, Regression, held_out_folds
from ranvier.power._runs import Floats, chunks
from ranvier.power.estimation.features import Past, Summary, filled_from_others, summarise
from ranvier.power.estimation.observer import Guess, Observer
from ranvier.power.estimation.pipeline import Pipeline

SPANS = 2.0 * 4.0 ** np.arange(7)  # steps: 2, 8, ... 8,192
USUAL_SPANS = 4
# Shares of the held-out error. Longer means let a network tell the training runs apart, and slow a cold start.
WORTH_HISTORY, WORTH_LENGTHENING = 0.9, 0.67
UNITS, UPDATES = 64, 10_000
TRIAL = Effort(UNITS, updates=1500)
MOST_COLD_ROWS = 50_000
MOST_HISTORY_INPUTS = 200
MINOR = 0.1  # of a target's spread, and of its rate
SLOW = 0.05  # of an input's spread, per row
CLEARLY_WORSE = 1.33
PLAUSIBLE_RANGES = 100  # how far beyond its training range an input may go, in widths of that range


class Fit(NamedTuple):
    """One choice of history, fitted."""

    spans: Floats
    regression: Regression
    observer: Observer | None
    error: Floats  # (targets,): the held-out MAE, scaled


def train(
    values: Floats,
    targets: Floats,
    elapsed: Floats,
    *,
    history: bool | None,
    epochs: int | None,
    members: int,
    seed: int | None,
    verbose: bool,
) -> tuple[Pipeline, Floats]:
    """Return the pipeline and its held-out MAE by target. Runs lie end to end, each begun by an infinite `elapsed`."""
    input_scaler, target_scaler = Scaler.fit(values), Scaler.fit(targets)
    x, y = (values - input_scaler.center) * input_scaler.gain, (targets - target_scaler.center) * target_scaler.gain
    y[np.isnan(y).any(axis=1)] = np.nan
    data = _Data(x, y, elapsed, _folds(y, elapsed, members), _covariance(x), seed)
    trial = _best_trial(data, history)
    useful = np.ones(x.shape[1], bool) if trial is None else _useful_inputs(data, trial)
    fit = data.only(useful).fit(trial.spans if trial else SPANS[:0], Effort(UNITS, UPDATES, epochs), verbose)
    input_scaler = Scaler(input_scaler.center, np.where(useful, input_scaler.spread, 0.0))

    low, high = np.nanmin(values, axis=0), np.nanmax(values, axis=0)
    margin = np.where(input_scaler.spread > 0, PLAUSIBLE_RANGES * (high - low), 1e300)
    plausible = np.stack([low - margin, high + margin])
    pipeline = Pipeline(input_scaler, target_scaler, plausible, data.covariance, *fit[:3])
    return pipeline, fit.error * target_scaler.spread


@dataclass(frozen=True)
class _Data:
    """The scaled training rows."""

    x: Floats
    y: Floats
    elapsed: Floats
    folds: Folds
    covariance: Floats
    seed: int | None

    def only(self, useful: NDArray[np.bool_]) -> _Data:
        return self if useful.all() else replace(self, x=np.where(useful, self.x, 0.0))

    def fit(self, spans: Floats, effort: Effort, verbose: bool = False) -> Fit:
        observer = None
        if len(spans):
            rows, elapsed = self._with_cold_starts(spans[-1])
            summary, y = _summarise_all(self.x[rows], elapsed, spans), self.y[rows]
            regression, held_out = Regression.fit(summary.features, y, self.folds[rows], effort, self.seed, verbose)
            disputes = [Guess.of(regression, summary.features[chunk]).dispute for chunk in chunks(len(y))]
            guess = Guess(held_out, np.concatenate(disputes))
            observer, held_out = Observer.fit(summary, elapsed, y, guess, len(self.y))
        else:
            x = np.concatenate([filled_from_others(self.x[chunk], self.covariance) for chunk in chunks(len(self.x))])
            regression, held_out = Regression.fit(x, self.y, self.folds, effort, self.seed, verbose)
        return Fit(spans, regression, observer, np.nanmean(abs(held_out - self.y), axis=0))

    def _with_cold_starts(self, longest_span: float) -> tuple[NDArray[np.intp], Floats]:
        """All rows, then stretches of them as runs of their own: the network learns to start anywhere."""
        random, count = np.random.default_rng(self.seed), len(self.x)
        rows, elapsed, wanted = [np.arange(count)], [self.elapsed], min(3 * count, MOST_COLD_ROWS)
        while wanted > 0:
            first = int(random.integers(count))
            length = int(np.exp(random.uniform(np.log(8), np.log(max(min(8 * longest_span, count / 8), 8)))))
            rows.append(np.arange(first, min(first + length, count)))
            elapsed.append(np.concatenate([[np.inf], self.elapsed[rows[-1][1:]]]))
            wanted -= length
        return np.concatenate(rows), np.concatenate(elapsed)


def _best_trial(data: _Data, history: bool | None) -> Fit | None:
    """Lengthen the history while short fits clearly gain by it. None if the rows are best taken alone."""
    if history is False or (history is None and not _rows_are_related(data)):
        return None
    longest = max(int(np.count_nonzero(_run_lengths(data.elapsed).max() / 4 >= SPANS)), 1)
    counts = [0] * (history is None) + list(range(min(USUAL_SPANS, longest), longest + 1))
    best = data.fit(SPANS[: counts[0]], TRIAL)
    for count in counts[1:]:
        trial = data.fit(SPANS[:count], TRIAL)
        if trial.error.mean() >= (WORTH_LENGTHENING if best.observer else WORTH_HISTORY) * best.error.mean():
            break
        best = trial
    return best if best.observer else None


def _useful_inputs(data: _Data, trial: Fit) -> NDArray[np.bool_]:
    """Leave out slow inputs of little effect, unless the held-out error is clearly worse without them.

    A temperature that barely varied says little of the state, but it tells the networks which run they are in and how
    far along. They lean on that, and it fails on the first run of another kind.
    """
    inputs = data.x.shape[1]
    useful = np.ones(inputs, bool)
    if trial.observer is None or trial.regression.networks is None:
        return useful
    features = _summarise_all(data.x[:MOST_COLD_ROWS], data.elapsed[:MOST_COLD_ROWS], trial.spans).features
    sample = features[:: 1 + len(features) // 1000].astype(np.float64)
    usual, owners = trial.regression.predict(sample), np.append(np.arange(sample.shape[1] - 1) % inputs, -1)
    is_slow = abs(sample[:, :inputs] - sample[:, inputs : 2 * inputs]).mean(axis=0) < SLOW
    effects = np.where(is_slow, trial.observer.drives.max(axis=1), np.inf)
    for column in np.flatnonzero(is_slow):
        without = trial.regression.predict(np.where(owners == column, 0.0, sample))
        effects[column] = max(effects[column], abs(without - usual).mean(axis=0).max())
    order = np.argsort(effects)
    useful[order[np.cumsum(effects[order]) < MINOR]] = False
    if useful.all() or (data.only(useful).fit(trial.spans, TRIAL).error <= CLEARLY_WORSE * trial.error + 1e-9).all():
        return useful
    return np.ones(inputs, bool)


def _rows_are_related(data: _Data) -> bool:
    """Whether any target correlates with the row before it by more than chance; separate cases do not."""
    if data.x.shape[1] > MOST_HISTORY_INPUTS:
        return False
    rows = np.flatnonzero(np.isfinite(data.elapsed) & np.isfinite(data.y[:, 0]))[:MOST_COLD_ROWS]
    before = np.nan_to_num(np.hstack([data.x[rows - 1], data.y[rows - 1]]))
    return bool(abs(before.T @ data.y[rows]).max() > 5 * np.sqrt(len(rows)))


def _run_lengths(elapsed: Floats) -> NDArray[np.intp]:
    return np.diff(np.flatnonzero(np.isinf(elapsed)), append=len(elapsed))


def _folds(y: Floats, elapsed: Floats, members: int) -> Folds:
    """Share out the rows that have targets; each other row goes with the last of those before it."""
    known = np.isfinite(y[:, 0])
    by_run = np.bincount(np.cumsum(np.isinf(elapsed))[known])
    folds: Folds = held_out_folds(by_run[by_run > 0].tolist(), members).take(np.cumsum(known) - 1, mode="clip")
    return folds


def _covariance(x: Floats) -> Floats:
    """From the most complete rows: zeros in place of missing values would weaken every correlation."""
    missing = np.isnan(x).sum(axis=1)
    rows = np.nan_to_num(x[missing <= np.quantile(missing, 0.25)], copy=False)
    covariance: Floats = rows.T @ rows / len(rows)
    return covariance


def _summarise_all(x: Floats, elapsed: Floats, spans: Floats) -> Summary:
    past, pieces = Past.empty(len(spans), x.shape[1]), []
    for chunk in chunks(len(x)):
        piece, past = summarise(x[chunk], elapsed[chunk], spans, past)
        pieces.append([values.astype(np.float32) for values in piece])
    return Summary(*map(np.concatenate, zip(*pieces, strict=True)))
