"""A filter that carries each state forward by its learnt rate of change, and pulls it towards the regression.

For a battery the rate turns out to be the current over the capacity, which makes this Coulomb counting that needs no
starting value and does not drift.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ranvier.power._recurrence import recurrence
from ranvier.power._regression import Regression
from ranvier.power._runs import Floats, chunks
from ranvier.power.estimation.features import STALE_STEPS, Summary

NO_MEMORY = 1e-30
MEMORIES = (NO_MEMORY, 4.0, 16.0, 64.0, 256.0, 1024.0, 4096.0)  # steps
# The longest memory this near the least error is chosen: new runs stray further than held-out ones do.
NEARLY_AS_GOOD = 1.1
TRIAL_CELLS = 2**21


class Guess(NamedTuple):
    """The regression's estimates `(rows, targets)`, and the variance between its members."""

    value: Floats
    dispute: Floats

    @classmethod
    def of(cls, regression: Regression, features: Floats) -> Guess:
        """Ask every member."""
        each = regression.predict_each(features)
        value = each.sum(axis=0) / len(each)
        return cls(value, ((each - value) ** 2).sum(axis=0) / len(each))


class Belief(NamedTuple):
    """The filter's state: the estimate is `total / weight`."""

    total: Floats  # (targets,)
    weight: Floats


@dataclass(frozen=True, eq=False)
class Observer:
    """Each state's change per step as a linear function of the inputs, and the steps for which it is trusted."""

    rates: Floats  # (2 * inputs + 1, targets), on this row, the one before, and 1
    memory: Floats  # (targets,)
    usual_dispute: Floats  # (targets,)

    @classmethod
    def fit(cls, summary: Summary, elapsed: Floats, y: Floats, held_out: Guess, count: int) -> tuple[Observer, Floats]:
        """Learn the rates, and choose each memory by the error on the first `count` held-out guesses.

        Also return those guesses, filtered.
        """
        width = 2 * summary.freshness.shape[1]
        rates = np.zeros((width + 1, y.shape[1]))
        change = np.diff(y, axis=0, prepend=np.nan)
        usable = np.isfinite(change).all(axis=1) & (abs(elapsed - 1) < 0.5) & (summary.freshness.min(axis=1) > 0.7)
        rows = np.flatnonzero(usable)
        rows = rows[:: 1 + len(rows) * width // (8 * TRIAL_CELLS)]
        if len(rows) > 10 * width:
            causes = np.column_stack([summary.features[rows, :width], np.ones(len(rows))])
            normal = causes.T @ causes + 1e-6 * len(rows) * np.eye(width + 1)
            rates = np.linalg.solve(normal, causes.T @ (change[rows] / elapsed[rows, None]))

        usual_dispute = np.median(held_out.dispute, axis=0) + 1e-12
        memory, least = np.full(y.shape[1], NO_MEMORY), np.full(y.shape[1], np.inf)
        trial = min(count, int(np.isfinite(y[:, 0]).argmax()) + TRIAL_CELLS // y.shape[1])
        for steps in MEMORIES:
            filtered = cls(rates, np.full_like(memory, steps), usual_dispute)._run(summary, elapsed, held_out, trial)
            error = np.nanmean(abs(filtered - y[:trial]), axis=0)
            least = np.minimum(least, error)
            memory[error < NEARLY_AS_GOOD * least] = steps
        observer = cls(rates, memory, usual_dispute)
        return observer, observer._run(summary, elapsed, held_out, count)

    @cached_property
    def drives(self) -> Floats:
        """Each input's share in each state's rate, `(inputs, targets)`."""
        size = abs(np.add(*np.split(self.rates[:-1], 2))) + 1e-30
        shares: Floats = size / size.sum(axis=0)
        return shares

    def start(self) -> Belief:
        """Return the belief before a run's first row."""
        return Belief(np.zeros_like(self.memory), np.zeros_like(self.memory))

    def advance(self, summary: Summary, elapsed: Floats, guess: Guess, belief: Belief) -> tuple[Floats, Belief]:
        """Return the filtered states `(rows, targets)`: a weighted mean of earlier guesses, each moved on to now."""
        inputs = summary.freshness.shape[1]
        steps = elapsed[:, None]
        change = (summary.features[:, : 2 * inputs] @ self.rates[:-1] + self.rates[-1]) * np.minimum(steps, STALE_STEPS)
        # The past fades faster over missing rows, and while an input that drives the change is missing.
        doubt = (np.maximum(steps - 1, 0) / 8) ** 2 + (1 - summary.freshness) @ self.drives / 16
        # A guess counts for little while an input is missing, and where the members disagree, as they do outside the
        # training data. The past then lasts longer: a Kalman filter's gain goes with the root of this quality.
        # Guesses just after a start share the error of the unseen past, so they are soon outweighed.
        complete = np.maximum(summary.freshness.min(axis=1, keepdims=True), 1e-4)
        quality = complete * 2 / (1 + guess.dispute / self.usual_dispute)
        decay, trust = np.exp(-steps * np.sqrt(quality) / self.memory - doubt), summary.age**2 * quality
        weight = recurrence(decay, trust, belief.weight)
        total = recurrence(decay, (weight - trust) * change + trust * guess.value, belief.total)
        return total / weight, Belief(total[-1], weight[-1])

    def _run(self, summary: Summary, elapsed: Floats, guess: Guess, count: int) -> Floats:
        states, belief = np.empty((count, len(self.memory))), self.start()
        for chunk in chunks(count):
            rows = slice(chunk.start, min(chunk.stop, count))
            described, guessed = Summary(*(part[rows] for part in summary)), Guess(*(part[rows] for part in guess))
            states[rows], belief = self.advance(described, elapsed[rows], guessed, belief)
        return states
