"""The form of an ONNX export. That each layer computes the same there is part of the suite in `tests/core`."""

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

import ranvier as rv
from tests.core.random_graphs import random_model
from tests.core.support import assert_close, random_inputs, randomized
from tests.interop.onnx_runner import exported


def written(model, folder):
    rv.to_onnx(model, folder / "model.onnx")
    return onnx.load(folder / "model.onnx")


def shapes(ends):
    return {end.name: [dim.dim_param or dim.dim_value for dim in end.type.tensor_type.shape.dim] for end in ends}


def test_versions_names_and_free_axes(tmp_path):
    file = written(rv.Sequential([rv.Conv1D(4, 3)], (None, 2)), tmp_path)
    assert (file.ir_version, [(each.domain, each.version) for each in file.opset_import]) == (8, [("", 17)])
    assert shapes(file.graph.input) == {"x": ["rows", "x_time", 2]}
    assert shapes(file.graph.output) == {"y": ["rows", "y_time", 4]}


def test_several_inputs_and_outputs_are_numbered(tmp_path):
    a, b = rv.Input((3,)), rv.Input((5, 3))
    file = written(rv.Model([a, b], [rv.Add()(a, b), a]), tmp_path)
    assert shapes(file.graph.input) == {"x0": ["rows", 3], "x1": ["rows", 5, 3]}
    assert shapes(file.graph.output) == {"y0": ["rows", 5, 3], "y1": ["rows", 3]}


@pytest.mark.parametrize(("kind", "order"), [(rv.LSTM, [0, 3, 1, 2]), (rv.GRU, [1, 0, 2])])
def test_gate_order_layout_and_no_fixed_state(kind, order, tmp_path):
    model = rv.Sequential([kind(1, name="cell")], (None, 1))
    gates = np.arange(len(order))
    model.set_weights({"cell.kernel": gates[None], "cell.recurrent_kernel": 10 + gates[None], "cell.bias": 20 + gates})
    if kind is rv.GRU:
        model.set_weights({"cell.candidate_bias": [30]})
    graph = written(model, tmp_path).graph
    (node,) = (node for node in graph.node if node.op_type == kind.__name__)
    stored = {each.name: numpy_helper.to_array(each).ravel().tolist() for each in graph.initializer}
    kernel, feedback, bias = (stored[name] for name in node.input[1:4])
    assert (kernel, feedback) == (order, [10 + gate for gate in order])
    assert bias == [20 + gate for gate in order] + ([0, 0, 30] if kind is rv.GRU else [0, 0, 0, 0])
    assert not any(node.input[4:])
    attributes = {each.name: each.i for each in node.attribute}
    assert attributes.get("layout", 0) == 0
    assert attributes.get("linear_before_reset") == (1 if kind is rv.GRU else None)


@pytest.mark.parametrize("seed", range(25))
def test_random_graphs(seed, tmp_path):
    model = random_model(seed)
    x = random_inputs(model, 3)
    assert_close(exported(model, tmp_path)(x), model.predict(x))


def test_a_shared_layer_is_stored_once_under_any_name(tmp_path):
    layer = rv.Dense(3, "tanh", name="x/Add_1:0 é")
    model = randomized(rv.Sequential([layer, layer, rv.Dense(1, name="y")], (3,), seed=0))
    assert [each.name for each in written(model, tmp_path).graph.initializer] == list(model.weights)
    x = random_inputs(model, 2)
    assert_close(exported(model, tmp_path)(x), model.predict(x))


def test_bad_arguments_write_nothing(tmp_path):
    with pytest.raises(TypeError, match=r"takes an rv\.Model"):
        rv.to_onnx(rv.Dense(1), tmp_path / "model.onnx")
    with pytest.raises(FileNotFoundError, match="no folder"):
        rv.to_onnx(rv.Sequential([], (1,)), tmp_path / "missing" / "model.onnx")
    assert not list(tmp_path.iterdir())
