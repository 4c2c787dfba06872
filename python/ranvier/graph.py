"""A network's structure: its layers in order, the values between them, and the names of its weights."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from ranvier import layers
from ranvier._checks import whole
from ranvier.layers.activations import RECTIFIERS, Activation, Elementwise, function_of
from ranvier.layers.base import Call, Input, Layer, Shape, Tensor, Weighted, WeightSpec

MAX_LAYERS = 10_000
MAX_CONNECTIONS = 100_000


class Node(NamedTuple):
    """One operation on numbered values. A `Dense` or `Conv1D` is two nodes of one name: itself, then its activation."""

    name: str
    layer: Layer
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]
    weights: tuple[str, ...]


class Graph:
    """The layers between some inputs and outputs. Values are numbered: the inputs, then the outputs of each node."""

    def __init__(self, inputs: Sequence[Tensor], outputs: Sequence[Tensor]) -> None:
        self._calls = _calls_between(inputs, outputs)
        self._names = _names(list(dict.fromkeys(call.layer for call in self._calls)))
        self._input_tensors, self._output_tensors = list(inputs), list(outputs)
        self.layers = {name: layer for layer, name in self._names.items()}
        self.shapes: list[Shape] = [tensor.shape for tensor in inputs]
        self.nodes: list[Node] = []
        self.weights: dict[str, WeightSpec] = {}
        self.trainable: list[str] = []
        numbers = {_key(tensor): number for number, tensor in enumerate(inputs)}
        for call in self._calls:
            name, layer = self._names[call.layer], call.layer
            sources = tuple(numbers[_key(tensor)] for tensor in call.inputs)
            values = self._append(name, layer, sources, call.signature.outputs, self._adopt_weights(name, call))
            if isinstance(layer, (layers.Dense, layers.Conv1D)) and function_of(layer.activation).name != "linear":
                values = self._append(name, Activation(layer.activation), values, call.signature.outputs, ())
            numbers.update({(id(call), position): value for position, value in enumerate(values)})
        self.inputs = list(range(len(inputs)))
        self.outputs = [numbers[_key(tensor)] for tensor in outputs]
        self.producers = {value: node for node in self.nodes for value in node.outputs}

    def _append(
        self, name: str, layer: Layer, inputs: tuple[int, ...], shapes: Sequence[Shape], weights: tuple[str, ...]
    ) -> tuple[int, ...]:
        outputs = tuple(range(len(self.shapes), len(self.shapes) + len(shapes)))
        self.shapes += shapes
        self.nodes.append(Node(name, layer, inputs, outputs, weights))
        return outputs

    def _adopt_weights(self, name: str, call: Call) -> tuple[str, ...]:
        specs = {f"{name}.{part}": spec for part, spec in call.signature.weights.items()}
        for key, spec in specs.items():
            if key not in self.weights and spec.role != "statistic" and is_trainable(call.layer):
                self.trainable.append(key)
            if self.weights.setdefault(key, spec) != spec:
                raise ValueError(
                    f"the shared layer {name} needs {key} as {self.weights[key].shape} and as {spec.shape}"
                )
        return tuple(specs)

    def rectified(self) -> set[str]:
        """Return the layers whose output goes into a ReLU or its like, perhaps through layers that keep its size."""
        feeds: set[int] = set()
        for node in reversed(self.nodes):
            if isinstance(node.layer, Elementwise):
                passes = node.layer.function.name in RECTIFIERS
            else:
                passes = isinstance(node.layer, _KEEP_SCALE) and node.outputs[0] in feeds
            if passes:
                feeds.update(node.inputs)
        return {node.name for node in self.nodes if node.outputs[0] in feeds}

    def describe(self) -> dict[str, Any]:
        """Return the graph as plain data. Here values are numbered by layer, with none for an activation's input."""
        numbers = {_key(tensor): number for number, tensor in enumerate(self._input_tensors)}
        calls = []
        for call in self._calls:
            calls.append({"layer": self._names[call.layer], "inputs": [numbers[_key(item)] for item in call.inputs]})
            for position in range(len(call.signature.outputs)):
                numbers[id(call), position] = len(numbers)
        return {
            "inputs": [tensor.shape for tensor in self._input_tensors],
            "layers": {name: layer.config() | {"name": name} for name, layer in self.layers.items()},
            "calls": calls,
            "outputs": [numbers[_key(tensor)] for tensor in self._output_tensors],
        }

    @classmethod
    def from_description(cls, description: Mapping[str, Any]) -> Graph:
        """Rebuild a graph from what `describe` gave, checking everything as if a user had written it."""
        calls, configs = description["calls"], description["layers"]
        ends = len(description["inputs"]) + len(description["outputs"])
        _check_size(max(len(calls), len(configs)), ends + sum(len(call["inputs"]) for call in calls))
        built = {name: layers.from_config(config | {"name": name}) for name, config in configs.items()}
        inputs = [Input(shape) for shape in description["inputs"]]
        tensors: list[Tensor] = list(inputs)

        def pick(numbers: Sequence[int]) -> list[Tensor]:
            return [tensors[whole("a value's number", number, 0, len(tensors) - 1)] for number in numbers]

        for call in calls:
            made = built[call["layer"]](pick(call["inputs"]))
            tensors += made if isinstance(made, tuple) else [made]
        return cls(inputs, pick(description["outputs"]))


_KEEP_SCALE = (layers.BatchNorm, layers.LayerNorm, layers.Dropout, layers.MaxPool1D, layers.Slice)


def is_trainable(layer: Layer) -> bool:
    """Return whether training changes the layer's weights."""
    return isinstance(layer, Weighted) and layer.trainable


def _key(tensor: Tensor) -> tuple[int, int]:
    return id(tensor.source or tensor), tensor.position


def _check_size(layer_count: int, connections: int) -> None:
    if layer_count > MAX_LAYERS or connections > MAX_CONNECTIONS:
        raise ValueError(f"a model can have at most {MAX_LAYERS:,} layers and {MAX_CONNECTIONS:,} connections")


def _calls_between(inputs: Sequence[Tensor], outputs: Sequence[Tensor]) -> list[Call]:
    """Walk back from the outputs, and return the calls in the order in which they were made."""
    if not inputs or not all(isinstance(tensor, Input) for tensor in inputs) or len(set(inputs)) < len(inputs):
        raise TypeError(f"a model's inputs must be one or more different rv.Input, got {list(inputs)!r}")
    if not outputs or not all(isinstance(tensor, Tensor) for tensor in outputs):
        raise TypeError(f"a model's outputs must be what its layers returned, got {list(outputs)!r}")
    known, pending, connections = set(inputs), list(outputs), len(inputs) + len(outputs)
    calls: dict[int, Call] = {}
    while pending:
        tensor = pending.pop()
        if tensor.source is None and tensor not in known:
            raise ValueError(f"the outputs depend on {tensor!r}, which is not among the model's inputs")
        if tensor.source is not None and tensor.source.order not in calls:
            calls[tensor.source.order] = tensor.source
            pending += tensor.source.inputs
            connections += len(tensor.source.inputs)
        _check_size(len(calls), connections)
    return [calls[order] for order in sorted(calls)]


def _names(distinct: Sequence[Layer]) -> dict[Layer, str]:
    """Give each layer its own name, or one like "dense_0"."""
    taken = Counter(layer.name for layer in distinct if layer.name)
    for name, count in taken.items():
        if count > 1:
            raise ValueError(f"{count} layers are named {name!r}; to share weights, call one layer twice")
    counts: defaultdict[str, int] = defaultdict(int)
    names = {}
    for layer in distinct:
        name, kind = layer.name or "", type(layer).__name__.lower()
        while not name or (not layer.name and name in taken):
            name = f"{kind}_{counts[kind]}"
            counts[kind] += 1
        names[layer] = name
    return names
