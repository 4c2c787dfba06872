"""The layers. They describe and check; the core computes."""

from collections.abc import Mapping
from typing import Any

from ranvier._settings import rebuild
from ranvier.layers.activations import Activation, LeakyReLU, Sigmoid, Threshold
from ranvier.layers.base import Input, Layer, Tensor
from ranvier.layers.linear import Conv1D, Dense, Embedding
from ranvier.layers.merging import Add, Concatenate, Divide, Multiply, Subtract
from ranvier.layers.normalization import BatchNorm, Dropout, LayerNorm
from ranvier.layers.pooling import (
    AveragePool1D,
    GlobalAveragePool1D,
    GlobalMaxPool1D,
    GlobalStdPool1D,
    MaxPool1D,
    UpSample1D,
)
from ranvier.layers.recurrent import GRU, LSTM, RNN
from ranvier.layers.shaping import Flatten, Repeat, Reshape, Slice, Transpose

__all__ = [
    "GRU",
    "LSTM",
    "RNN",
    "Activation",
    "Add",
    "AveragePool1D",
    "BatchNorm",
    "Concatenate",
    "Conv1D",
    "Dense",
    "Divide",
    "Dropout",
    "Embedding",
    "Flatten",
    "GlobalAveragePool1D",
    "GlobalMaxPool1D",
    "GlobalStdPool1D",
    "Input",
    "Layer",
    "LayerNorm",
    "LeakyReLU",
    "MaxPool1D",
    "Multiply",
    "Repeat",
    "Reshape",
    "Sigmoid",
    "Slice",
    "Subtract",
    "Tensor",
    "Threshold",
    "Transpose",
    "UpSample1D",
]

KINDS: tuple[type[Layer], ...] = tuple(globals()[name] for name in __all__ if hasattr(globals()[name], "operation"))
"""Every layer that a model can hold."""


def from_config(config: Mapping[str, Any]) -> Layer:
    """Return a new layer with the settings that `layer.config()` gave."""
    return rebuild(config, KINDS, (Sigmoid, Threshold, LeakyReLU))
