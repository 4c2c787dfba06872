"""ranvier beside itself: ten times the rows, ten times the time steps, and values that fade into denormals."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from .engines import Job, require
from .markdown import among, micros, table, times, verdict
from .race import LONG_CALL
from .workers import Worker, alternate
from .workloads import WORKLOADS, Workload

TEN_TIMES_LIMIT = 11.0
DENORMAL_LIMIT = 1.1  # no slow-down, within the noise of a timing
# With these factors on the data, the weight gradients are denormal; then the activations and their gradients too.
FAINT = (1e-20, 1e-38)

Preparer = Callable[[Worker, int], None]


def faint_trainer(workload: Workload, scale: float) -> Job:
    """Without biases, every activation and gradient shrinks with the data."""
    from .engines.own import network

    model, (x, y) = network(workload), (np.float32(scale) * values for values in workload.data())
    model.set_weights({name: value * ("bias" not in name) for name, value in workload.weights().items()})
    epoch = partial(model.fit, x, y, epochs=1, batch_size=workload.batch, verbose=False)
    return Job(epoch, lambda: epoch().loss[-1])


def _comparisons() -> Iterator[tuple[str, float, Preparer, Preparer]]:
    """A name, the limit on the ratio, and how to prepare the usual job and the changed one in a worker."""

    def job(path: str, *arguments: Any, **options: Any) -> Preparer:
        return lambda worker, key: worker.prepare(key, path, *arguments, **options)

    train, predict = partial(job, "engines.own:trainer"), partial(job, "engines.own:predictor")
    for name in ("mlp-s", "mlp-m", "cnn", "lstm-s"):
        one = WORKLOADS[name]
        yield f"{name}, training, rows × 10", TEN_TIMES_LIMIT, train(one), train(one, steps=10 * one.steps)
        few, many = (predict(one, one.inputs(rows)) for rows in (256, 2560))
        yield f"{name}, predicting, rows × 10", TEN_TIMES_LIMIT, few, many
    for name in ("cnn", "tcn", "rnn", "lstm-s", "lstm-m"):
        pair = WORKLOADS[name], WORKLOADS[name].longer(10)
        yield f"{name}, training, time steps × 10", TEN_TIMES_LIMIT, *(train(one, steps=20) for one in pair)
        yield f"{name}, predicting, time steps × 10", TEN_TIMES_LIMIT, *(predict(one, one.inputs(256)) for one in pair)
    for name in ("mlp-m", "tcn", "lstm-s"):
        for scale in FAINT:
            usual, faint = (job("scaling:faint_trainer", WORKLOADS[name], factor) for factor in (1, scale))
            yield f"{name}, denormal gradients, data × {scale:g}", DENORMAL_LIMIT, usual, faint


def run(only: list[str]) -> str:
    require("ranvier")
    rows = []
    with Worker() as worker:
        for name, limit, *preparers in _comparisons():
            if among([name], only):
                for key, prepare in enumerate(preparers):
                    prepare(worker, key)
                warm_up = sum(worker.answer(key)[1] for key in (0, 1))
                usual, changed = alternate((worker, 0), (worker, 1), rounds=3 if warm_up > LONG_CALL else 9)
                ratio = changed / usual
                rows.append(
                    [name, micros(usual), micros(changed), times(ratio), f"{limit:g}× {verdict(ratio <= limit)}"]
                )
    return table(["Change", "Usual call, µs", "Changed, µs", "Ratio", "Limit"], rows)
