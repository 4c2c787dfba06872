"""The epochs of `fit`: validation, early stopping, callbacks and the progress bar."""

from __future__ import annotations

import math
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from ranvier.data import Data
from ranvier.graph import Graph, is_trainable
from ranvier.history import History
from ranvier.layers.activations import Elementwise
from ranvier.losses import Objective
from ranvier.optimizers import Optimizer
from ranvier.schedules import Schedule


class Job(NamedTuple):
    """The arguments of one `fit`, checked."""

    data: Data
    validation: Data | None
    objectives: list[Objective]
    optimizer: Optimizer
    epochs: int
    batch_size: int
    shuffle: bool
    patience: int | None
    average: float | None
    callback: Callable[[History], object] | None
    stop: threading.Event | None
    verbose: bool


class Trainer(Protocol):
    """What does the arithmetic of a job: the core, or the reference."""

    def epoch(self, rates: NDArray[np.float64], pulse: Callable[[int], bool] | None, /) -> float | None:
        """Train an epoch at these rates, one for all steps or one each, and return its loss.

        Now and then `pulse` gets the steps done so far; if it returns True, the epoch ends and gives None.
        """

    def validate(self) -> float:
        """Return the validation loss, of the averaged weights if there are any."""

    def keep(self) -> None:
        """Remember the weights that `validate` saw."""

    def finish(self) -> None:
        """Leave in the model the weights that were kept, or else the averaged ones if there are any."""


def check_trainable(graph: Graph) -> None:
    """Refuse a model in which training could change nothing, or would have to pass through a threshold."""
    if not graph.trainable:
        raise ValueError("this model has no trainable weights")
    learns: set[int] = set()
    for node in graph.nodes:
        if is_trainable(node.layer) or learns.intersection(node.inputs):
            learns.update(node.outputs)
            function = node.layer.function if isinstance(node.layer, Elementwise) else None
            if function and function.name == "threshold" and not function.pass_gradient:
                raise ValueError(
                    f"fit cannot train through the threshold of {node.name}, whose derivative is zero; "
                    "use a sigmoid, or ranvier.sklearn.Perceptron"
                )


def run_epochs(job: Job, trainer: Trainer) -> History:
    """Train until the epochs, the patience or the user's callback end it."""
    history, rate = History(), job.optimizer.learning_rate
    steps = math.ceil(len(job.data.rows) / job.batch_size)
    constant = np.array([0.0 if isinstance(rate, Schedule) else rate])
    best_loss, best_epoch = math.inf, 0
    with _progress(job, steps) as bar:

        def pulse(done: int) -> bool:
            if bar is not None:
                bar.update(len(history.loss) * steps + done - bar.n)
            return job.stop is not None and job.stop.is_set()

        try:
            for epoch in range(job.epochs):
                rates = rate.rates(epoch, job.epochs, steps) if isinstance(rate, Schedule) else constant
                loss = trainer.epoch(rates, pulse if bar is not None or job.stop is not None else None)
                if loss is None:
                    break
                history.loss.append(loss)
                if job.validation is not None:
                    loss = trainer.validate()
                    history.validation_loss.append(loss)
                if job.patience is not None and loss < best_loss:
                    best_loss, best_epoch = loss, epoch
                    trainer.keep()
                if bar is not None:
                    figures = (f"{name} {values[-1]:.4g}" for name, values in vars(history).items() if values)
                    bar.set_postfix_str(f"epoch {epoch + 1}/{job.epochs}, {', '.join(figures)}", refresh=False)
                stopped = job.callback is not None and job.callback(history)
                if pulse(0) or stopped or (job.patience is not None and epoch - best_epoch >= max(job.patience, 1)):
                    break
        finally:
            trainer.finish()
    return history


@contextmanager
def _progress(job: Job, steps: int) -> Iterator[Any]:
    """Yield a progress bar in a terminal or a notebook, and None elsewhere, so that logs stay clean."""
    if not job.verbose or not ("ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())):
        yield None
        return
    from tqdm.auto import tqdm

    layout = "{percentage:3.0f}%|{bar}| {elapsed}<{remaining}{postfix}"
    with tqdm(total=job.epochs * steps, bar_format=layout) as bar:
        yield bar
