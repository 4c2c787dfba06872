"""A graph's numbers, which the core holds: the weights, the optimizer's state and the count of random draws."""

from __future__ import annotations

import threading
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ranvier._core import core
from ranvier.data import real_array
from ranvier.graph import Graph
from ranvier.layers.base import Weighted, probed
from ranvier.optimizers import Optimizer

Arrays = dict[str, NDArray[np.float32]]


class Progress(NamedTuple):
    """How far training has come.

    `slots` holds the optimizer's state by slot and weight name, after `steps` updates. `draws` counts the epochs and
    training passes so far; with the seed, it picks the next order of rows and the next dropout masks.
    """

    optimizer: Optimizer | None = None
    steps: int = 0
    slots: Mapping[str, Mapping[str, NDArray[Any]]] = {}
    draws: int = 0


class Store:
    """The core's network for a graph, with its arrays going in and out by name."""

    def __init__(self, graph: Graph, seed: int) -> None:
        self.graph = graph
        self.optimizer: Optimizer | None = None
        self._numbers = {name: number for number, name in enumerate(graph.weights)}
        self.changing = threading.RLock()  # held by whoever changes the weights; other Python threads wait
        trainable = set(graph.trainable)
        self.network = core.Network(
            [probed(graph.shapes[value], -1) for value in graph.inputs],
            [
                (node.name, node.layer.operation, node.layer.core_settings(), node.inputs, len(node.outputs),
                 [self._numbers[name] for name in node.weights])
                for node in graph.nodes
            ],
            [(spec.shape, spec.role, name in trainable) for name, spec in graph.weights.items()],
            graph.outputs,
            seed,
        )  # fmt: skip

    def initialize(self, seed: int) -> None:
        """Give every layer its initial weights."""
        random, rectified = np.random.default_rng(seed), self.graph.rectified()
        for name, parts in {node.name: node.weights for node in self.graph.nodes if node.weights}.items():
            layer = self.graph.layers[name]
            assert isinstance(layer, Weighted)
            specs = {part.rpartition(".")[2]: self.graph.weights[part] for part in parts}
            drawn = layer.initial_weights(specs, random, name in rectified)
            self.network.write(0, {self._numbers[f"{name}.{part}"]: array for part, array in drawn.items()})

    def read(self, names: list[str], block: int = 0) -> Arrays:
        """Return copies from the weights, which are block 0, or from one of the optimizer's slots."""
        return dict(zip(names, self.network.read(block, [self._numbers[name] for name in names]), strict=True))

    def numbered(self, what: str, arrays: Mapping[str, Any]) -> dict[int, NDArray[np.float32]]:
        """Return named arrays as the core takes them, once all are known to be right."""
        return {self._numbers[name]: array for name, array in checked(self.graph, what, arrays).items()}

    def use(self, optimizer: Optimizer) -> None:
        """Make this the model's optimizer. The state so far stays if it is of the same kind."""
        if type(optimizer) is not type(self.optimizer):
            self.network.reset_optimizer()
        self.optimizer = optimizer

    def progress(self) -> Progress:
        """Return a copy of the training state."""
        names = self.optimizer.slots if self.optimizer and self.network.steps else ()
        slots = {slot: self.read(self.graph.trainable, block) for block, slot in enumerate(names, 1)}
        return Progress(self.optimizer, self.network.steps, slots, self.network.draws)

    def resume(self, progress: Progress) -> None:
        """Replace the training state."""
        names = progress.optimizer.slots if progress.optimizer and progress.steps else ()
        blocks = [self.numbered(f"optimizer's {slot}", progress.slots[slot]) for slot in names]
        for slot, arrays in zip(names, blocks, strict=True):
            if progress.slots[slot].keys() != set(self.graph.trainable):
                raise ValueError(f"the optimizer's {slot} does not cover exactly the trainable weights")
            if slot == "square" and any((array < 0).any() for array in arrays.values()):
                raise ValueError("the optimizer's square holds a negative number")
        self.network.reset_optimizer()
        for block, arrays in enumerate(blocks, 1):
            self.network.write(block, arrays)
        self.optimizer, self.network.steps, self.network.draws = progress.optimizer, progress.steps, progress.draws


def checked(graph: Graph, what: str, arrays: Mapping[str, Any]) -> Arrays:
    """Return arrays that stand for some of a graph's weights as float32, or raise for a wrong name, shape or value."""
    if not isinstance(arrays, Mapping):
        raise TypeError(f"expected a dict from the weights' names to arrays, got {type(arrays).__name__}")
    result = {}
    for name, value in arrays.items():
        if name not in graph.weights:
            known = ", ".join(list(graph.weights)[:12]) + (", ..." if len(graph.weights) > 12 else "")
            raise ValueError(f"the model has no weight {name!r}; it has {known or 'none'}")
        array, shape = real_array(f"the {what} {name}", value), graph.weights[name].shape
        if array.shape != shape:
            raise ValueError(f"the {what} {name} has shape {array.shape}, but the model's is {shape}")
        if array.dtype != np.float32 or not (array.flags.c_contiguous and array.flags.aligned):
            with np.errstate(over="ignore"):
                array = np.array(array, np.float32, order="C")
        if not core.all_finite(array):
            raise ValueError(f"the {what} {name} holds NaN or infinity")
        if what == "weight" and name.endswith(".variance") and (array < 0).any():
            raise ValueError(f"the weight {name} holds a negative number")
        result[name] = array
    return result
