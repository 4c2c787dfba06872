"""Each layer as ONNX nodes. ONNX puts channels before time, so its convolutions and pools stand between transposes."""

import math
from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto

from ranvier import layers
from ranvier.interop.onnx.writer import Value, Writer
from ranvier.layers.activations import Elementwise
from ranvier.layers.linear import Padding
from ranvier.layers.merging import Arithmetic
from ranvier.layers.pooling import Pool
from ranvier.layers.recurrent import Recurrent

# Where ONNX's gates lie among ours, which are PyTorch's: z, r, h for a GRU, and i, o, f, c for an LSTM.
GATE_ORDER = {"rnn": [0], "gru": [1, 0, 2], "lstm": [0, 3, 1, 2]}


def dense(writer: Writer, layer: layers.Dense, x: Value) -> str:
    y = writer.op("MatMul", x.name, writer.weight("kernel"))
    return writer.op("Add", y, writer.weight("bias")) if layer.bias else y


def embedding(writer: Writer, layer: layers.Embedding, x: Value) -> str:
    return writer.op("Gather", writer.weight("table"), writer.op("Cast", x.name, to=TensorProto.INT64))


def _swapped(writer: Writer, name: str) -> str:
    return writer.op("Transpose", name, perm=[0, 2, 1])


def _fixed_pads(padding: Padding, span: int, stride: int, time: int | None) -> list[int] | None:
    """Return the padding before and after, or None if it depends on a length that is not known yet."""
    if not isinstance(padding, str):
        return [padding, padding] if isinstance(padding, int) else list(padding)
    if padding != "same":
        return [span - 1 if padding == "causal" else 0, 0]
    if time is None and stride > 1:
        return None
    total = max(span - 1 - ((time or 1) - 1) % stride, 0)
    return [total // 2, total - total // 2]


def _pad_same(writer: Writer, name: str, span: int, stride: int, fill: float = 0.0) -> str:
    """Pad `(rows, channels, time)` when it runs. ONNX Runtime's own SAME_UPPER takes no dilation."""
    spare = writer.op("Mod", writer.op("Sub", writer.op("Shape", name, start=2), [1]), [stride])
    total = writer.op("Max", writer.op("Sub", [span - 1], spare), [0])
    before = writer.op("Div", total, [2])
    return writer.op(
        "Pad", name, writer.op("Concat", [0, 0], before, [0, 0], writer.op("Sub", total, before), axis=0), fill
    )


def convolution(writer: Writer, layer: layers.Conv1D, x: Value) -> str:
    span, signal = (layer.kernel_size - 1) * layer.dilation + 1, _swapped(writer, x.name)
    if (pads := _fixed_pads(layer.padding, span, layer.stride, x.shape[0])) is None:
        signal, pads = _pad_same(writer, signal, span, layer.stride), [0, 0]
    weights = [writer.weight("kernel", writer.weights["kernel"].T), *([writer.weight("bias")] if layer.bias else [])]
    y = writer.op("Conv", signal, *weights, strides=[layer.stride], dilations=[layer.dilation], pads=pads)
    return _swapped(writer, y)


def pool(writer: Writer, layer: Pool, x: Value) -> str:
    size, stride, signal = layer.pool_size, layer.stride or layer.pool_size, _swapped(writer, x.name)
    pads = _fixed_pads(layer.padding, size, stride, x.shape[0])

    def pooled(kind: str, name: str, fill: float = 0.0, **attributes: int) -> str:
        name = name if pads else _pad_same(writer, name, size, stride, fill)
        return writer.op(kind, name, kernel_shape=[size], strides=[stride], pads=pads or [0, 0], **attributes)

    if not isinstance(layer, layers.AveragePool1D):
        return _swapped(writer, pooled("MaxPool", signal, -math.inf))
    y = pooled("AveragePool", signal, count_include_pad=int(layer.count_padding))
    if pads is None and not layer.count_padding:  # divide by the share of each window that is no padding
        ones = writer.op("Expand", 1.0, writer.op("Concat", [1, 1], writer.op("Shape", signal, start=2), axis=0))
        y = writer.op("Div", y, pooled("AveragePool", ones))
    return _swapped(writer, y)


def global_pool(writer: Writer, layer: layers.Layer, x: Value) -> str:
    kind = "ReduceMax" if isinstance(layer, layers.GlobalMaxPool1D) else "ReduceMean"
    return writer.op(kind, x.name, axes=[1], keepdims=0)


def global_std_pool(writer: Writer, layer: layers.GlobalStdPool1D, x: Value) -> str:
    centred = writer.op("Sub", x.name, writer.op("ReduceMean", x.name, axes=[1]))
    variance = writer.op("ReduceMean", writer.op("Mul", centred, centred), axes=[1], keepdims=0)
    return writer.op("Sqrt", writer.op("Add", variance, layer.epsilon))


def up_sample(writer: Writer, layer: layers.UpSample1D, x: Value) -> str:
    return writer.op("Reshape", writer.op("Tile", x.name, [1, 1, layer.factor]), [0, -1, x.shape[1] or 0])


def recurrent(writer: Writer, layer: Recurrent, x: Value, *initial: Value) -> list[str]:
    suffixes, units, order = ("", "_reverse")[: 1 + layer.bidirectional], layer.units, GATE_ORDER[layer.operation]

    def stacked(part: str) -> NDArray[np.float32]:
        """Return `(directions, gates · units, ...)` in ONNX's gate order."""
        gates = [np.split(writer.weights[part + suffix].T, len(order)) for suffix in suffixes]
        return np.stack([np.concatenate([blocks[gate] for gate in order]) for blocks in gates])

    weights = [writer.weight(part, stacked(part)) for part in ("kernel", "recurrent_kernel")] + [""]
    if layer.bias:
        recurrent_bias = np.zeros((len(suffixes), len(order) * units), np.float32)
        if isinstance(layer, layers.GRU):
            recurrent_bias[:, -units:] = [writer.weights[f"candidate_bias{suffix}"] for suffix in suffixes]
        weights[-1] = writer.weight("bias", np.concatenate([stacked("bias"), recurrent_bias], 1))
    attributes: dict[str, Any] = {
        "hidden_size": units,
        "direction": "bidirectional" if layer.bidirectional else "forward",
    }
    if isinstance(layer, layers.RNN):
        attributes["activations"] = [layer.activation.capitalize()] * len(suffixes)
    if isinstance(layer, layers.GRU):
        attributes["linear_before_reset"] = 1

    def rows_second(name: str) -> str:
        return writer.op("Transpose", name, perm=[1, 0, 2])

    starts = [rows_second(writer.op("Reshape", state.name, [0, len(suffixes), units])) for state in initial]
    count, kind = 3 if isinstance(layer, layers.LSTM) else 2, layer.operation.upper()
    steps, *finals = writer.op_with_outputs(count, kind, rows_second(x.name), *weights, "", *starts, **attributes)
    states = [writer.op("Flatten", rows_second(final)) for final in finals]
    y = states[0]
    if layer.return_sequences:  # from (time, directions, rows, units)
        y = writer.op("Reshape", writer.op("Transpose", steps, perm=[2, 0, 1, 3]), [0, 0, len(suffixes) * units])
    return [y, *(states if layer.return_state else [])]


def activation(writer: Writer, layer: Elementwise, x: Value) -> str:
    parameter = layer.function.parameter
    match layer.function.name:
        case "linear":
            return x.name
        case "threshold":
            return writer.op("Cast", writer.op("Greater", x.name, parameter), to=TensorProto.FLOAT)
        case "sigmoid":
            return writer.op("Sigmoid", x.name if parameter == 1 else writer.op("Mul", x.name, parameter))
        case "leaky_relu":
            return writer.op("LeakyRelu", x.name, alpha=parameter)
        case "silu":
            return writer.op("Mul", x.name, writer.op("Sigmoid", x.name))
        case "gelu":
            twice_below = writer.op("Add", writer.op("Erf", writer.op("Div", x.name, math.sqrt(2))), 1.0)
            return writer.op("Mul", writer.op("Mul", x.name, twice_below), 0.5)
        case name:
            return writer.op(name.capitalize(), x.name)


def batch_norm(writer: Writer, layer: layers.BatchNorm, x: Value) -> str:
    def exchanged(name: str) -> str:
        last = len(x.shape)
        return name if last == 1 else writer.op("Transpose", name, perm=[0, last, *range(2, last), 1])

    weights = map(writer.weight, ("scale", "bias", "mean", "variance"))
    return exchanged(writer.op("BatchNormalization", exchanged(x.name), *weights, epsilon=layer.epsilon))


def layer_norm(writer: Writer, layer: layers.LayerNorm, x: Value) -> str:
    return writer.op("LayerNormalization", x.name, writer.weight("scale"), writer.weight("bias"), epsilon=layer.epsilon)


def reshape(writer: Writer, layer: layers.Reshape | layers.Flatten, x: Value) -> str:
    return writer.op("Reshape", x.name, [0, *(size or -1 for size in layer.signature([x.shape]).outputs[0])])


def take_slice(writer: Writer, layer: layers.Slice, x: Value) -> str:
    start, stop = (layer.start, layer.stop) if layer.at is None else (layer.at, layer.at + 1 or None)
    y = writer.op("Slice", x.name, [start or 0], [2**63 - 1 if stop is None else stop], [layer.axis], [layer.step])
    return y if layer.at is None else writer.op("Squeeze", y, [layer.axis])


def repeat(writer: Writer, layer: layers.Repeat, x: Value) -> str:
    return writer.op("Tile", writer.op("Unsqueeze", x.name, [1]), [1, layer.times, *[1] * len(x.shape)])


def arithmetic(writer: Writer, layer: Arithmetic, *inputs: Value) -> str:
    rank, kind = max(len(x.shape) for x in inputs), {"+": "Add", "-": "Sub", "*": "Mul", "/": "Div"}[layer.sign]
    missing = [list(range(1, 1 + rank - len(x.shape))) for x in inputs]
    operands = [
        writer.op("Unsqueeze", x.name, axes) if axes else x.name for x, axes in zip(inputs, missing, strict=True)
    ]
    return reduce(lambda a, b: writer.op(kind, a, b), operands)


RULES: dict[str, Callable[..., str | list[str]]] = {
    "dense": dense,
    "convolution": convolution,
    "embedding": embedding,
    "rnn": recurrent,
    "gru": recurrent,
    "lstm": recurrent,
    "activation": activation,
    "batch_norm": batch_norm,
    "layer_norm": layer_norm,
    "dropout": lambda writer, layer, x: x.name,
    "max_pool": pool,
    "average_pool": pool,
    "global_max_pool": global_pool,
    "global_average_pool": global_pool,
    "global_std_pool": global_std_pool,
    "up_sample": up_sample,
    "reshape": reshape,
    "slice": take_slice,
    "transpose": lambda writer, layer, x: writer.op("Transpose", x.name, perm=[0, *layer.axes]),
    "repeat": repeat,
    "concatenate": lambda writer, layer, *inputs: writer.op("Concat", *(x.name for x in inputs), axis=layer.axis),
    "arithmetic": arithmetic,
}
