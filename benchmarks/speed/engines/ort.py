"""ONNX Runtime with bound buffers, denormals flushed."""

import os
from collections.abc import Callable
from functools import partial

import numpy as np
import onnxruntime

from ..workloads import Workload
from . import Job
from .onnx_graph import export


def session(model: bytes, threads: int | None) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads or len(os.sched_getaffinity(0))
    options.add_session_config_entry("session.set_denormal_as_zero", "1")
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def bound(
    session: onnxruntime.InferenceSession, inputs: dict[str, np.ndarray], outputs: dict[str, np.ndarray]
) -> Callable[[], None]:
    """A call that reads and writes these arrays in place."""
    binding = session.io_binding()
    for bind, arrays in ((binding.bind_input, inputs), (binding.bind_output, outputs)):
        for name, array in arrays.items():
            bind(name, "cpu", 0, np.float32, array.shape, array.ctypes.data)
    call = partial(session.run_with_iobinding, binding)
    call.buffers = inputs, outputs  # the binding has only their addresses
    return call


def predictor(workload: Workload, x: np.ndarray, threads: int | None = None) -> Job:
    model, inputs, outputs = export(workload, x)
    call = bound(session(model, threads), inputs, outputs)
    call()  # it plans its memory in one call and allocates by that plan in the next

    def answer() -> np.ndarray:
        call()
        return next(iter(outputs.values()))

    return Job(call, answer)
