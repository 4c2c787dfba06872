"""An MLP's loss and gradient through `vjp`, for what the core's own loop does not do: L-BFGS and the Poisson loss."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from scipy import optimize, special

import ranvier as rv
from ranvier.sklearn._base import Array
from ranvier.sklearn._tabular import dense_blocks


class Problem(NamedTuple):
    """Training data. `y` is `(rows, outputs)`; `output` names the function from the last sums to predictions."""

    X: Any
    y: Array
    weights: Array | None
    output: str

    def weight_of(self, rows: Array) -> float:
        """Return the total weight of some rows."""
        return float(len(rows) if self.weights is None else self.weights[rows].sum())


def squared_kernels(weights: dict[str, Array]) -> float:
    """Return the sum of squares that `alpha` penalises."""
    return sum(float(np.vdot(array, array)) for array in weights.values() if array.ndim == 2)


def loss_and_gradients(model: rv.Model, problem: Problem, rows: Array) -> tuple[float, dict[str, Array]]:
    """Return the mean loss over `rows` and its gradients, for a model that ends in the last sums."""
    total_weight = problem.weight_of(rows)
    loss, gradients = 0.0, dict[str, Array]()
    for chosen, block in dense_blocks(problem.X, rows):
        sums, pullback = model.vjp(block)
        losses, predictions = _losses(sums.astype(np.float64), problem.y[chosen], problem.output)
        shares = (1.0 if problem.weights is None else problem.weights[chosen, None]) / total_weight
        loss += float((losses * shares).sum())
        for name, gradient in pullback((predictions - problem.y[chosen]) * shares)[1].items():
            gradients[name] = gradients[name] + gradient if name in gradients else gradient
    return loss, gradients


def _losses(sums: Array, y: Array, output: str) -> tuple[Array, Array]:
    """Return the loss per element, and the predictions. Each loss has the derivative prediction − y."""
    if output == "softmax":
        logarithms = special.log_softmax(sums, axis=1)
        return -y * logarithms, np.exp(logarithms)
    if output == "logistic":
        return np.logaddexp(0, sums) - y * sums, special.expit(sums)
    if output == "exp":
        rates = np.exp(np.minimum(sums, 40))  # a line search may overshoot by far
        return special.xlogy(y, y) - y * sums - y + rates, rates
    return (sums - y) ** 2 / 2, sums


def minimize(model: rv.Model, problem: Problem, alpha: float, **options: Any) -> Any:
    """Run SciPy's L-BFGS with these options, leave its solution in the model, and return its result."""
    start, rows = model.weights, np.arange(len(problem.y))
    ends = np.cumsum([array.size for array in start.values()])
    decay = alpha / problem.weight_of(rows)

    def place(vector: Array) -> dict[str, Array]:
        weights = {
            name: vector[end - array.size : end].reshape(array.shape)
            for (name, array), end in zip(start.items(), ends, strict=True)
        }
        model.set_weights(weights)
        return weights

    def objective(vector: Array) -> tuple[float, Array]:
        weights = place(vector)
        loss, gradients = loss_and_gradients(model, problem, rows)
        slopes = [gradients[name] + (decay * array if array.ndim == 2 else 0) for name, array in weights.items()]
        return loss + decay / 2 * squared_kernels(weights), np.concatenate(slopes, axis=None, dtype=np.float64)

    vector = np.concatenate(list(start.values()), axis=None, dtype=np.float64)
    result = optimize.minimize(objective, vector, method="L-BFGS-B", jac=True, options=options)
    place(result.x)
    return result
