"""A wide convolutional layer that is drawn at random and never trained.

The idea is that of ROCKET and MiniRocket (Dempster, Petitjean, Schmidt and Webb): thousands of short dilated filters,
each pooled over time, make most classes of signal linearly separable.
"""

from __future__ import annotations

import numpy as np

import ranvier as rv
from ranvier.fitting.sequences.batches import Array, Sequences, predict

TAPS = 9
MOST_FILTERS, LEAST_FILTERS = 4800, 256
WORK = 1.5e12  # operations for one pass over the training records
MANY_RECORDS, FILTERS_FOR_MANY = 2500, 800  # a head solves a system as large as the fewer of records and features
BANK_VALUES = 2**25  # outputs of one dilation for one record


def filter_count(sequences: Sequences) -> int:
    """Return as many filters as these records allow in a few seconds."""
    affordable = WORK / len(sequences.steps) / (2 * TAPS * sequences.channels + 100)
    most = MOST_FILTERS if len(sequences) <= MANY_RECORDS else FILTERS_FOR_MANY
    return int(np.clip(affordable, LEAST_FILTERS, most))


def draw_filters(views: list[Sequences], count: int, random: np.random.Generator) -> rv.Model:
    """Return a model of about `count` filters, half on the records' values and half on their changes.

    Its output is `(3, filters)`: how often each filter is above its level, by how much on average, and at most.
    """
    sequences = views[0]
    widest = max(1, (sequences.usual_length - 1) // (TAPS - 1))
    scales = min(int(2 * np.log2(widest)) + 1, max(1, count // 32))
    dilations = np.unique(np.geomspace(1, widest + 0.01, scales).astype(int)).tolist()
    width = max(1, min(count // (2 * len(dilations)), BANK_VALUES // int(sequences.lengths.max())))
    weights: dict[str, Array] = {}
    inputs, often, mean, peak = [], [], [], []
    for source_name, source in zip(("values", "changes"), views, strict=True):
        inputs.append(rv.Input((None, sequences.channels)))
        for dilation in dilations:
            name = f"{source_name}_{dilation}"
            kernel = _kernels(sequences.channels, width, random)
            weights |= {f"{name}.kernel": kernel, f"{name}.bias": -_levels(source, kernel, dilation, random)}
            sums = rv.Conv1D(width, TAPS, dilation=dilation, padding="same", trainable=False, name=name)(inputs[-1])
            often.append(rv.GlobalAveragePool1D()(rv.Threshold()(sums)))
            mean.append(rv.GlobalAveragePool1D()(rv.Activation("relu")(sums)))
            peak.append(rv.GlobalMaxPool1D()(sums))
    model = rv.Model(inputs, rv.Reshape((3, width * len(often)))(rv.Concatenate()(often + mean + peak)), seed=0)
    model.set_weights(weights)
    return model


def responses(filters: rv.Model, views: list[Sequences]) -> Array:
    """Return the pooled outputs as `(records, features)`."""
    pooled = predict(filters, views)
    np.sqrt(pooled[:, 1], out=pooled[:, 1])
    return pooled.reshape(len(pooled), -1)


def _kernels(channels: int, count: int, random: np.random.Generator) -> Array:
    """Return `(TAPS, channels, count)`: a third of the taps are 2 and the rest −1, on a few of the channels."""
    taps = np.where(random.random((TAPS, channels, count)).argsort(axis=0) < TAPS // 3, 2.0, -1.0)
    used = np.floor(2 ** random.uniform(0, np.log2(min(channels, 9) + 1), count))
    signs = random.choice([-1, 1], (channels, count))
    kernels: Array = taps * signs * (random.random((channels, count)).argsort(axis=0) < used)
    return kernels


def _levels(sequences: Sequences, kernel: Array, dilation: int, random: np.random.Generator) -> Array:
    """Return each filter's output at one random place in the records, so that the levels lie where the data does."""
    rows = random.integers(len(sequences), size=kernel.shape[-1])
    lengths = sequences.lengths[rows]
    times = random.integers(lengths) + dilation * (np.arange(TAPS)[:, None] - TAPS // 2)
    inside = (times >= 0) & (times < lengths)
    terms = sequences.steps[sequences.starts[rows] + times * inside].transpose(0, 2, 1) * inside[:, None] * kernel
    # Flat or quantised signals give that very output again and again: rounding must not decide on which side it falls.
    levels: Array = terms.sum(axis=(0, 1)) + 1e-5 * (1 + np.abs(terms).sum(axis=(0, 1)))
    return levels
