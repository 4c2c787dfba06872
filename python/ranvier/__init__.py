"""Fast dense, 1-D convolutional and recurrent neural networks on a CPU."""

import importlib
from typing import TYPE_CHECKING, Any

from ranvier import layers
from ranvier.attribution import Attribution, attribute
from ranvier.history import History
from ranvier.inspection import gradient_norms, layer_outputs
from ranvier.interop import from_torch, to_onnx
from ranvier.layers import (
    GRU,
    LSTM,
    RNN,
    Activation,
    Add,
    AveragePool1D,
    BatchNorm,
    Concatenate,
    Conv1D,
    Dense,
    Divide,
    Dropout,
    Embedding,
    Flatten,
    GlobalAveragePool1D,
    GlobalMaxPool1D,
    GlobalStdPool1D,
    Input,
    Layer,
    LayerNorm,
    LeakyReLU,
    MaxPool1D,
    Multiply,
    Repeat,
    Reshape,
    Sigmoid,
    Slice,
    Subtract,
    Tensor,
    Threshold,
    Transpose,
    UpSample1D,
)
from ranvier.losses import CrossEntropy, Huber, Quantile
from ranvier.model import Model, Sequential
from ranvier.optimizers import SGD, Adam, AdamW, RMSprop
from ranvier.runtime import info, set_threads, threads
from ranvier.schedules import Cosine, OneCycle, StepDecay
from ranvier.storage import load
from ranvier.stream import Stream

if TYPE_CHECKING:
    from ranvier import reference
else:

    def __getattr__(name: str) -> Any:
        if name != "reference":  # few programs need it, so it loads on first use
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return importlib.import_module("ranvier.reference")


__version__ = info()["version"]

__all__ = [
    "GRU",
    "LSTM",
    "RNN",
    "SGD",
    "Activation",
    "Adam",
    "AdamW",
    "Add",
    "Attribution",
    "AveragePool1D",
    "BatchNorm",
    "Concatenate",
    "Conv1D",
    "Cosine",
    "CrossEntropy",
    "Dense",
    "Divide",
    "Dropout",
    "Embedding",
    "Flatten",
    "GlobalAveragePool1D",
    "GlobalMaxPool1D",
    "GlobalStdPool1D",
    "History",
    "Huber",
    "Input",
    "Layer",
    "LayerNorm",
    "LeakyReLU",
    "MaxPool1D",
    "Model",
    "Multiply",
    "OneCycle",
    "Quantile",
    "RMSprop",
    "Repeat",
    "Reshape",
    "Sequential",
    "Sigmoid",
    "Slice",
    "StepDecay",
    "Stream",
    "Subtract",
    "Tensor",
    "Threshold",
    "Transpose",
    "UpSample1D",
    "attribute",
    "from_torch",
    "gradient_norms",
    "info",
    "layer_outputs",
    "layers",
    "load",
    "reference",
    "set_threads",
    "threads",
    "to_onnx",
]
