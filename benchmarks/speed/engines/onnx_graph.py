"""A workload as an ONNX graph with fixed shapes, written apart from ranvier's exporter."""

from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from ..workloads import GATES, Placed, Workload

# The order of axes that each operator takes: rows (n), time (t) and channels (c).
LAYOUTS = {"conv1d": "nct", "pool": "nct", "mean": "nct", "flatten": "ntc"} | dict.fromkeys(GATES, "tnc")
GATE_ORDER = {"rnn": [0], "gru": [1, 0, 2], "lstm": [0, 3, 1, 2]}  # PyTorch's blocks in ONNX's order


class Graph:
    def __init__(self, workload: Workload) -> None:
        self.weights = workload.weights()
        self.nodes: list[Any] = []
        self.constants: list[TensorProto] = []

    def add(self, operator: str, *inputs: str | np.ndarray, outputs: list[str] | None = None, **settings: Any) -> str:
        """Append a node and give the name of its last output. Arrays among the inputs become constants."""
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        outputs = outputs or [f"value_{len(self.nodes)}"]
        self.nodes.append(helper.make_node(operator, names, outputs, **settings))
        return outputs[-1]

    def _constant(self, value: np.ndarray) -> str:
        self.constants.append(numpy_helper.from_array(value, f"constant_{len(self.constants)}"))
        return self.constants[-1].name

    def recurrent(self, placed: Placed, x: str, outputs: list[str], state: tuple[str, ...] = ()) -> str:
        name, layer, _ = placed

        def reordered(array: np.ndarray) -> np.ndarray:
            blocks = np.split(array.T, GATES[layer.kind])
            return np.concatenate([blocks[gate] for gate in GATE_ORDER[layer.kind]])[None]

        kernel, recurrent, bias = (
            reordered(self.weights[f"{name}.{part}"]) for part in ("kernel", "recurrent_kernel", "bias")
        )
        biases = np.hstack([bias, np.zeros_like(bias)])
        biases[0, -layer.width :] = self.weights.get(f"{name}.candidate_bias", 0)
        settings = {"hidden_size": layer.width} | ({"linear_before_reset": 1} if layer.kind == "gru" else {})
        optional = ("", *state) if state else ()
        return self.add(layer.kind.upper(), x, kernel, recurrent, biases, *optional, outputs=outputs, **settings)

    def layer(self, placed: Placed, x: str) -> str:
        name, layer, _ = placed
        if layer.kind in GATES:
            x = self.recurrent(placed, x, [name] if layer.sequences else ["", name])
            return self.add("Squeeze", x, np.array([1 if layer.sequences else 0]))  # the axis of directions
        if layer.kind == "pool":
            return self.add("MaxPool", x, kernel_shape=[2], strides=[2])
        if layer.kind in ("mean", "flatten"):
            return self.add("Flatten", self.add("GlobalAveragePool", x) if layer.kind == "mean" else x)
        kernel, bias = self.weights[f"{name}.kernel"], self.weights[f"{name}.bias"]
        if layer.kind == "dense":
            x = self.add("Gemm", x, kernel, bias)
        else:
            x = self.add("Conv", x, kernel.T, bias, pads=layer.padding, dilations=[layer.dilation])
        return self.add("Relu", x) if layer.relu else x

    def serialized(self, inputs: dict[str, np.ndarray], outputs: dict[str, np.ndarray]) -> bytes:
        ends = (
            [helper.make_tensor_value_info(name, TensorProto.FLOAT, array.shape) for name, array in arrays.items()]
            for arrays in (inputs, outputs)
        )
        graph = helper.make_graph(self.nodes, "workload", *ends, self.constants)
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8).SerializeToString()


Exported = tuple[bytes, dict[str, np.ndarray], dict[str, np.ndarray]]  # the model, and buffers for its two ends


def export(workload: Workload, x: np.ndarray) -> Exported:
    """The input buffer holds `x` in the first layer's layout, so that no engine pays for a transposition."""
    graph, value, y = Graph(workload), "x", np.empty((len(x), workload.outputs), np.float32)
    layout = LAYOUTS.get(workload.layers[0].layer.kind)
    if layout:
        x = np.ascontiguousarray(np.einsum(f"ntc->{layout}", x))
    for placed in workload.layers:
        wanted = LAYOUTS.get(placed.layer.kind, layout)
        if layout and wanted and wanted != layout:
            value, layout = graph.add("Transpose", value, perm=[layout.index(axis) for axis in wanted]), wanted
        value = graph.layer(placed, value)
    return graph.serialized({"x": x}, {value: y}), {"x": x}, {value: y}


def export_step(workload: Workload, x: np.ndarray) -> Exported:
    """One step of an LSTM and its dense head on `x` (streams, channels), with the state as inputs and outputs."""
    graph, (cell, head) = Graph(workload), workload.layers
    state = np.zeros((4, 1, len(x), cell.layer.width), np.float32)
    graph.recurrent(cell, "x", ["", "next_h", "next_c"], ("h", "c"))
    y = graph.layer(head, graph.add("Squeeze", "next_h", np.array([0])))
    inputs = {"x": x[None], "h": state[0], "c": state[1]}
    outputs = {y: np.empty((len(x), workload.outputs), np.float32), "next_h": state[2], "next_c": state[3]}
    return graph.serialized(inputs, outputs), inputs, outputs
