"""A ridge regression on the network's features: the better forecast where a series is short or mostly noise."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from ranvier.power.forecasting.examples import Examples
from ranvier.power.forecasting.features import Floats, Samples

PENALTIES = (1e-3, 1e-2, 1e-1, 1.0, 10.0)  # per example


def fit_ridge(examples: Examples, extra: Examples, held_out: int) -> tuple[Floats, Floats]:
    """Return the weights, with the bias last, and the forecasts `(samples, leads)` of the first `held_out` folds.

    Each fold is forecast by a regression on the others, and the penalty is the one that does so best. The `extra`
    examples are learnt from, but not forecast.
    """
    features, usual = _features(examples.samples)
    targets = examples.targets - usual
    members = {fold: examples.valid & (examples.folds == fold) for fold in np.unique(examples.folds).tolist()}
    moments = {fold: _moments(features[chosen], targets[chosen]) for fold, chosen in members.items()}
    extra_features, extra_usual = _features(extra.samples)
    for fold in moments:
        chosen = extra.valid & (extra.folds == fold)
        moments[fold] += _moments(extra_features[chosen], (extra.targets - extra_usual)[chosen])
    total = np.sum(list(moments.values()), axis=0)
    weights, forecasts = [], np.zeros((*examples.targets.shape, len(PENALTIES)), np.float32)
    errors = np.zeros(len(PENALTIES))
    for fold, chosen in members.items():
        if 0 <= fold < held_out:
            weights.append(_solve(total - moments[fold]))
            forecasts[chosen] = features[chosen] @ weights[-1][:-1] + weights[-1][-1]
            errors += abs(forecasts[chosen] - targets[chosen][:, None]).sum(axis=0)
    best = errors.argmin()
    return np.mean(weights, axis=0)[:, best].copy(), forecasts[..., best] + usual


def apply_ridge(weights: Floats, samples: Samples) -> Floats:
    """Return the forecasts `(samples, leads)`. Unlike BLAS, einsum gives a row the same bits wherever it stands."""
    features, usual = _features(samples)
    forecasts: Floats = np.einsum("slf,f->sl", features, weights[:-1]) + weights[-1] + usual
    return forecasts


def _features(samples: Samples) -> tuple[Floats, Floats]:
    """Return the features, and the usual value at each time of day, towards which the penalty pulls."""
    return np.concatenate([samples.history, samples.present], axis=2), samples.history[..., 0]


def _moments(features: Floats, targets: Floats) -> NDArray[np.float64]:
    columns = np.column_stack([features, np.ones_like(targets), targets])
    return np.asarray(columns.T @ columns, np.float64)


def _solve(moments: NDArray[np.float64]) -> Floats:
    """Return `(features + 1, penalties)` from the sums of products of the features, a one and the target."""
    moments = moments / max(moments[-2, -2], 1)
    shrunk = np.diag(np.append(np.ones(len(moments) - 2), 1e-6))
    solutions = [np.linalg.solve(moments[:-1, :-1] + each * shrunk, moments[:-1, -1]) for each in PENALTIES]
    return np.column_stack(solutions).astype(np.float32)
