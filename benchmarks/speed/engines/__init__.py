"""The engines of the race. Each module builds a workload from its description, and imports only its own library.

A module offers `trainer(workload, **options)`, `predictor(workload, x, **options)` or both. They compile whatever can
be compiled, leave the weights untouched and return a `Job`, or raise `NotImplementedError` with the reason.
"""

from collections.abc import Callable
from importlib.util import find_spec
from typing import Any, NamedTuple


class Job(NamedTuple):
    run: Callable[[], Any]  # what is timed: a shuffled epoch, or one prediction
    answer: Callable[[], Any]  # what is compared: the mean loss of an epoch in row order, or the prediction


class Engine(NamedTuple):
    label: str
    module: str
    packages: tuple[str, ...]  # by import name; the first gives the version
    options: dict[str, Any]
    trains: bool = True
    predicts: bool = True

    @property
    def missing(self) -> list[str]:
        return [package for package in self.packages if find_spec(package) is None]


ENGINES = {
    "ranvier": Engine("ranvier", "own", ("ranvier",), {}),
    "reference": Engine("NumPy reference", "own", ("numpy", "ranvier"), {"reference": True}),
    "torch": Engine("PyTorch", "pytorch", ("torch",), {}),
    "torch-compile": Engine("torch.compile", "pytorch", ("torch",), {"compiled": True}),
    "jax": Engine("JAX", "xla", ("jax", "optax"), {}),
    "jax-scan": Engine("JAX scan", "xla", ("jax", "optax"), {"scan": True}, predicts=False),
    "sklearn": Engine("scikit-learn", "scikit", ("sklearn",), {}),
    "ort": Engine("ONNX Runtime", "ort", ("onnxruntime", "onnx"), {}, trains=False),
    "ort-1": Engine("ONNX Runtime, 1 thread", "ort", ("onnxruntime", "onnx"), {"threads": 1}, trains=False),
    "openvino": Engine("OpenVINO", "vino", ("openvino", "onnx"), {}, trains=False),
}


def require(*names: str) -> None:
    if missing := sorted({package for name in names for package in ENGINES[name].missing}):
        raise SystemExit(f"Missing: this comparison needs {', '.join(missing)}")
