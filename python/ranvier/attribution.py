"""Which inputs and time steps an output rests on, by integrated gradients."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ranvier import data, layers
from ranvier._checks import whole
from ranvier._extras import needs
from ranvier.model import Model

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_VALUES_AT_ONCE = 2**17  # of the input, in one pass; this bounds the memory


@dataclass(frozen=True, eq=False)
class Attribution:
    """What `attribute` returns.

    `values` has the shape of `x`, and is a list with several inputs. Each row's values add up to about its `change`,
    the output for `x` less that for the baseline. `output` holds the flat position that each row explains.
    """

    values: Any
    change: NDArray[np.float32]
    output: NDArray[np.intp]
    _inputs: data.Data = field(repr=False)

    def plot(self, row: int = 0, names: Sequence[str] | None = None) -> Figure:
        """Return a matplotlib figure for one row: each signal over its attribution, and bars for flat inputs.

        `names` has one entry per channel or feature, through all inputs. Of many, those that weigh most are shown.
        """
        with needs("matplotlib"):
            from ranvier._attribution_plot import draw

        row = whole("row", row, -len(self.change), len(self.change) - 1)
        parts = []
        for x, values, lengths in zip(self._inputs.x, _listed(self.values), self._inputs.lengths, strict=True):
            steps = None if lengths is None else lengths[row]
            shape = (-1,) if x.ndim == 2 and steps is None else (len(x[row, :steps]), -1)
            parts.append((x[row, :steps].reshape(shape), values[row, :steps].reshape(shape)))
        return draw(parts, names, f"Output {self.output[row]}: {self.change[row]:+.3g} from the baseline")


def attribute(
    model: Model, x: Any, output: Any = None, *, baseline: Any = None, lengths: Any = None, steps: int = 64
) -> Attribution:
    """Share out one output of each row among the values of `x`, by integrated gradients.

    A value's share is its distance from the `baseline` times the mean gradient on the straight way from there, taken at
    `steps` points. The baseline should stand for "nothing to see": it is broadcast to `x`, and is zero by default.
    An input that goes into an `Embedding` has no gradient; it stays as it is and gets no share.

    `output` is a flat position in a row's output, counted through all outputs; a tuple of indices; or a list with a
    flat position for each row. By default it is each row's largest output, such as the predicted class.

    >>> model = rv.Sequential([rv.Dense(1)], input_shape=(3,))
    >>> model.set_weights({"dense_0.kernel": [[1], [0], [-2]]})
    >>> rv.attribute(model, [[4, 5, 6]]).values.round(3)
    array([[  4.,   0., -12.]], dtype=float32)
    """
    given = data.inputs(model.input_shapes, x, lengths)
    ends = [np.array(array, np.float32) for array in given.x]
    starts = _baselines(model, ends, baseline)

    def outputs_at(arrays: list[Any]) -> list[Any]:
        return model.predict_values(data.unwrap(arrays), model.graph.outputs, lengths=lengths)

    outputs, count = outputs_at(ends), len(ends[0])
    flat = _flat(outputs)
    positions = _positions(output, outputs, flat)
    change = (flat - _flat(outputs_at(starts)))[np.arange(count), positions]

    # Gauss's points crowd towards both ends, where a network that normalises its input changes fastest.
    points, weights = np.polynomial.legendre.leggauss(whole("steps", steps, 1, 4096))
    points, weights = ((points + 1) / 2).astype(np.float32), (weights / 2).astype(np.float32)
    spans = [end - start for start, end in zip(starts, ends, strict=True)]
    for span, row_lengths in zip(spans, given.lengths, strict=True):
        if row_lengths is not None:
            span[np.arange(span.shape[1]) >= row_lengths[:, None]] = 0
    means = [np.zeros_like(end) for end in ends]
    at_once = max(1, _VALUES_AT_ONCE // sum(math.prod(end.shape[1:]) for end in ends))
    for first in range(0, count * steps, at_once):
        rows, point = np.divmod(np.arange(first, min(first + at_once, count * steps)), steps)
        way = [start[rows] + (points[point] * span[rows].T).T for start, span in zip(starts, spans, strict=True)]
        row_lengths = None if lengths is None else data.unwrap([n if n is None else n[rows] for n in given.lengths])
        _, pullback = model.vjp(data.unwrap(way), lengths=row_lengths)
        seeds = np.zeros((len(rows), flat.shape[1]), np.float32)
        seeds[np.arange(len(rows)), positions[rows]] = weights[point]
        pieces = np.split(seeds, np.cumsum([y[0].size for y in outputs[:-1]], dtype=int), axis=1)
        dx, _ = pullback(
            data.unwrap([piece.reshape(-1, *y.shape[1:]) for piece, y in zip(pieces, outputs, strict=True)])
        )
        distinct, firsts = np.unique(rows, return_index=True)
        for mean, gradient in zip(means, _listed(dx), strict=True):
            mean[distinct] += np.add.reduceat(gradient, firsts)
    values = [span * mean for span, mean in zip(spans, means, strict=True)]
    return Attribution(data.unwrap(values), change, positions, given._replace(x=ends))


def _listed(arrays: Any) -> list[Any]:
    return arrays if isinstance(arrays, list) else [arrays]


def _flat(outputs: list[Any]) -> NDArray[np.float32]:
    return np.concatenate([y.reshape(len(y), math.prod(y.shape[1:])) for y in outputs], axis=1)


def _baselines(model: Model, x: list[NDArray[np.float32]], baseline: Any) -> list[NDArray[np.float32]]:
    if baseline is None or np.isscalar(baseline):
        baseline = data.unwrap([baseline or 0.0] * len(x))
    starts = []
    for (name, value), array, held in zip(
        data.one_each("baseline", baseline, len(x), "input"), x, _embedded(model), strict=True
    ):
        start = data.real_array(name, value).astype(np.float32)
        try:
            starts.append(np.where(held, array, np.broadcast_to(start, array.shape)))
        except ValueError:
            raise ValueError(f"{name} has shape {start.shape}, which does not broadcast to x's {array.shape}") from None
    return starts


def _embedded(model: Model) -> list[Any]:
    """Return for each input whether it, or which of its channels, goes into an Embedding."""
    graph = model.graph
    held = [np.zeros(shape[-1] or 1, bool) for shape in model.input_shapes]
    for node in graph.nodes:
        if not isinstance(node.layer, layers.Embedding):
            continue
        value, channels = node.inputs[0], slice(None)
        while source := graph.producers.get(value):
            value, layer = source.inputs[0], source.layer
            rank = len(graph.shapes[value])
            if isinstance(layer, layers.Slice) and layer.axis in (-1, rank):
                channels = (
                    slice(layer.start, layer.stop, layer.step)
                    if layer.at is None
                    else slice(layer.at, layer.at + 1 or None)
                )
        if node.layer.entries > 1:  # one entry is a constant, whatever the input
            held[value][channels] = True
    return held


def _positions(output: Any, outputs: list[Any], flat: NDArray[np.float32]) -> NDArray[np.intp]:
    count, size = flat.shape
    if output is None:
        output = flat.argmax(1)
    if isinstance(output, tuple):
        shape = outputs[0].shape[1:]
        if len(outputs) > 1 or len(output) != len(shape):
            raise ValueError(
                f"output {output} is no index into this model's {' and '.join(str(y.shape[1:]) for y in outputs)}"
            )
        output = np.ravel_multi_index(
            [whole("output", at, -n, n - 1) % n for at, n in zip(output, shape, strict=True)], shape
        )
    positions = np.asarray(output)
    if positions.dtype.kind not in "iu" or positions.shape not in ((), (count,)):
        raise ValueError(f"output must be a whole number, a tuple, or a whole number for each of the {count} rows")
    if ((positions < -size) | (positions >= size)).any():
        raise ValueError(f"output goes up to {np.abs(positions).max()}, but a row has only {size} outputs")
    return np.broadcast_to(positions.astype(np.intp) % size, count).copy()
