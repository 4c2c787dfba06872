"""The networks that are timed, described apart from any engine, with their weights, data and arithmetic."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from math import prod
from typing import NamedTuple

import numpy as np

GATES = {"rnn": 1, "gru": 3, "lstm": 4}
LEARNING_RATE = 1e-3

Shape = tuple[int, ...]


@dataclass(frozen=True)
class Layer:
    kind: str  # dense, conv1d, rnn, gru, lstm, pool (maximum of 2), mean (over time) or flatten
    width: int = 0
    taps: int = 1
    dilation: int = 1
    causal: bool = False  # otherwise "same"
    relu: bool = True  # dense and conv1d only
    sequences: bool = False  # a recurrent layer gives every step

    @property
    def padding(self) -> tuple[int, int]:
        reach = (self.taps - 1) * self.dilation
        return (reach, 0) if self.causal else (reach // 2, reach - reach // 2)

    def output_shape(self, shape: Shape) -> Shape:
        if self.kind == "pool":
            return (shape[0] // 2, shape[1])
        if self.kind == "mean":
            return shape[1:]
        if self.kind == "flatten":
            return (prod(shape),)
        if self.kind in GATES and not self.sequences:
            return (self.width,)
        return (*shape[:-1], self.width)

    def weight_shapes(self, channels: int) -> dict[str, Shape]:
        if not self.width:
            return {}
        columns = GATES.get(self.kind, 1) * self.width
        taps = (self.taps,) if self.kind == "conv1d" else ()
        shapes = {"kernel": (*taps, channels, columns), "bias": (columns,)}
        if self.kind in GATES:
            shapes["recurrent_kernel"] = (self.width, columns)
        if self.kind == "gru":
            shapes["candidate_bias"] = (self.width,)
        return shapes

    def __str__(self) -> str:
        if self.kind == "conv1d":
            dilation = f"d{self.dilation}" if self.dilation > 1 else ""
            return f"{'causal ' if self.causal else ''}c{self.width}k{self.taps}{dilation}"
        if self.kind in GATES:
            return f"{self.kind.upper()} {self.width}"
        return str(self.width or self.kind)


class Placed(NamedTuple):
    """A layer within a network."""

    name: str
    layer: Layer
    shape: Shape  # of one input sample


@dataclass(frozen=True)
class Workload:
    name: str
    sample: Shape
    batch: int
    hidden: tuple[Layer, ...]
    outputs: int
    group: str = "standard"  # or "large" or "random"; each group has its own targets

    @property
    def layers(self) -> list[Placed]:
        placed, shape, seen = [], self.sample, Counter[str]()
        for layer in (*self.hidden, Layer("dense", self.outputs, relu=False)):
            placed.append(Placed(f"{layer.kind}_{seen[layer.kind]}", layer, shape))
            seen[layer.kind] += 1
            shape = layer.output_shape(shape)
        return placed

    @property
    def kinds(self) -> set[str]:
        return {placed.layer.kind for placed in self.layers}

    def _products(self) -> Iterator[int]:
        """Floating-point operations per row of each matrix product, the first layer's input product first."""
        for _, layer, shape in self.layers:
            for part, weight in layer.weight_shapes(shape[-1]).items():
                if part.endswith("kernel"):
                    yield 2 * prod(shape[:-1]) * prod(weight)

    @property
    def row_flops(self) -> int:
        return sum(self._products())

    @property
    def step_flops(self) -> int:
        """Forward, weight gradient and input gradient; nobody needs the gradient of the data."""
        return self.batch * (3 * self.row_flops - next(self._products()))

    @property
    def steps(self) -> int:
        """Steps in a timed epoch: more for tiny networks, so that no engine is judged by the cost of one call."""
        return 8 if self.group == "large" else min(500, max(20, 4 * 10**9 // self.step_flops))

    def weights(self) -> dict[str, np.ndarray]:
        """The weights that every engine starts from, in ranvier's names and layouts."""
        random, weights = np.random.default_rng(0), {}
        for name, layer, shape in self.layers:
            for part, size in layer.weight_shapes(shape[-1]).items():
                spread = 0.1 if part.endswith("bias") else prod(size[:-1]) ** -0.5
                weights[f"{name}.{part}"] = spread * _noise(random, size)
        return weights

    def inputs(self, rows: int) -> np.ndarray:
        return _noise(np.random.default_rng(1), (rows, *self.sample))

    def data(self, steps: int | None = None) -> tuple[np.ndarray, np.ndarray]:
        """One epoch. The targets can be learnt, so that the loss tells whether an engine trains as the others do."""
        x = self.inputs((steps or self.steps) * self.batch)
        last = x.reshape(len(x), -1)[:, -1:]
        return x, 0.5 + last * np.linspace(0.5, 1, self.outputs, dtype=np.float32)

    def longer(self, times: int) -> "Workload":
        return replace(self, sample=(times * self.sample[0], *self.sample[1:]))

    def __str__(self) -> str:
        network = ", ".join(str(placed.layer) for placed in self.layers)
        return f"{' × '.join(map(str, self.sample))}, batch {self.batch}: {network}"


def _noise(random: np.random.Generator, shape: Shape) -> np.ndarray:
    """Uniform on (−1.5, 1.5), made in place so that it adds nothing to a process's peak memory."""
    values = random.random(shape, dtype=np.float32)
    values -= 0.5
    values *= 3
    return values


def dense(*widths: int) -> tuple[Layer, ...]:
    return tuple(Layer("dense", width) for width in widths)


def conv(filters: int, taps: int) -> Layer:
    return Layer("conv1d", filters, taps)


def dilated(filters: int, taps: int, depth: int) -> tuple[Layer, ...]:
    return tuple(Layer("conv1d", filters, taps, 2**level, causal=True) for level in range(depth))


POOL, MEAN, FLATTEN = Layer("pool"), Layer("mean"), Layer("flatten")

WORKLOADS = {
    workload.name: workload
    for workload in (
        Workload("mlp-s", (32,), 32, dense(64, 32), 1),
        Workload("mlp-m", (200,), 128, dense(256, 256), 24),
        Workload("cnn", (256, 6), 64, (conv(32, 7), POOL, conv(64, 5), POOL, conv(64, 3), MEAN), 11),
        Workload("tcn", (168, 8), 64, (*dilated(32, 3, 5), MEAN), 24),
        Workload("rnn", (96, 8), 64, (Layer("rnn", 64),), 24),
        Workload("gru", (96, 8), 64, (Layer("gru", 128),), 24),
        Workload("lstm-s", (48, 4), 32, (Layer("lstm", 32),), 1),
        Workload("lstm-m", (168, 8), 64, (Layer("lstm", 64),), 24),
        Workload("mlp-l", (1024,), 512, dense(1024, 1024), 10, "large"),
        Workload("cnn-l", (512, 3), 32, (conv(128, 7), conv(256, 5), conv(128, 3), MEAN), 10, "large"),
        Workload("lstm-l", (100, 64), 128, (Layer("lstm", 256, sequences=True), Layer("lstm", 256)), 24, "large"),
    )
}
