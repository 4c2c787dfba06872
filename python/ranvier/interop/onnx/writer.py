"""Collects the nodes and constants of an ONNX graph."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from onnx import NodeProto, TensorProto, helper, numpy_helper

from ranvier.layers.base import Shape


class Value(NamedTuple):
    """The name of a value in the ONNX graph, and the shape of one of its rows."""

    name: str
    shape: Shape


class Writer:
    """Names everything after the layer that is being written, whose `weights` it holds."""

    def __init__(self) -> None:
        self.nodes: list[NodeProto] = []
        self.constants: dict[str, TensorProto] = {}
        self.begin("", {})

    def begin(self, layer: str, weights: dict[str, NDArray[np.float32]]) -> None:
        """Go on to another layer."""
        self.layer, self.weights = layer, weights

    def weight(self, part: str, array: NDArray[np.float32] | None = None) -> str:
        """Store one of the layer's weights, or `array` in its place. A shared layer's is stored once."""
        name = f"{self.layer}.{part}"
        if name not in self.constants:
            self.constants[name] = numpy_helper.from_array(self.weights[part] if array is None else array, name)
        return name

    def op(self, kind: str, *inputs: str | float | list[int], **attributes: Any) -> str:
        """Add a node and return its output. A number is a float32 constant, and a list an int64 one."""
        return self.op_with_outputs(1, kind, *inputs, **attributes)[0]

    def op_with_outputs(self, count: int, kind: str, *inputs: str | float | list[int], **attributes: Any) -> list[str]:
        """Add a node that has several outputs."""
        name = f"{self.layer}/{kind}_{len(self.nodes)}"
        outputs = [f"{name}:{position}" for position in range(count)]
        sources = [item if isinstance(item, str) else self._constant(item) for item in inputs]
        self.nodes.append(helper.make_node(kind, sources, outputs, name, **attributes))
        return outputs

    def _constant(self, value: float | list[int]) -> str:
        name, dtype = f"constant_{len(self.constants)}", np.int64 if isinstance(value, list) else np.float32
        self.constants[name] = numpy_helper.from_array(np.array(value, dtype), name)
        return name
