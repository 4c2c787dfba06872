"""The mathematics of the core in plain NumPy: to check the core against, and to be read.

Each function takes a model and does what the model's method of that name does, with the same dropout masks and the same
order of rows, in float64 unless told otherwise. To learn how backpropagation works, read `rules.py`, `linear.py`,
`network.py` and `training.py`, in that order.

>>> model = rv.Sequential([rv.LSTM(4), rv.Dense(1)], input_shape=(5, 2), seed=0)
>>> x = np.ones((3, 5, 2))
>>> np.allclose(model.predict(x), rv.reference.predict(model, x), atol=1e-6)
True
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ranvier import data
from ranvier.history import History
from ranvier.losses import LossLike
from ranvier.model import Model
from ranvier.reference.batches import Problem, batches, inputs
from ranvier.reference.network import ForwardPass
from ranvier.reference.randomness import subkey
from ranvier.reference.rules import Array
from ranvier.reference.training import Trainer, copy_weights
from ranvier.training import run_epochs

__all__ = ["evaluate", "fit", "predict", "vjp"]


def predict(model: Model, x: Any, *, lengths: Any = None, rows: Any = None, dtype: DTypeLike = "float64") -> Any:
    """Return the model's output for each row of `x`, as `Model.predict` does."""
    given, weights = data.inputs(model.input_shapes, x, lengths, rows), copy_weights(model, dtype)
    runs = (ForwardPass(model.graph, weights, *inputs(given, batch, dtype)) for batch in batches(given.rows))
    parts = [[run.values[value] for value in model.graph.outputs] for run in runs]
    return data.unwrap([np.concatenate(pieces) for pieces in zip(*parts, strict=True)])


def vjp(
    model: Model, x: Any, training: bool = False, *, lengths: Any = None, dtype: DTypeLike = "float64"
) -> tuple[Any, Callable[[Any], tuple[Any, dict[str, Array]]]]:
    """Return the output and its pullback, as `Model.vjp` does. The pullback keeps the weights as they are now."""
    graph, key = model.graph, None
    given, weights = data.inputs(model.input_shapes, x, lengths), copy_weights(model, dtype)
    if training:
        key = subkey(subkey(model.seed, model.progress.draws), 1)
    run = ForwardPass(graph, weights, *inputs(given, np.arange(len(given.rows)), dtype), key)
    if training:
        model.progress = model.progress._replace(draws=model.progress.draws + 1)
        model.set_weights({name: weights[name] for name, spec in graph.weights.items() if spec.role == "statistic"})

    def pullback(dy: Any) -> tuple[Any, dict[str, Array]]:
        named = zip(graph.outputs, data.one_each("dy", dy, len(graph.outputs), "output"), strict=True)
        seeds = [(value, data.shaped(*seed, run.values[value].shape).astype(dtype)) for value, seed in named]
        dx, gradients = run.backward(seeds)
        return data.unwrap([np.array(each) for each in dx]), gradients

    return data.unwrap([run.values[value].copy() for value in graph.outputs]), pullback


def evaluate(
    model: Model,
    x: Any,
    y: Any,
    *,
    loss: LossLike | Sequence[LossLike] | None = None,
    sample_weight: Any = None,
    lengths: Any = None,
    rows: Any = None,
    dtype: DTypeLike = "float64",
) -> float:
    """Return the loss on `x` and `y`, as `Model.evaluate` does."""
    objectives, given = model.plan_evaluate(x, y, loss, sample_weight, lengths, rows)
    weights = copy_weights(model, dtype)
    return Problem(model.graph, weights, objectives, given, dtype).evaluate(weights)


def fit(model: Model, x: Any, y: Any, *, dtype: DTypeLike = "float64", **options: Any) -> History:
    """Train the model in place, with the options of `Model.fit`, and return the losses by epoch."""
    job = model.plan_fit(x, y, **options)
    trainer = Trainer(model, job, dtype)
    model.loss = options.get("loss", "mse")
    return run_epochs(job, trainer)
