"""What is to be learnt, classes or values, and how well held-out scores predict it."""

from __future__ import annotations

import numpy as np
from scipy.special import log_softmax

import ranvier as rv
from ranvier.fitting.sequences.batches import Array


class Classes:
    """Class numbers from 0, each of which occurs. Scores are logits, `(rows, classes)`."""

    def __init__(self, codes: Array) -> None:
        self.codes, self.counts = codes, np.bincount(codes)
        self.outputs = len(self.counts)
        self.indicators = np.eye(self.outputs)[codes]
        self.y, self.loss = codes, rv.CrossEntropy(label_smoothing=0.05)
        # A class's only row cannot be held out: nothing would be left to learn that class from.
        self.judged = self.counts[codes] > 1
        # Halfway to equal classes, so that a rare one is neither drowned nor seen everywhere.
        self.class_weights = (self.counts / self.counts.mean()) ** -0.5
        self.weights = self.class_weights[codes]
        self.linear = (self.indicators - self.indicators.mean(axis=0)) * self.class_weights
        self.strata = codes
        # Half a row's worth of doubt keeps the confidence finite when no held-out row is wrong.
        doubt = 0.5 / len(codes)
        wanted = (self.indicators * (1 - doubt) + doubt / self.outputs) * (self.weights * self.judged)[:, None]
        self._wanted = wanted / (wanted.sum() or 1)

    def misfit(self, scores: Array) -> tuple[float, Array]:
        """Return the mean negative log likelihood of held-out scores, and its gradient."""
        logarithms = log_softmax(scores, axis=1)
        gradient = np.exp(logarithms) * self._wanted.sum(axis=1, keepdims=True) - self._wanted
        return -float(np.vdot(self._wanted, logarithms)), gradient

    def calibrate(self, scores: Array) -> tuple[float, float]:
        """Return the least misfit of any multiple of the scores, and that factor."""
        ordered = np.sort(scores, axis=1)
        margin = float(np.mean(ordered[:, -1] - ordered[:, -2])) + 1e-12
        if not self.judged.any():
            return 0.0, 2 / margin
        factors = 2 ** np.arange(-2, 6, 0.5) / margin
        return min((-float(np.vdot(self._wanted, log_softmax(scores * f, axis=1))), float(f)) for f in factors)


class Values:
    """Standardised targets, `(rows, targets)`. Scores are predictions of them."""

    def __init__(self, values: Array) -> None:
        self.y, self.loss, self.outputs = values, "mse", values.shape[1]
        self.linear = values.astype(np.float64)
        self.judged, self.weights = np.ones(len(values), bool), np.ones(len(values))
        self.strata = values[:, 0]

    def misfit(self, scores: Array) -> tuple[float, Array]:
        """Return the mean negative log likelihood under normal errors, less a constant, and its gradient."""
        errors = scores - self.linear
        square = float(np.mean(errors**2)) + 1e-10
        return np.log(square) / 2, errors / (errors.size * square)

    def calibrate(self, scores: Array) -> tuple[float, float]:
        """Return the misfit, and the factor 1."""
        return self.misfit(scores)[0], 1.0


Targets = Classes | Values
