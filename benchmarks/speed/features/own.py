"""ranvier's side of each feature."""

from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import ranvier as rv

from ..engines import Job
from .cases import VALIDATION, Case, Size, data


def _skips(size: Size, shape: tuple[int, ...]) -> rv.Model:
    x = rv.Input(shape)
    hidden = rv.Conv1D(size.width, 3, padding="same", activation="relu")(x)
    for _ in range(2):
        hidden = rv.Add()([hidden, rv.Conv1D(size.width, 3, padding="same", activation="relu")(hidden)])
    return rv.Model(x, rv.Dense(1)(rv.GlobalAveragePool1D()(hidden)), seed=0)


def _network(name: str, size: Size, shape: tuple[int, ...]) -> rv.Model:
    if name == "skips":
        return _skips(size, shape)
    width, mean, head = size.width, rv.GlobalAveragePool1D(), rv.Dense(1)
    conv = rv.Conv1D(width, 3, padding="same", activation="relu")
    layers = {
        "plain": lambda: [conv, mean, head],
        "BatchNorm": lambda: [conv, rv.BatchNorm(), mean, head],
        "LayerNorm": lambda: [rv.Dense(width, activation="relu"), rv.LayerNorm(), mean, head],
        "dropout": lambda: [conv, rv.Dropout(0.2), mean, head],
        "max pooling": lambda: [conv, rv.MaxPool1D(4), mean, head],
        "average pooling": lambda: [conv, rv.AveragePool1D(4), mean, head],
        "global max pooling": lambda: [conv, rv.GlobalMaxPool1D(), head],
        "softmax and cross-entropy": lambda: [rv.Dense(size.classes, activation="softmax")],
        "embedding": lambda: [rv.Embedding(size.classes, width), mean, head],
        "strided convolution": lambda: [conv, rv.Conv1D(width, 5, stride=2, activation="relu"), mean, head],
        "bidirectional LSTM": lambda: [rv.LSTM(width, bidirectional=True), head],
        "lengths": lambda: [rv.LSTM(width), head],
        "deep": lambda: [*(rv.Dense(width * width // 16, activation="relu") for _ in range(4)), head],
    }
    return rv.Sequential(layers[name](), input_shape=shape, seed=0)


def job(case: Case, size: Size) -> Job:
    x, y, lengths = data(case, size)
    build = partial(_network, case.network, size, x.shape[1:])
    model, folder = build(), TemporaryDirectory()
    loss = "cross_entropy" if y.ndim == 1 else "mse"
    fit = partial(model.fit, x, y, loss=loss, epochs=1, batch_size=size.batch, lengths=lengths, verbose=False)

    def path() -> Path:  # holds the folder for as long as the job lives
        return Path(folder.name, "model.safetensors")

    if case.call == "load":
        model.save(path())
    call = {
        "fit": lambda: fit().loss[-1],
        "validate": lambda: fit(validation=VALIDATION).validation_loss[-1],
        "predict": lambda: model.predict(x, lengths=lengths),
        "vjp": lambda: model.vjp(x)[1](y)[0],
        "build": lambda: build().predict(x[:1]),  # with a first prediction, so that nothing can be put off
        "save": lambda: model.save(path()),
        "sync": lambda: model.save(path()),  # it always does
        "load": lambda: rv.load(path()).predict(x[:1]),
    }[case.call]
    return Job(call, lambda: np.zeros(np.shape(call())))
