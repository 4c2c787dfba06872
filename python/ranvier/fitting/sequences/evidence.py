"""Which part of a record decided its class. Thresholds and summaries have no useful gradient, so parts are hidden."""

from __future__ import annotations

import numpy as np
from scipy.special import logsumexp

from ranvier.fitting.sequences.batches import Array, Sequences
from ranvier.fitting.sequences.blend import Blend

PARTS = (4, 8, 16)  # wide stretches find evidence that repeats, and narrow ones place it


def evidence(blend: Blend, record: Array) -> Array:
    """Return, for each step, the fall in the predicted class's log odds when the stretch around it is faded out.

    All channels fade smoothly and together to their training means, so that no edge or imbalance is added.
    """

    def scores(values: Array) -> Array:
        only: Array = blend.scores(Sequences(values, np.array([len(values)])))[0]
        return only

    whole = scores(record)
    chosen = np.arange(len(whole)) == whole.argmax()

    def log_odds(logits: Array) -> float:
        return float(logits[chosen][0] - logsumexp(logits[~chosen]))

    places, total = (np.arange(len(record)) + 0.5) / len(record), np.zeros(len(record))
    for parts in PARTS:
        for middle in range(parts + 1):
            fade = np.cos(np.pi / 2 * np.clip(places * parts - middle, -1, 1)) ** 2  # these add up to 1 at every step
            faded = record + fade[:, None] * (blend.scaler.center - record)
            total += fade * (log_odds(whole) - log_odds(scores(faded)))
    return total / len(PARTS)
