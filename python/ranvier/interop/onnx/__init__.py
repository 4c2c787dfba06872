"""Export to ONNX."""

from __future__ import annotations

import math
import os

from onnx import TensorProto, ValueInfoProto, helper

from ranvier.interop.onnx.rules import RULES
from ranvier.interop.onnx.writer import Value, Writer
from ranvier.layers.base import Shape
from ranvier.model import Model
from ranvier.runtime import info
from ranvier.storage import replacing

OPSET, IR_VERSION = 17, 8
MAX_BYTES = 2 * 10**9  # a protocol buffer ends at 2 GiB


def export(model: Model, path: str | os.PathLike[str]) -> None:
    """Do the work of `to_onnx`."""
    if not isinstance(model, Model):
        raise TypeError(f"to_onnx takes an rv.Model or rv.Sequential, got {type(model).__name__}")
    graph = model.graph
    if (size := sum(4 * math.prod(spec.shape) for spec in graph.weights.values())) > MAX_BYTES:
        raise ValueError(f"the weights take {size / 1e9:.1f} GB, but an ONNX file holds at most {MAX_BYTES / 1e9:g} GB")
    inputs, outputs = _names("x", len(graph.inputs)), _names("y", len(graph.outputs))
    writer, weights, names = Writer(), model.weights, list(inputs)
    for node in graph.nodes:
        writer.begin(node.name, {name.rpartition(".")[2]: weights[name] for name in node.weights})
        sources = [Value(names[value], graph.shapes[value]) for value in node.inputs]
        made = RULES[node.layer.operation](writer, node.layer, *sources)
        names += [made] if isinstance(made, str) else made
    for name, value in zip(outputs, graph.outputs, strict=True):
        writer.nodes.append(helper.make_node("Identity", [names[value]], [name]))

    ends = _declared(inputs, model.input_shapes), _declared(outputs, model.output_shapes)
    exported = helper.make_model(
        helper.make_graph(writer.nodes, "ranvier", *ends, list(writer.constants.values())),
        opset_imports=[helper.make_opsetid("", OPSET)],
        ir_version=IR_VERSION,
        producer_name="ranvier",
        producer_version=info()["version"],
    )
    with replacing(path) as draft:
        draft.write_bytes(exported.SerializeToString())


def _names(letter: str, count: int) -> list[str]:
    return [letter] if count == 1 else [f"{letter}{index}" for index in range(count)]


def _declared(names: list[str], shapes: list[Shape]) -> list[ValueInfoProto]:
    return [
        helper.make_tensor_value_info(name, TensorProto.FLOAT, ["rows", *(size or f"{name}_time" for size in shape)])
        for name, shape in zip(names, shapes, strict=True)
    ]
