"""What is timed, and the data that both sides get."""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view


class Size(NamedTuple):
    name: str
    batch: int
    length: int
    channels: int
    width: int
    classes: int  # also the vocabulary of the embedding
    steps: int  # of an epoch

    def __str__(self) -> str:
        sample = f"{self.length} × {self.channels}"
        return f"{self.name}: batch {self.batch}, sample {sample}, width {self.width}, {self.classes} classes"


SIZES = (Size("Small", 32, 32, 4, 32, 10, 20), Size("Large", 64, 256, 16, 128, 1000, 4))


class Case(NamedTuple):
    network: str
    call: str
    given: str = "float32"


NETWORKS = (
    "BatchNorm",
    "LayerNorm",
    "dropout",
    "max pooling",
    "average pooling",
    "global max pooling",
    "softmax and cross-entropy",
    "embedding",
    "strided convolution",
    "bidirectional LSTM",
    "skips",
    "lengths",
)
CASES = {
    **{f"{network}, {call}": Case(network, call) for network in NETWORKS for call in ("fit", "predict")},
    **{
        f"{given} input, {call}": Case("plain", call, given)
        for given in ("float64", "strided")
        for call in ("fit", "predict")
    },
    "vjp, skips": Case("skips", "vjp"),
    "vjp, bidirectional LSTM": Case("bidirectional LSTM", "vjp"),
    "fit with validation": Case("plain", "validate"),
    **{call: Case("deep", call) for call in ("build", "save", "load")},
    "save, PyTorch also waiting for the disk": Case("deep", "sync"),
}
VALIDATION = 0.5  # the share of rows held out


class Data(NamedTuple):
    x: np.ndarray
    y: np.ndarray
    lengths: np.ndarray | None


def data(case: Case, size: Size) -> Data:
    random = np.random.default_rng(0)
    rows = size.batch * {"fit": size.steps, "validate": round(size.steps / (1 - VALIDATION))}.get(case.call, 1)
    x = random.random((rows, size.length, size.channels), dtype=np.float64 if case.given == "float64" else np.float32)
    y = random.random((rows, 1), dtype=x.dtype)
    if case.given == "strided":  # sliding windows over a table that is stored column by column, as pandas does
        series = random.random((size.channels, rows + size.length - 1), dtype=np.float32)
        x = sliding_window_view(series, size.length, axis=1, writeable=True).transpose(1, 2, 0)
    if case.network == "embedding":
        x = random.integers(size.classes, size=(rows, size.length))
    if case.network == "softmax and cross-entropy":
        x, y = x[:, 0].copy(), random.integers(size.classes, size=rows)
    if case.network == "deep":
        x = x[:, 0].copy()
    return Data(x, y, random.integers(size.length // 2, size.length + 1, rows) if case.network == "lengths" else None)
