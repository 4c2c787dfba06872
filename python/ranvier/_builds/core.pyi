"""The extension module. Shapes are those of one row. Weights and values go by their numbers in the graph."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

_Floats: TypeAlias = NDArray[np.float32]
_Integers: TypeAlias = NDArray[np.int64]
_Shapes: TypeAlias = Sequence[Sequence[int]]
_Settings: TypeAlias = Mapping[str, float | str | Sequence[int]]
_Objectives: TypeAlias = Sequence[tuple[str, Sequence[float], int]]

version: str
openmp: bool
max_axes: int
max_threads: int

def instruction_set() -> str: ...
def usable_instruction_sets() -> list[str]: ...
def peak_gflops() -> float: ...
def thread_count() -> int: ...
def set_threads(count: int, /) -> None: ...
def lower_thread_cap(count: int, /) -> int: ...
def restore_thread_cap(cap: int, /) -> None: ...
def force_slices(count: int, /) -> None: ...
def set_limits(cores: int, memory_bytes: float, /) -> None: ...
def all_finite(array: _Floats, /) -> bool: ...
def describe(
    kind: str, settings: _Settings, inputs: _Shapes, /
) -> tuple[list[list[int]], list[tuple[str, list[int], str]]]:
    """Return an operation's output shapes, and the name, shape and role of each of its weights."""

class Data:
    def __init__(
        self,
        x: Sequence[NDArray[Any]],
        lengths: Sequence[_Integers | None],
        y: Sequence[NDArray[Any]],
        weights: Sequence[NDArray[Any] | None],
        listed_rows: _Integers | None,
        first_row: int,
        row_count: int,
        label: str,
        /,
    ) -> None: ...

class Optimizer:
    def __init__(self, kind: str, settings: _Settings, /) -> None: ...

class Network:
    steps: int
    draws: int
    def __init__(
        self,
        inputs: _Shapes,
        nodes: Sequence[tuple[str, str, _Settings, Sequence[int], int, Sequence[int]]],
        weights: Sequence[tuple[Sequence[int], str, bool]],
        outputs: Sequence[int],
        seed: int,
        /,
    ) -> None:
        """A node is (name, kind, settings, inputs, output count, weights); a weight is (shape, role, trainable)."""
    def predict_plain(self, x: object, /) -> _Floats | None:
        """Return None unless `x` is a NumPy array that fits the model's one input."""
    def output_shapes(self, inputs: _Shapes, /) -> list[list[int]]: ...
    def predict(self, data: Data, values: Sequence[int], /) -> list[_Floats]: ...
    def evaluate(self, data: Data, objectives: _Objectives, /) -> float: ...
    def read(self, block: int, weights: Sequence[int], /) -> list[_Floats]:
        """Block 0 is the weights; 1 and 2 are the optimizer's slots."""
    def write(self, block: int, arrays: Mapping[int, _Floats], /) -> None: ...
    def apply(self, gradients: Mapping[int, _Floats], optimizer: Optimizer, rate: float, /) -> None: ...
    def reset_optimizer(self) -> None: ...

class Trainer:
    def __init__(
        self,
        network: Network,
        data: Data,
        validation: Data | None,
        objectives: _Objectives,
        optimizer: Optimizer,
        batch_size: int,
        shuffle: bool,
        average: float,
        /,
    ) -> None: ...
    def epoch(self, rates: NDArray[np.float64], pulse: Callable[[int], bool] | None, /) -> float | None: ...
    def validate(self) -> float: ...
    def keep(self) -> None: ...
    def finish(self) -> None: ...

class Tape:
    def __init__(self, network: Network, training: bool, /) -> None: ...
    def forward(self, data: Data, /) -> list[_Floats]: ...
    def backward(self, data: Data, /) -> tuple[list[_Floats], list[_Floats]]:
        """Return the gradients of the inputs and of the trainable weights; the data's y holds those of the outputs."""

class Stepper:
    @property
    def state_size(self) -> int: ...
    def __init__(self, network: Network, inputs: _Shapes, timed: Sequence[bool], /) -> None: ...
    def step_plain(self, x: object, state: _Floats, /) -> _Floats | None: ...
    def step(self, x: Sequence[NDArray[Any]], state: _Floats, has_rows: bool, /) -> list[_Floats]: ...
