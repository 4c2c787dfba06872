"""OpenVINO in float32, set for latency, with fixed shapes and shared buffers."""

from functools import partial

import numpy as np
import openvino

from ..workloads import Workload
from . import Job
from .onnx_graph import export

CORE = openvino.Core()


def predictor(workload: Workload, x: np.ndarray) -> Job:
    model, inputs, _ = export(workload, x)
    settings = {"INFERENCE_PRECISION_HINT": "f32", "PERFORMANCE_HINT": "LATENCY", "CPU_DENORMALS_OPTIMIZATION": "YES"}
    request = CORE.compile_model(CORE.read_model(model), "CPU", settings).create_infer_request()
    request.get_input_tensor().data[...] = inputs["x"]
    call = partial(request.infer, share_outputs=True)
    return Job(call, lambda: call()[0])
