"""Mini-batch training of an MLP, with scikit-learn's rules for the rate, the penalty and when to stop."""

from __future__ import annotations

import warnings
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

import ranvier as rv
from ranvier.sklearn._base import Array
from ranvier.sklearn._objective import Problem, loss_and_gradients, squared_kernels
from ranvier.sklearn._tabular import fit_blocks

if TYPE_CHECKING:
    from ranvier.sklearn._network import BaseMLP

LOSSES = {"softmax": "cross_entropy", "logistic": "binary_cross_entropy", "identity": "half_squared_error"}
AUTO_BATCH = 200
LEAST_ADAPTIVE_RATE = 1e-6


class Descent:
    """One call of `fit` or `partial_fit`. It keeps the estimator's curves and counts up to date."""

    def __init__(self, mlp: BaseMLP, problem: Problem, random: np.random.RandomState, early_stopping: bool) -> None:
        self.mlp, self.problem, self.random = mlp, problem, random
        self.rows = np.arange(len(problem.y))
        self.held: Problem | None = None
        if early_stopping:
            held = _held_rows(problem, mlp.validation_fraction, random)
            weights = None if problem.weights is None else problem.weights[held]
            self.held = Problem(problem.X[held], problem.y[held], weights, problem.output)
            self.rows = np.delete(self.rows, held)
        self.batch_size = min(len(self.rows), AUTO_BATCH if mlp.batch_size == "auto" else int(mlp.batch_size))
        self.decay = mlp.alpha * len(self.rows) / self.batch_size / problem.weight_of(self.rows)
        # scikit-learn adds up the losses of a row's labels, where the core takes their mean.
        self.loss_scale = problem.y.shape[1] if problem.output == "logistic" else 1
        self.best_score, self.stalled, self.converged = -np.inf, 0, False
        self.best_weights: dict[str, Array] = {}

    def run(self, epochs: int, warn: bool) -> None:
        """Train until the epochs are used up or progress stalls."""
        mlp = self.mlp
        mlp.n_iter_ = 0
        try:
            while mlp.n_iter_ < epochs and not self.converged:
                self._train_at_one_rate(epochs - mlp.n_iter_)
        finally:
            mlp.model_.set_weights(self.best_weights)
        if warn and not self.converged:
            message = f"Maximum iterations ({epochs}) reached and the optimization hasn't converged yet."
            warnings.warn(message, ConvergenceWarning, stacklevel=4)

    def _train_at_one_rate(self, epochs: int) -> None:
        model, (X, y, weights, output), rate = self.mlp.model_, self.problem, self.mlp.learning_rate_
        options: dict[str, Any] = {"optimizer": self._optimizer(), "batch_size": self.batch_size}
        if output in LOSSES and not sparse.issparse(X):

            def after_epoch(history: rv.History) -> bool:
                self._record(history.loss[-1])
                return self.converged or self.mlp.learning_rate_ != rate

            model.fit(
                X, y, loss=LOSSES[output], epochs=epochs, shuffle=self.mlp.shuffle, sample_weight=weights,
                rows=self.rows if self.held else None, callback=after_epoch, verbose=False, **options,
            )  # fmt: skip
            return
        rows = self.random.permutation(self.rows) if self.mlp.shuffle else self.rows
        if output in LOSSES:
            self._record(fit_blocks(model, X, y, weights, rows, loss=LOSSES[output], **options))
            return
        total = 0.0
        for batch in np.split(rows, range(self.batch_size, len(rows), self.batch_size)):
            if self.problem.weight_of(batch) > 0:
                loss, gradients = loss_and_gradients(model, self.problem, batch)
                model.apply_gradients(gradients, options["optimizer"])
                total += loss * len(batch)
        self._record(total / len(rows))

    def _optimizer(self) -> rv.SGD | rv.Adam:
        mlp, scale = self.mlp, self.loss_scale
        penalty: dict[str, Any] = {"weight_decay": self.decay / scale, "decay_biases": False}
        if mlp.solver == "sgd":
            return rv.SGD(mlp.learning_rate_ * scale, mlp.momentum, mlp.nesterovs_momentum, **penalty)
        return rv.Adam(mlp.learning_rate_, mlp.beta_1, mlp.beta_2, mlp.epsilon / scale, **penalty)

    def _record(self, data_loss: float) -> None:
        """Note an epoch's loss, and decide on the next epoch's rate and whether there is one."""
        mlp = self.mlp
        weights = mlp.model_.weights
        mlp.loss_ = data_loss * self.loss_scale + self.decay / 2 * squared_kernels(weights)
        mlp.loss_curve_.append(mlp.loss_)
        mlp.n_iter_ += 1
        mlp.t_ += len(self.rows)
        score = mlp._validation_score(self.held) if self.held else -mlp.loss_
        if mlp.verbose:
            validation = f", validation score = {score:.6f}" if self.held else ""
            print(f"Iteration {mlp.n_iter_}, loss = {mlp.loss_:.8f}{validation}")
        self.stalled = self.stalled + 1 if score < self.best_score + mlp.tol else 0
        if self.held:
            mlp.validation_scores_ = [*(mlp.validation_scores_ or ()), score]
            if score > self.best_score:
                mlp.best_validation_score_, self.best_weights = score, weights
        elif mlp.best_loss_ is None or mlp.loss_ < mlp.best_loss_:
            mlp.best_loss_ = mlp.loss_
        self.best_score = max(self.best_score, score)

        schedule = mlp.learning_rate if mlp.solver == "sgd" else "constant"
        if schedule == "invscaling":
            mlp.learning_rate_ = mlp.learning_rate_init / (mlp.t_ + 1) ** mlp.power_t
        if self.stalled > mlp.n_iter_no_change:
            if schedule == "adaptive" and mlp.learning_rate_ > LEAST_ADAPTIVE_RATE:
                mlp.learning_rate_, self.stalled = mlp.learning_rate_ / 5, 0
            else:
                self.converged = True


def _held_rows(problem: Problem, share: float, random: np.random.RandomState) -> Array:
    """Return rows for validation: that share of each class, but never the last row of one."""
    y = problem.y
    usable = random.permutation(len(y) if problem.weights is None else np.flatnonzero(problem.weights))
    classes = np.zeros(len(usable), int)
    if problem.output == "softmax" or (problem.output == "logistic" and y.shape[1] == 1):
        classes = (y[usable] @ np.arange(1, y.shape[1] + 1)).astype(int)
    order = np.argsort(classes, kind="stable")
    spare = usable[order][1:][np.diff(classes[order]) == 0]
    count = min(len(spare), int(np.ceil(share * len(usable))))
    if count < 2:
        raise ValueError(f"validation_fraction={share} of {len(usable)} samples is too small a validation set")
    held: Array = spare[((np.arange(count) + 0.5) * len(spare) / count).astype(int)]
    return held
