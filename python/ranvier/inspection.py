"""Seeing inside a model: what each layer gives, and how strongly the loss pulls on it."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ranvier.losses import LossLike
from ranvier.model import Model
from ranvier.optimizers import SGD


def layer_outputs(model: Model, x: Any, *, lengths: Any = None, rows: Any = None) -> dict[str, NDArray[np.float32]]:
    """Return each layer's output for the rows of `x`, after its activation, by the layer's name.

    The later uses of a shared layer are `"name#2"` and so on. Of a recurrent layer it is the output, not the states.

    >>> model = rv.Sequential([rv.Dense(8, "relu"), rv.Dense(1)], input_shape=(3,))
    >>> {name: y.shape for name, y in rv.layer_outputs(model, np.ones((5, 3))).items()}
    {'dense_0': (5, 8), 'dense_1': (5, 1)}
    """
    uses, values = Counter[str](), {}
    for node in model.graph.nodes:
        uses[node.name] += node.layer is model.graph.layers[node.name]  # a layer's activation is a node of its own
        values[node.name if uses[node.name] == 1 else f"{node.name}#{uses[node.name]}"] = node.outputs[0]
    return dict(zip(values, model.predict_values(x, list(values.values()), lengths=lengths, rows=rows), strict=True))


def gradient_norms(
    model: Model,
    x: Any,
    y: Any,
    *,
    loss: LossLike | Sequence[LossLike] | None = None,
    sample_weight: Any = None,
    lengths: Any = None,
    rows: Any = None,
) -> dict[str, float]:
    """Return the Euclidean norm of the loss's gradient for each trainable layer, from first to last.

    It is the gradient that `fit` would follow with these rows as one batch; the model stays as it is. Norms that shrink
    towards the first layer show a vanishing gradient. The options are those of `evaluate`.

    >>> model = rv.Sequential([rv.Dense(1, bias=False)], input_shape=(2,))
    >>> model.set_weights({"dense_0.kernel": [[0], [0]]})
    >>> rv.gradient_norms(model, [[3, 4]], [1], loss="half_squared_error")
    {'dense_0': 5.0}
    """
    # After one step from rest, the velocity of SGD is the gradient.
    twin = Model.from_record(model.to_record(optimizer_state=False))
    twin.fit(
        x, y, loss=model.loss if loss is None else loss, optimizer=SGD(0.0, momentum=0.5), epochs=1, batch_size=2**62,
        shuffle=False, sample_weight=sample_weight, lengths=lengths, rows=rows, verbose=False,
    )  # fmt: skip
    norms: dict[str, float] = {}
    for name, gradient in twin.progress.slots["velocity"].items():
        layer = name.rpartition(".")[0]
        norms[layer] = math.hypot(norms.get(layer, 0.0), np.linalg.norm(gradient.astype(np.float64)))
    return norms
