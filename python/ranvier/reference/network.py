"""Backpropagation: run a graph's rules in order, then their backward passes in the opposite order."""

from collections.abc import Callable, Iterable, Mapping, Sequence

import numpy as np

from ranvier.graph import Graph
from ranvier.reference import activations, linear, merging, normalization, pooling, recurrent, shaping
from ranvier.reference.padding import Lengths, run_padded, zero_tails
from ranvier.reference.randomness import subkey
from ranvier.reference.rules import Array, Backward, Context, Result

RULES: dict[str, Callable[..., Result]] = {
    "dense": linear.dense,
    "convolution": linear.convolution,
    "embedding": linear.embedding,
    "rnn": recurrent.recurrent,
    "gru": recurrent.recurrent,
    "lstm": recurrent.recurrent,
    "activation": activations.activation,
    "batch_norm": normalization.batch_norm,
    "layer_norm": normalization.layer_norm,
    "dropout": normalization.dropout,
    "max_pool": pooling.max_pool,
    "average_pool": pooling.average_pool,
    "global_max_pool": pooling.global_max_pool,
    "global_average_pool": pooling.global_average_pool,
    "global_std_pool": pooling.global_std_pool,
    "up_sample": pooling.up_sample,
    "reshape": shaping.reshape,
    "slice": shaping.take_slice,
    "transpose": shaping.transpose,
    "repeat": shaping.repeat,
    "concatenate": merging.concatenate,
    "arithmetic": merging.arithmetic,
}


class ForwardPass:
    """A batch taken through a graph. `values` and `lengths` are by the graph's numbers.

    With a `key` for the random bits it is a training pass, which updates BatchNorm's statistics in `weights`.
    """

    def __init__(
        self,
        graph: Graph,
        weights: Mapping[str, Array],
        x: Sequence[Array],
        lengths: Sequence[Lengths],
        key: int | None = None,
        needs_dx: bool = True,
    ) -> None:
        self.graph, self.weights = graph, weights
        self.values, self.lengths = list(x), list(lengths)
        self._backwards: list[Backward] = []
        for index, node in enumerate(graph.nodes):
            context = Context(
                {name.rpartition(".")[2]: weights[name] for name in node.weights},
                None if key is None else subkey(key, index),
                None,
                needs_dx or max(node.inputs) >= len(x),
            )
            rule = RULES[node.layer.operation]
            inputs, steps = (
                [self.values[value] for value in node.inputs],
                [self.lengths[value] for value in node.inputs],
            )
            if all(each is None for each in steps):
                (outputs, backward), steps = rule(node.layer, context, *inputs), [None] * len(node.outputs)
            else:
                (outputs, backward), steps = run_padded(rule, node.layer, context, inputs, steps)
            self.values += outputs
            self.lengths += steps
            self._backwards.append(backward)

    def backward(self, seeds: Iterable[tuple[int, Array]]) -> tuple[list[Array], dict[str, Array]]:
        """From the gradients of some values, by number, return those of the inputs and of the trainable weights."""
        dvalues: dict[int, Array] = {}
        dweights: dict[str, Array] = {}

        def add(value: int, gradient: Array) -> None:
            # A value that is used several times acts on the loss along each path, so its gradients add up.
            dvalues[value] = dvalues[value] + gradient if value in dvalues else gradient

        def take(value: int) -> Array:
            gradient = dvalues.pop(value) if value in dvalues else np.zeros_like(self.values[value])
            return zero_tails(gradient, self.lengths[value])

        for value, gradient in seeds:
            add(value, gradient)
        for node, backward in zip(reversed(self.graph.nodes), reversed(self._backwards), strict=True):
            if not any(value in dvalues for value in node.outputs):
                continue
            dx, parts = backward(*map(take, node.outputs))
            for value, gradient in zip(node.inputs, dx, strict=False):
                add(value, gradient)
            for part, gradient in parts.items():
                name = f"{node.name}.{part}"
                dweights[name] = dweights[name] + gradient if name in dweights else gradient
        return [take(value) for value in self.graph.inputs], {
            name: dweights[name] if name in dweights else np.zeros_like(self.weights[name])
            for name in self.graph.trainable
        }
