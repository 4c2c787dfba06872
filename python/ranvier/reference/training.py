"""The training loop: forward, loss, backward, update."""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import DTypeLike

from ranvier.model import Model
from ranvier.reference import optimizers
from ranvier.reference.batches import Problem, batches
from ranvier.reference.randomness import permutation, subkey
from ranvier.reference.rules import Array
from ranvier.training import Job
from ranvier.weights import Progress


def copy_weights(model: Model, dtype: DTypeLike) -> dict[str, Array]:
    """Return the model's weights in the precision of the computation."""
    if np.dtype(dtype) not in (np.float32, np.float64):
        raise ValueError(f'dtype must be "float64" or "float32", got {dtype!r}')
    return {name: array.astype(dtype) for name, array in model.weights.items()}


class Trainer:
    """Does the arithmetic of a `fit` on its own copy of the weights, and hands them to the model after each epoch."""

    def __init__(self, model: Model, job: Job, dtype: DTypeLike) -> None:
        self.model, self.job, graph = model, job, model.graph
        self.weights = copy_weights(model, dtype)
        self.problem = Problem(graph, self.weights, job.objectives, job.data, dtype)
        self.held = job.validation and Problem(graph, self.weights, job.objectives, job.validation, dtype)
        self.biases = {name for name, spec in graph.weights.items() if spec.role == "vector"}

        progress = model.progress
        goes_on = type(progress.optimizer) is type(job.optimizer) and progress.steps > 0
        self.steps, self.draws = progress.steps if goes_on else 0, progress.draws
        self.slots = {
            slot: {
                name: progress.slots[slot][name].astype(dtype) if goes_on else np.zeros_like(self.weights[name])
                for name in graph.trainable
            }
            for slot in job.optimizer.slots
        }
        self.first_step = self.steps
        self.averages = {name: self.weights[name].copy() for name in graph.trainable} if job.average else {}
        self.latest: dict[str, Array] = {}
        self.kept: dict[str, Array] = {}

    def epoch(self, rates: Array, pulse: Callable[[int], bool] | None) -> float | None:
        """Train on each row once, and return the mean loss; or None, if `pulse` stopped it."""
        key, rows = subkey(self.model.seed, self.draws), np.asarray(self.job.data.rows)
        self.draws += 1
        if self.job.shuffle:
            rows = rows[permutation(len(rows), subkey(key, 0))]
        total, stopped = 0.0, False
        for step, batch in enumerate(batches(rows, self.job.batch_size)):
            if stopped := pulse is not None and pulse(step):
                break
            with np.errstate(all="ignore"):  # divergence is reported below
                total += len(batch) * self.step(batch, float(rates[step % len(rates)]), subkey(key, 1 + step))
        if not (math.isfinite(total) and all(np.abs(w).max() < 3e38 for w in self.weights.values())):
            raise FloatingPointError(f"training diverged in the epoch that ended with update {self.steps}")
        self.model.set_weights(self.weights)
        self.model.progress = Progress(self.job.optimizer, self.steps, self.slots, self.draws)
        self.latest = {name: array.copy() for name, array in (self.weights | self.averages).items()}
        return None if stopped else total / len(rows)

    def step(self, rows: Array, rate: float, key: int) -> float:
        """Update the weights from one batch, and return its loss before the update."""
        run = self.problem.forward(self.weights, rows, key)
        loss, seeds = self.problem.loss(run, rows)
        _, gradients = run.backward(seeds)
        self.steps += 1
        optimizers.update(self.job.optimizer, rate, self.steps, self.weights, gradients, self.slots, self.biases)
        if decay := self.job.average:
            share = (1 - decay) / (1 - decay ** (self.steps - self.first_step))
            for name, average in self.averages.items():
                average += share * (self.weights[name] - average)
        return loss

    def validate(self) -> float:
        """Return the validation loss, of the averaged weights if there are any."""
        assert self.held
        return self.held.evaluate(self.latest)

    def keep(self) -> None:
        """Remember the weights that `validate` saw."""
        self.kept = self.latest

    def finish(self) -> None:
        """Leave in the model the weights that were kept, or else the last epoch's."""
        self.model.set_weights(self.kept or self.latest)
