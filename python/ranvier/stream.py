"""Running a causal model one sample at a time."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ranvier import layers
from ranvier._core import core
from ranvier.data import one_each, real_array, spelled
from ranvier.graph import Graph
from ranvier.layers.base import probed


class Stream:
    """What `Model.stream` returns: the model's memory of one signal, or of many side by side.

    A step gives what `predict` gives at the last step of the history so far, at a cost that does not grow with it.
    The stream uses the model's weights as they are at each step.

    >>> model = rv.Sequential([rv.Conv1D(4, 3, padding="causal"), rv.GRU(8), rv.Dense(1)], input_shape=(None, 2))
    >>> stream = model.stream()
    >>> stream.step([0.5, 1.0]).shape
    (1,)
    """

    def __init__(self, graph: Graph, network: core.Network) -> None:
        shapes = [graph.shapes[value] for value in graph.inputs]
        embedded = {node.inputs[0] for node in graph.nodes if isinstance(node.layer, layers.Embedding)}
        # A flat input is features that hold for the whole signal, unless it is a run of class numbers.
        timed = [
            len(shape) > 1 or shape[0] is None or (value in embedded and shape != (1,))
            for value, shape in enumerate(shapes)
        ]
        self._shapes = [shape[1:] if has_time else shape for shape, has_time in zip(shapes, timed, strict=True)]
        self._state: NDArray[np.float32]
        self._stepper = core.Stepper(network, [probed(shape) for shape in shapes], timed)
        self.reset()

    def step(self, x: Any) -> Any:
        """Feed the next sample, `(channels,)` or `(streams, channels)`, and return the output for it.

        A model with several inputs takes a list. The first step fixes the number of streams. A bad sample raises
        `ValueError` and leaves the state as it was.
        """
        y = self._stepper.step_plain(x, self._state)
        if y is not None:
            return y
        named = one_each("x", x, len(self._shapes), "input")
        arrays = [real_array(name, value) for name, value in named]
        lead = arrays[0].shape[: 0 if arrays[0].ndim <= len(self._shapes[0]) else 1]
        for (name, _), array, shape in zip(named, arrays, self._shapes, strict=True):
            if array.shape != lead + shape:
                raise ValueError(
                    f"{name} has shape {array.shape}, but a step takes {shape} or {spelled(shape, 'streams')}"
                )
        count = lead[0] if lead else 1
        state = self._state if len(self._state) else np.zeros((count, self._stepper.state_size), np.float32)
        if count != len(state):
            raise ValueError(f"got a sample for {count} streams, but {len(state)} are running; reset() starts anew")
        outputs = self._stepper.step(arrays, state, bool(lead))
        self._state = state
        return outputs[0] if len(outputs) == 1 else outputs

    @property
    def state(self) -> NDArray[np.float32]:
        """A copy of all that the streams remember, a row each. Setting it, or some of its rows, goes on from there."""
        return self._state.copy()

    @state.setter
    def state(self, state: ArrayLike) -> None:
        with np.errstate(over="ignore"):
            array = np.array(real_array("state", state), np.float32, order="C", ndmin=2)
        if array.shape[1:] != (self._stepper.state_size,):
            raise ValueError(
                f"state has shape {array.shape}, but this model's is (streams, {self._stepper.state_size})"
            )
        if not np.isfinite(array).all():
            raise ValueError("state holds NaN or infinity")
        self._state = array

    def reset(self, streams: ArrayLike | None = None) -> None:
        """Forget the history of the given streams, by number or by a mask; or of all, and how many there were."""
        if streams is None:
            self._state = np.zeros((0, self._stepper.state_size), np.float32)
        elif (chosen := np.asarray(streams)).size and len(self._state):
            try:
                self._state[chosen] = 0
            except IndexError as error:
                raise ValueError(f"streams must pick from the {len(self._state)} that are running: {error}") from None

    def __repr__(self) -> str:
        return f"Stream(streams={len(self._state)}, state_size={self._stepper.state_size})"
