"""Learning rates that change from step to step. A schedule spans one call of `fit`."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ranvier._checks import number, whole
from ranvier._settings import Settings


class Schedule(Settings):
    """What an optimizer takes as its `learning_rate` in place of a number."""

    def rates(self, epoch: int, epochs: int, steps: int) -> NDArray[np.float64]:
        """Return the rate for each of the `steps` steps of one epoch, which counts from 0."""
        raise NotImplementedError


def _ease(start: float, end: float, progress: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.asarray(end + (start - end) / 2 * (1 + np.cos(np.pi * progress)))


@dataclass(frozen=True, eq=False, repr=False)
class Cosine(Schedule):
    """Rise in a line to `peak` over the share `warmup` of all steps, then fall to `final` along half a cosine.

    >>> rv.Adam(rv.Cosine(3e-3, warmup=0.05))
    Adam(learning_rate=Cosine(peak=0.003, warmup=0.05))
    """

    peak: float
    final: float = 0.0
    warmup: float = 0.0

    def __post_init__(self) -> None:
        self._check("peak", number, least=0)
        self._check("final", number, least=0)
        self._check("warmup", number, least=0, below=1)

    def rates(self, epoch: int, epochs: int, steps: int) -> NDArray[np.float64]:
        step, rising = (
            np.arange(epoch * steps, (epoch + 1) * steps, dtype=np.float64),
            int(self.warmup * epochs * steps),
        )
        falling = _ease(self.peak, self.final, (step - rising) / (epochs * steps - rising))
        return np.where(step < rising, self.peak * (step + 1) / (rising + 1), falling)


@dataclass(frozen=True, eq=False, repr=False)
class OneCycle(Schedule):
    """Rise from `peak` / 25 to `peak` over the share `warmup` of all steps, then fall to almost zero.

    These are the rates of PyTorch's `OneCycleLR`; the momentum stays as it is.

    >>> rv.Adam(rv.OneCycle(1e-2))
    Adam(learning_rate=OneCycle(peak=0.01))
    """

    peak: float
    warmup: float = 0.3

    def __post_init__(self) -> None:
        self._check("peak", number, least=0)
        self._check("warmup", number, least=0, below=1)

    def rates(self, epoch: int, epochs: int, steps: int) -> NDArray[np.float64]:
        step, last = np.arange(epoch * steps, (epoch + 1) * steps, dtype=np.float64), epochs * steps - 1
        top = max(self.warmup * epochs * steps - 1, 0)
        rising = _ease(self.peak / 25, self.peak, step / (top or 1))
        return np.where(step < top, rising, _ease(self.peak, self.peak / 25e4, (step - top) / (last - top or 1)))


@dataclass(frozen=True, eq=False, repr=False)
class StepDecay(Schedule):
    """Start at `rate`, and multiply it by `factor` after `every` epochs.

    >>> rv.SGD(rv.StepDecay(0.1, every=10))
    SGD(learning_rate=StepDecay(rate=0.1, every=10))
    """

    rate: float
    every: int
    factor: float = 0.1

    def __post_init__(self) -> None:
        self._check("rate", number, least=0)
        self._check("every", whole)
        self._check("factor", number, least=0, below=1 + 1e-9)

    def rates(self, epoch: int, epochs: int, steps: int) -> NDArray[np.float64]:
        return np.full(steps, self.rate * self.factor ** (epoch // self.every))
