"""Random initial weights."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import NDArray


def uniform(shape: tuple[int, ...], variance: float, random: np.random.Generator) -> NDArray[np.float32]:
    """Return uniform values with mean 0 and this variance."""
    size = math.prod(shape)
    # 16 bits each are plenty, and four values from one draw take a quarter of the time.
    levels = random.bit_generator.random_raw((size + 3) // 4).view(np.int16)[:size].reshape(shape)
    values: NDArray[np.float32] = np.multiply(levels, math.sqrt(3 * variance) / 2**15, dtype=np.float32)
    return values


def kernel(shape: tuple[int, ...], random: np.random.Generator, rectified: bool) -> NDArray[np.float32]:
    """Return a kernel `(..., inputs, outputs)` that keeps the signal's size: He's before a ReLU, else Glorot's."""
    taps = math.prod(shape[:-2])
    return uniform(shape, 2 / (taps * (shape[-2] if rectified else shape[-2] + shape[-1])), random)
