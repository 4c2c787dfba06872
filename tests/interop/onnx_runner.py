"""Runs an export in ONNX Runtime."""

import pytest

import ranvier as rv
from tests.core.support import listed, unlisted


def exported(model, folder):
    """Export the model, check the file against the standard, and return a function like `model.predict`."""
    onnx, onnxruntime = pytest.importorskip("onnx"), pytest.importorskip("onnxruntime")
    path = folder / "model.onnx"
    rv.to_onnx(model, path)
    onnx.checker.check_model(path, full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    names = [each.name for each in session.get_inputs()]
    return lambda x: unlisted(session.run(None, dict(zip(names, listed(x), strict=True))))
