"""A filter that carries each state forward by its learnt rate of change, and pulls it towards the regression.

For a battery the rate turns out to be the current over the capacity, which makes this Coulomb counting that needs no
starting value and does not drift.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ranvier.power._recurrence import recurrence
from ranvier.power._runs import Floats, chunks
from ranvier.power.estimation.features import STALE_STEPS, Summary

NO_MEMORY = 1e-30
MEMORIES = (NO_MEMORY, 4.0, 16.0, 64.0, 256.0, 1024.0, 4096.0)  # steps
# A longer memory also gathers more of a sensor's offset, so it must do this much better to be chosen.
CLEARLY_BETTER = 0.95
TRIAL_CELLS = 2**21


class Belief(NamedTuple):
    """The filter's state: the estimate is `total / weight`."""

    total: Floats  # (targets,)
    weight: Floats


@dataclass(frozen=True, eq=False)
class Observer:
    """Each state's change per step as a linear function of the inputs, and the steps for which it is trusted."""

    rates: Floats  # (2 * inputs + 1, targets), on this row, the one before, and 1
    memory: Floats  # (targets,)

    @classmethod
    def fit(cls, summary: Summary, elapsed: Floats, y: Floats, held_out: Floats) -> tuple[Observer, Floats]:
        """Learn the rates, and choose each memory by the error on `held_out` estimates. Also return those, filtered."""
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

        memory, least = np.full(y.shape[1], NO_MEMORY), np.full(y.shape[1], np.inf)
        trial = max(TRIAL_CELLS // y.shape[1], int(np.isfinite(y[:, 0]).argmax()) + 1)
        for steps in MEMORIES:
            filtered = cls(rates, np.full_like(memory, steps))._run(summary, elapsed, held_out[:trial])
            error = np.nanmean(abs(filtered - y[:trial]), axis=0)
            better = error < CLEARLY_BETTER * least
            memory[better], least[better] = steps, error[better]
        observer = cls(rates, memory)
        return observer, observer._run(summary, elapsed, held_out)

    def start(self) -> Belief:
        """Return the belief before a run's first row."""
        return Belief(np.zeros_like(self.memory), np.zeros_like(self.memory))

    def advance(self, summary: Summary, elapsed: Floats, guess: Floats, belief: Belief) -> tuple[Floats, Belief]:
        """Return the filtered states `(rows, targets)`: a weighted mean of earlier guesses, each moved on to now."""
        inputs = summary.freshness.shape[1]
        steps = elapsed[:, None]
        change = (summary.features[:, : 2 * inputs] @ self.rates[:-1] + self.rates[-1]) * np.minimum(steps, STALE_STEPS)
        # The past fades faster over missing rows, and while an input that drives the change is missing.
        drives = abs(self.rates[:inputs] + self.rates[inputs:-1]) + 1e-30
        doubt = (np.maximum(steps - 1, 0) / 8) ** 2 + (1 - summary.freshness) @ (drives / drives.sum(axis=0)) / 16
        decay = np.exp(-steps / self.memory - doubt)
        # A guess counts for little just after a start, and while any input is missing.
        trust = summary.age * np.maximum(summary.freshness.min(axis=1, keepdims=True), 1e-4) + np.zeros_like(guess)
        weight = recurrence(decay, trust, belief.weight)
        total = recurrence(decay, (weight - trust) * change + trust * guess, belief.total)
        return total / weight, Belief(total[-1], weight[-1])

    def _run(self, summary: Summary, elapsed: Floats, guess: Floats) -> Floats:
        states, belief = np.empty_like(guess), self.start()
        for chunk in chunks(len(guess)):
            rows = slice(chunk.start, min(chunk.stop, len(guess)))
            piece = Summary(*(values[rows] for values in summary))
            states[rows], belief = self.advance(piece, elapsed[rows], guess[rows], belief)
        return states
