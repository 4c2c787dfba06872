"""ranvier and its float32 NumPy reference, through their public calls."""

from functools import partial
from typing import Any

import numpy as np

import ranvier as rv

from ..workloads import GATES, LEARNING_RATE, Layer, Workload
from . import Job


def _layer(name: str, layer: Layer) -> Any:
    activation = "relu" if layer.relu else None
    if layer.kind == "dense":
        return rv.Dense(layer.width, activation=activation, name=name)
    if layer.kind == "conv1d":
        padding = "causal" if layer.causal else "same"
        return rv.Conv1D(
            layer.width, layer.taps, dilation=layer.dilation, padding=padding, activation=activation, name=name
        )
    if layer.kind in GATES:
        return getattr(rv, layer.kind.upper())(layer.width, return_sequences=layer.sequences, name=name)
    if layer.kind == "pool":
        return rv.MaxPool1D(2)
    return rv.GlobalAveragePool1D() if layer.kind == "mean" else rv.Flatten()


def network(workload: Workload) -> rv.Model:
    layers = [_layer(name, layer) for name, layer, _ in workload.layers]
    model = rv.Sequential(layers, input_shape=workload.sample, seed=0)
    model.set_weights(workload.weights())
    return model


def trainer(workload: Workload, reference: bool = False, steps: int | None = None) -> Job:
    model, (x, y) = network(workload), workload.data(steps)
    fit = partial(rv.reference.fit, model, dtype="float32") if reference else partial(model.fit, verbose=False)
    epoch = partial(fit, x, y, loss="mse", optimizer=rv.Adam(LEARNING_RATE), epochs=1, batch_size=workload.batch)
    return Job(epoch, lambda: epoch(shuffle=False).loss[-1])


def predictor(workload: Workload, x: np.ndarray, reference: bool = False) -> Job:
    model = network(workload)
    call = partial(rv.reference.predict, model, x, dtype="float32") if reference else partial(model.predict, x)
    return Job(call, call)
