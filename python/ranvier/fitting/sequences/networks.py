"""Networks for whole records, trained by backpropagation, each with another share of the records held out."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

import ranvier as rv
from ranvier.fitting.ensemble import Ensemble, member_seeds
from ranvier.fitting.sequences.batches import Array, Sequences, padded_inputs
from ranvier.fitting.sequences.targets import Targets

NETWORKS = ("conv", "gru", "lstm")
RECURRENT_STEPS = 64  # longer records are shortened by convolutions first
WORK = 2.5e11  # operations per network, when the epochs are not given
LEAST_STEPS, LEAST_EPOCHS, USUAL_EPOCHS = 300, 5, 100


class Training(NamedTuple):
    """Which network to train, and how. `network` is one of `NETWORKS`, or layers."""

    network: str | Sequence[rv.layers.Layer]
    width: int
    members: int
    epochs: int | None
    batch_size: int
    learning_rate: float
    verbose: bool


def train_networks(
    inputs: list[Sequences], targets: Targets, training: Training, seed: int
) -> tuple[Ensemble, Array | None]:
    """Return the networks, and each record's scores from the one that did not see it; a single network sees all.

    Built-in networks take two `inputs`, the values and the changes; the user's own layers take one.
    """
    sequences = inputs[0]
    members = (_build(training, sequences, targets.outputs, each) for each in member_seeds(seed, training.members))
    ensemble = Ensemble(members)
    folds = _folds(targets, training.members, np.random.default_rng(seed))
    x, lengths = padded_inputs(inputs)
    ensemble.fit(
        x,
        targets.y,
        lengths=lengths,
        loss=targets.loss,
        sample_weight=targets.weights,
        optimizer=rv.AdamW(rv.OneCycle(training.learning_rate), weight_decay=0.05, clip_norm=1.0, decay_biases=False),
        epochs=training.epochs or _epochs(ensemble.members[0], sequences, training.batch_size, int((folds != 0).sum())),
        each=lambda fold: _even_batches(np.flatnonzero(folds != fold), training.batch_size),
        verbose=training.verbose,
    )
    if (folds < 0).all():
        return ensemble, None
    held_out = np.zeros((len(sequences), targets.outputs))
    for fold, member in enumerate(ensemble.members):
        if len(rows := np.flatnonzero(np.maximum(folds, 0) == fold)):
            held_out[rows] = member.predict(x, lengths=lengths, rows=rows)
    return ensemble, held_out


def _folds(targets: Targets, count: int, random: np.random.Generator) -> Array:
    """Return the network that leaves out each record, or −1. Each class is dealt evenly."""
    folds = np.full(len(targets.y), -1)
    if count > 1:
        rows = random.permutation(np.flatnonzero(targets.judged))
        folds[rows[np.argsort(targets.strata[rows], kind="stable")]] = np.arange(len(rows)) % count
    return folds


def _even_batches(rows: Array, batch_size: int) -> dict[str, Any]:
    """Avoid a last batch of a row or two, whose statistics would mislead BatchNorm."""
    return {"rows": rows, "batch_size": math.ceil(len(rows) / math.ceil(len(rows) / batch_size))}


def _epochs(model: rv.Model, sequences: Sequences, batch_size: int, rows: int) -> int:
    # Most weights of these networks act on a record that has been shortened to about a quarter.
    per_record = 1.5 * sum(array.size for array in model.weights.values()) * sequences.lengths.mean()
    wanted = max(USUAL_EPOCHS, LEAST_STEPS / math.ceil(rows / batch_size))
    return int(max(LEAST_EPOCHS, min(wanted, WORK / (per_record * rows))))


def _build(training: Training, sequences: Sequences, outputs: int, seed: int) -> rv.Model:
    inputs = [rv.Input((None, sequences.channels))]
    if isinstance(training.network, str):
        inputs.append(rv.Input((None, sequences.channels)))
        views = rv.Concatenate()(inputs)
        if training.network == "conv":
            features = _convolutional(views, training.width, sequences.usual_length)
        else:
            features = _recurrent(views, training.network, training.width, sequences.usual_length)
    else:
        if np.ptp(sequences.lengths) == 0 and not _takes(training.network, inputs[0]):
            inputs = [rv.Input((sequences.usual_length, sequences.channels))]
        features = _through(training.network, inputs[0])
        if len(features.shape) > 1:
            features = rv.GlobalAveragePool1D()(features)
    return rv.Model(inputs, rv.Dense(outputs)(features), seed=seed)


def _through(layers: Sequence[rv.layers.Layer], x: rv.layers.Tensor) -> rv.layers.Tensor:
    for layer in layers:
        x = layer(x)
    return x


def _takes(layers: Sequence[rv.layers.Layer], x: rv.layers.Tensor) -> bool:
    try:
        _through(layers, x)
    except ValueError:
        return False
    return True


def _stage(x: rv.layers.Tensor, width: int, taps: int, shorten: int) -> rv.layers.Tensor:
    layers = [rv.Conv1D(width, taps, padding="same", bias=False), rv.BatchNorm(), rv.Activation("relu")]
    return _through(layers + [rv.MaxPool1D(shorten, padding="same")] * (shorten > 1), x)


def _pooled(x: rv.layers.Tensor) -> Any:
    return rv.Concatenate()([rv.GlobalAveragePool1D()(x), rv.GlobalMaxPool1D()(x)])


def _convolutional(x: rv.layers.Tensor, width: int, length: int) -> Any:
    """Four stages that shorten the record until the last one sees most of it."""
    shorten = math.ceil((length / 12) ** (1 / 3))
    x = _stage(x, width, 9, shorten)
    x = _stage(x, width, 7, shorten)
    middle = _stage(x, 2 * width, 5, shorten)
    return rv.Concatenate()([_pooled(middle), _pooled(_stage(middle, 2 * width, 5, 1))])


def _recurrent(x: rv.layers.Tensor, kind: str, width: int, length: int) -> Any:
    while length > RECURRENT_STEPS:
        shorten = min(4, math.ceil(length / RECURRENT_STEPS))
        x, length = _stage(x, width, 7, shorten), math.ceil(length / shorten)
    cell = rv.GRU if kind == "gru" else rv.LSTM
    return _pooled(cell(width, return_sequences=True, bidirectional=True)(x))
