"""A model as a table."""

import math
from dataclasses import replace

from ranvier.data import spelled
from ranvier.graph import Graph


def count_weights(graph: Graph, names: list[str]) -> int:
    """Return how many numbers the named weights hold."""
    return sum(math.prod(graph.weights[name].shape) for name in names)


def table(graph: Graph) -> str:
    """Return a line per layer, with its settings, output shapes, weight count and inputs, and the totals."""
    sources = {value: "x" if len(graph.inputs) == 1 else f"x[{value}]" for value in graph.inputs}
    lines = [("Name", "Layer", "Output", "Weights", "From")]
    lines += [(sources[value], "Input", spelled(graph.shapes[value]), "", "") for value in graph.inputs]
    counted: set[str] = set()
    for node in graph.nodes:
        sources.update(dict.fromkeys(node.outputs, node.name))
        if node.layer is not graph.layers[node.name]:  # an activation, which its layer's line shows
            continue
        count = "shared" if node.name in counted else f"{count_weights(graph, list(node.weights)):,}"
        counted.add(node.name)
        settings = repr(replace(node.layer, name=None))
        shapes = ", ".join(spelled(graph.shapes[value]) for value in node.outputs)
        origins = ", ".join(sources[value] for value in node.inputs)
        lines.append((node.name, settings, shapes, count if node.weights else "", origins))
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    rows = [
        "  ".join(f"{cell:{side}{width}}" for cell, side, width in zip(line, "<<<><", widths, strict=True)).rstrip()
        for line in lines
    ]
    total, trainable = count_weights(graph, list(graph.weights)), count_weights(graph, graph.trainable)
    return "\n".join([*rows, f"{total:,} weights, {trainable:,} of them trainable"])
