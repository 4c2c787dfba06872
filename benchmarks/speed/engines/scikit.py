"""scikit-learn's MLP in float32, without its checks for finite input."""

from functools import partial

import numpy as np
import sklearn
from sklearn.neural_network import MLPRegressor

from ..workloads import LEARNING_RATE, Workload
from . import Job

sklearn.set_config(assume_finite=True, skip_parameter_validation=True)


def _network(workload: Workload) -> tuple[MLPRegressor, np.ndarray, np.ndarray]:
    if workload.kinds != {"dense"}:
        raise NotImplementedError("scikit-learn has only dense layers")
    x, y = workload.data()
    y = y.ravel() if workload.outputs == 1 else y
    widths = [layer.width for layer in workload.hidden]
    model = MLPRegressor(
        hidden_layer_sizes=widths, alpha=0, batch_size=workload.batch, learning_rate_init=LEARNING_RATE
    )
    model.partial_fit(x[: workload.batch], y[: workload.batch])  # the only way to give it its layers
    del model._optimizer  # forget that step's moments
    weights = workload.weights()
    model.coefs_ = [weights[f"{placed.name}.kernel"] for placed in workload.layers]
    model.intercepts_ = [weights[f"{placed.name}.bias"] for placed in workload.layers]
    return model, x, y


def trainer(workload: Workload) -> Job:
    model, x, y = _network(workload)

    def epoch(shuffle: bool) -> float:
        model.shuffle = shuffle
        return 2 * model.partial_fit(x, y).loss_  # it reports half the mean squared error

    return Job(partial(epoch, True), partial(epoch, False))


def predictor(workload: Workload, x: np.ndarray) -> Job:
    call = partial(_network(workload)[0].predict, x)
    return Job(call, call)
