"""Losses, and the value in a graph on which each is computed."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

from ranvier import layers
from ranvier._checks import number, one_of
from ranvier._settings import Settings, rebuild
from ranvier.graph import Graph, Node
from ranvier.layers.activations import Elementwise


class Loss(Settings):
    """A loss that has settings. The others go by name."""

    name: ClassVar[str]


@dataclass(frozen=True, eq=False, repr=False)
class Huber(Loss):
    """With e = output − y: e² / 2 up to an error of `delta`, and delta · (|e| − delta / 2) beyond.

    >>> rv.Sequential([], input_shape=(1,)).evaluate([[3.0]], [[0.0]], loss=rv.Huber(delta=2))
    4.0
    """

    name = "huber"

    delta: float = 1.0

    def __post_init__(self) -> None:
        self._check("delta", number, above=0)


@dataclass(frozen=True, eq=False, repr=False)
class CrossEntropy(Loss):
    """−Σ p · log softmax(logits) along the last axis, where y holds class numbers or the probabilities p.

    The model may end in the logits or in their softmax. `label_smoothing` spreads that share of p over all classes.

    >>> round(rv.Sequential([], input_shape=(2,)).evaluate([[0.0, 0.0]], [1], loss=rv.CrossEntropy(0.1)), 3)
    0.693
    """

    name = "cross_entropy"

    label_smoothing: float = 0.0

    def __post_init__(self) -> None:
        self._check("label_smoothing", number, least=0, below=1)


def _levels(name: str, value: Any) -> tuple[float, ...]:
    levels = tuple(number(name, level, above=0, below=1) for level in (value if hasattr(value, "__len__") else [value]))
    if not levels:
        raise ValueError(f"{name} must hold at least one level")
    return levels


@dataclass(frozen=True, eq=False, repr=False)
class Quantile(Loss):
    """The pinball loss max(q · e, (q − 1) · e) with e = y − output, averaged over the `levels` q and the elements of y.

    The output has one value per level along its last axis: `(rows, ..., levels)` goes with a y of `(rows, ...)`.

    >>> rv.Sequential([], input_shape=(2,)).evaluate([[0.0, 0.0]], [1.0], loss=rv.Quantile((0.25, 0.75)))
    0.5
    """

    name = "quantile"

    levels: Sequence[float]

    def __post_init__(self) -> None:
        self._check("levels", _levels)


NAMES = ("mse", "mae", "huber", "cross_entropy", "binary_cross_entropy", "half_squared_error")
LossLike = str | Loss


def to_config(loss: LossLike | Sequence[LossLike]) -> Any:
    """Return a loss, or a list of them, in a form that JSON can hold."""
    if isinstance(loss, Loss):
        return loss.config()
    return loss if isinstance(loss, str) else [to_config(item) for item in loss]


def from_config(config: Any) -> Any:
    """Undo `to_config`."""
    if isinstance(config, dict):
        return rebuild(config, (Huber, CrossEntropy, Quantile), ())
    return [from_config(item) for item in config] if isinstance(config, list) else one_of("loss", config, NAMES)


class Objective(NamedTuple):
    """A loss on one value of a graph.

    `parameters` holds Huber's delta, the label smoothing, the steepness of the final sigmoid, or the quantile levels.
    For a cross-entropy `value` is the logits, which have as many elements as the output.
    """

    name: str
    parameters: tuple[float, ...]
    value: int


def objectives(graph: Graph, loss: LossLike | Sequence[LossLike]) -> list[Objective]:
    """Return one objective per output, from one loss for all of them or a loss each."""
    each = list(loss) if isinstance(loss, (list, tuple)) else [loss] * len(graph.outputs)
    if len(each) != len(graph.outputs):
        raise ValueError(f"got {len(each)} losses for a model with {len(graph.outputs)} outputs")
    return [_objective(graph, output, item) for output, item in zip(graph.outputs, each, strict=True)]


def _objective(graph: Graph, output: int, loss: Any) -> Objective:
    if not isinstance(loss, Loss):
        loss = one_of("loss, unless it is rv.Huber, rv.CrossEntropy or rv.Quantile,", loss, NAMES)
        loss = Huber() if loss == Huber.name else CrossEntropy() if loss == CrossEntropy.name else loss
    if isinstance(loss, Huber):
        return Objective(loss.name, (loss.delta,), output)
    if isinstance(loss, Quantile):
        return Objective(loss.name, tuple(loss.levels), output)
    if isinstance(loss, CrossEntropy):
        if graph.shapes[output][-1] == 1:
            raise ValueError('cross_entropy needs an output per class; for one output use "binary_cross_entropy"')
        return Objective(loss.name, (loss.label_smoothing,), _logits(graph, output, loss.name, "softmax")[0])
    if loss == "binary_cross_entropy":
        logits, steepness = _logits(graph, output, loss, "sigmoid")
        return Objective(loss, (steepness,), logits)
    return Objective(loss, (), output)


def _function(node: Node) -> str | None:
    return node.layer.function.name if isinstance(node.layer, Elementwise) else None


def _logits(graph: Graph, output: int, loss: str, expected: str) -> tuple[int, float]:
    """Return the value before a final softmax or sigmoid, and the steepness; or the output, if it is logits itself."""
    node, direct = graph.producers.get(output), True
    while node is not None and _function(node) not in ("softmax", "sigmoid"):
        if not isinstance(node.layer, (layers.Reshape, layers.Flatten)) and _function(node) != "linear":
            if node.weights or _function(node) or isinstance(node.layer, layers.merging.Arithmetic):
                return output, 1.0
            direct = False  # it only moves or pools values, so probabilities would stay probabilities
        node = graph.producers.get(node.inputs[0])
    if node is None or not isinstance(node.layer, Elementwise):
        return output, 1.0
    found = node.layer.function
    if found.name != expected:
        raise ValueError(f"{loss} needs a model that ends in logits or a {expected}, but {node.name} is a {found.name}")
    if not direct or (expected == "softmax" and graph.shapes[node.outputs[0]][-1] != graph.shapes[output][-1]):
        raise ValueError(f"{loss} needs the {expected} of {node.name} to come last; move it behind the later layers")
    return node.inputs[0], found.parameter
