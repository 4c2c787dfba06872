"""Models from PyTorch, and to ONNX. Each library is imported on first use."""

from __future__ import annotations

import os
from typing import Any

from ranvier._extras import needs
from ranvier.model import Model


def from_torch(module: Any, input_shape: Any, *, layout: str | None = None, seed: int | None = None) -> Model:
    """Return a model that predicts what a PyTorch module does in eval mode, and that can train on.

    `input_shape` is that of one row, or a list of them if `forward` takes several tensors. The shape, the model's input
    and its output are channels-last, whatever the module's layout; `(None, channels)` allows any length.

    The layout is read from the module's first convolution, pool or recurrent layer. For a module without one it is
    `"channels_last"`, unless `layout` says `"channels_first"` or `"time_first"`.

    A bare recurrent module gives every step. A part that cannot be converted raises a `ValueError` that names it.
    The module is left as it was.

    >>> import torch
    >>> module = torch.nn.Sequential(torch.nn.Conv1d(3, 16, 5), torch.nn.ReLU(), torch.nn.Conv1d(16, 1, 1))
    >>> rv.from_torch(module, (100, 3)).predict(np.zeros((8, 100, 3))).shape
    (8, 96, 1)
    """
    with needs("torch"):
        from ranvier.interop.pytorch import convert
    return convert(module, input_shape, layout, seed)


def to_onnx(model: Model, path: str | os.PathLike[str]) -> None:
    """Write a model's `predict` as an ONNX file of opset 17, for ONNX Runtime and other engines.

    The file takes and gives channels-last float32 arrays, named `"x"` and `"y"`, or `"x0"`, `"x1"`, … where there are
    several. The number of rows is free, and so is the time axis if the model's is. It takes no `lengths`.

    >>> import onnxruntime
    >>> rv.to_onnx(rv.Sequential([rv.GRU(8)], input_shape=(None, 3)), "model.onnx")
    >>> onnxruntime.InferenceSession("model.onnx").run(None, {"x": np.zeros((2, 50, 3), np.float32)})[0].shape
    (2, 8)
    """
    with needs("onnx"):
        from ranvier.interop.onnx import export
    export(model, path)
