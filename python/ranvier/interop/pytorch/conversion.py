"""The graph that grows while a module runs, and the model that it becomes."""

from __future__ import annotations

import dataclasses
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np
import torch

from ranvier import layers
from ranvier.graph import Graph
from ranvier.interop.pytorch.values import Value
from ranvier.layers import Input, Layer, Tensor
from ranvier.layers.base import Weighted
from ranvier.layers.recurrent import Recurrent
from ranvier.model import Model

Rule = Callable[..., Any]
RuleT = TypeVar("RuleT", bound=Rule)
RULES: dict[str, Rule] = {}


def converts(*names: str) -> Callable[[RuleT], RuleT]:
    """Enter a rule for PyTorch's functions and methods of these names.

    A rule takes the conversion and then the function's own arguments, with a `Value` for each tensor that depends on
    the input. It returns values in the structure of the function's result.
    """

    def enter(rule: RuleT) -> RuleT:
        RULES.update(dict.fromkeys(names, rule))
        return rule

    return enter


class WrongLayout(Exception):
    """The module's first layer that runs along time does not run along the time axis of the trial input."""


class Conversion:
    """What the rules share: the layers made so far with their weights, and what the running function gave."""

    def __init__(self, module: torch.nn.Module, inputs: Sequence[Input], guessing: bool) -> None:
        self.inputs = inputs
        self.result: Any = None
        self.scope = ""  # the name of the running submodule
        self.layout_confirmed: bool | None = None if guessing else True
        # Simpler tensors to use where one is sliced, by axis and position; and what padding or repeating began with.
        self.shortcuts: dict[Tensor, Callable[[int, int | slice], Tensor | None]] = {}
        self.unpadded: dict[Tensor, tuple[Tensor, int, int]] = {}
        self.unrepeated: dict[Tensor, Tensor] = {}
        self._parameter_names = {id(parameter): name for name, parameter in module.named_parameters()}
        self._weights: dict[Layer, tuple[str, dict[str, Any]]] = {}
        self._shared: dict[tuple[Any, ...], tuple[Layer, Sequence[torch.Tensor]]] = {}

    def runs_along(self, x: Value, dim: int) -> None:
        """Note that a layer takes `dim` for time. The first such layer tells whether the layout was guessed right."""
        if self.layout_confirmed is None:
            if x.time and x.axes[dim] != x.time:
                raise WrongLayout
            self.layout_confirmed = bool(x.time)

    def weighted(
        self, layer: Weighted, sources: Sequence[torch.Tensor | None], weights: Mapping[str, Any], name: str = ""
    ) -> Layer:
        """Return the layer with `weights`, which come from `sources`. Equal layers on the same sources are one."""
        given = [source for source in sources if source is not None]
        key = (repr(layer), *map(id, given))
        if not given or key not in self._shared:
            learns = any(source.requires_grad for source in given)
            made = dataclasses.replace(layer, trainable=learns) if given else layer
            arrays = {part: _array(array) for part, array in weights.items() if array is not None}
            self._weights[made] = name or self.owner(given), arrays
            self._shared[key] = made, given  # holding the sources keeps their ids from being used again
        return self._shared[key][0]

    def owner(self, sources: Sequence[torch.Tensor]) -> str:
        """Return the name of the submodule that some weights belong to."""
        name = next((self._parameter_names[id(each)] for each in sources if id(each) in self._parameter_names), "")
        return name.rpartition(".")[0] or self.scope

    def constant(self, values: torch.Tensor, source: torch.Tensor) -> Tensor:
        """Return a tensor that has these values in every row: the only entry of an Embedding."""
        first = self.inputs[0]
        corner: Tensor = first
        for _ in first.shape[1:]:
            corner = layers.Slice(at=0)(corner)
        corner = layers.Slice(0, 1)(corner)
        table = layers.Embedding(1, math.prod(values.shape))
        name = self._parameter_names.get(id(source), "constant")
        entry = self.weighted(table, [source], {"table": values.reshape(1, -1)}, name)(
            layers.Subtract()(corner, corner)
        )
        shaped: Tensor = layers.Reshape(tuple(values.shape) or (1,))(entry)
        return shaped

    def model(self, outputs: Sequence[Tensor], seed: int | None) -> Model:
        """Build the graph anew from what the outputs need, with the module's names and weights."""
        graph = Graph(self.inputs, outputs)
        needed = {value for node in graph.nodes for value in node.inputs} | set(graph.outputs)
        used: defaultdict[Layer, set[int]] = defaultdict(set)
        for node in graph.nodes:
            used[node.layer] |= {position for position, value in enumerate(node.outputs) if value in needed}
        names = self._unique_names(list(used))
        final = {layer: _trimmed(dataclasses.replace(layer, name=names.get(layer)), used[layer]) for layer in used}
        tensors: list[Tensor] = list(self.inputs)
        for node in graph.nodes:
            made = final[node.layer]([tensors[value] for value in node.inputs])
            tensors += made if isinstance(made, tuple) else [made] * len(node.outputs)
        model = Model(self.inputs, [tensors[value] for value in graph.outputs], seed)
        given_names = {layer: name for name, layer in model.graph.layers.items()}
        for layer in used.keys() & self._weights.keys():
            name, arrays = given_names[final[layer]], self._weights[layer][1]
            model.set_weights({f"{name}.{part}": array for part, array in arrays.items()})
        return model

    def _unique_names(self, live: Sequence[Layer]) -> dict[Layer, str]:
        wanted = {layer: name for layer in live if layer in self._weights and (name := self._weights[layer][0])}
        totals, seen, names = Counter(wanted.values()), Counter[str](), {}
        for layer, name in wanted.items():
            names[layer] = name if totals[name] == 1 else f"{name}.{seen[name]}"
            seen[name] += 1
        return names


def _array(values: Any) -> Any:
    return np.array(values.detach().cpu().double().numpy()) if isinstance(values, torch.Tensor) else values


def _trimmed(layer: Layer, used: set[int]) -> Layer:
    """Have a recurrent layer return only what is used of its sequence, h and c. Without a sequence it gives h."""
    if not isinstance(layer, Recurrent):
        return layer
    return dataclasses.replace(layer, return_sequences=0 in used, return_state=used not in ({0}, {1}))
