"""Layers that steady or regularise training."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ranvier._checks import number
from ranvier.layers.base import Layer, Weighted, WeightSpec


@dataclass(frozen=True, eq=False, repr=False)
class Normalization(Weighted):
    """What `BatchNorm` and `LayerNorm` have in common."""

    epsilon: float = 1e-5

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check("epsilon", number, least=1e-30)

    def initial_weights(
        self, specs: Mapping[str, WeightSpec], random: np.random.Generator, rectified: bool
    ) -> dict[str, NDArray[np.float32]]:
        return {name: np.ones(spec.shape, np.float32) for name, spec in specs.items() if name in ("scale", "variance")}


@dataclass(frozen=True, eq=False, repr=False)
class BatchNorm(Normalization):
    """y = (x − mean) / √(variance + epsilon) · scale + bias, for each channel. The shape stays.

    Training takes the mean and variance over all rows and steps of the batch, and moves the stored ones towards them
    by the share `momentum`, as PyTorch does. Prediction, and a layer with `trainable=False`, use the stored ones; so
    does a batch with only one value per channel. Weights: `scale`, `bias`, `mean`, `variance`, each `(channels,)`.

    >>> rv.BatchNorm()(rv.Input((24, 16)))
    Tensor((24, 16))
    """

    operation = "batch_norm"

    momentum: float = 0.1

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check("momentum", number, least=0, below=1 + 1e-9)


@dataclass(frozen=True, eq=False, repr=False)
class LayerNorm(Normalization):
    """y = (x − mean) / √(variance + epsilon) · scale + bias, with the mean and variance along the last axis.

    The shape stays. Weights: `scale` and `bias`, each `(channels,)`.

    >>> rv.LayerNorm()(rv.Input((24, 16)))
    Tensor((24, 16))
    """

    operation = "layer_norm"


@dataclass(frozen=True, eq=False, repr=False)
class Dropout(Layer):
    """In training, set each value to zero with probability `rate` and divide the others by 1 − rate. The shape stays.

    >>> rv.Sequential([rv.Dropout(0.5)], input_shape=(2,)).predict([[1, 2]])
    array([[1., 2.]], dtype=float32)
    """

    operation = "dropout"

    rate: float = 0.5

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check("rate", number, least=0, below=1)
