"""Model files: what comes back, what is refused, and what survives a failed save."""

import copy
import json
import pickle
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from safetensors import safe_open
from safetensors.numpy import save_file

import ranvier as rv
from ranvier import graph
from tests.fuzz import model_graph

STORED = Path(__file__).parent / "stored"
X = np.sin(np.arange(120.0)).reshape(10, 6, 2)
Y = X[:, -1]


def trained():
    layers = [rv.Conv1D(3, 2, activation=rv.LeakyReLU(0.2)), rv.BatchNorm(), rv.Dropout(0.2), rv.GRU(3), rv.Dense(2)]
    model = rv.Sequential(layers, (None, 2), seed=0)
    model.fit(X, Y, loss=rv.Huber(0.5), optimizer=rv.AdamW(rv.Cosine(0.01)), epochs=2, batch_size=4)
    return model


@pytest.fixture
def path(tmp_path):
    trained().save(tmp_path / "model.safetensors")
    return tmp_path / "model.safetensors"


def rewrite(path, change):
    with safe_open(path, "np") as file:
        header, arrays = json.loads(file.metadata()["ranvier"]), {key: file.get_tensor(key) for key in file.keys()}  # noqa: SIM118
    change(header, arrays)
    save_file(arrays, path, {"ranvier": json.dumps(header)})


@pytest.mark.parametrize("way", ["file", "pickle", "deepcopy"])
def test_training_goes_on_as_if_never_stopped(way, path):
    model = trained()
    back = {"file": rv.load(path), "pickle": pickle.loads(pickle.dumps(model)), "deepcopy": copy.deepcopy(model)}[way]
    assert (type(back), back.evaluate(X, Y)) == (rv.Sequential, model.evaluate(X, Y))
    assert back.fit(X, Y, epochs=2, batch_size=4).loss == model.fit(X, Y, epochs=2, batch_size=4).loss


def test_one_model_is_always_the_same_bytes(path, tmp_path):
    for model in (trained(), rv.load(path)):
        model.save(tmp_path / "again")
        assert (tmp_path / "again").read_bytes() == path.read_bytes()


def test_a_transposed_array_round_trips(path):
    model, kernel = rv.load(path), np.arange(6, dtype=np.float32).reshape(2, 3).T
    model.set_weights({"dense_0.kernel": kernel})
    model.save(path)
    np.testing.assert_array_equal(rv.load(path).weights["dense_0.kernel"], kernel)


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on file size")
@pytest.mark.parametrize(("handler", "ending"), [("SIG_DFL", -25), ("SIG_IGN", 1)], ids=["killed", "disk full"])
def test_a_failed_save_leaves_the_earlier_file_whole(handler, ending, path):
    # Past the size limit the system kills the writer or, if that signal is ignored, fails the write like a full disk.
    script = (
        "import resource, signal, sys, safetensors.numpy, ranvier as rv\n"
        "model = rv.Sequential([rv.Dense(300)], (300,))\n"
        f"signal.signal(signal.SIGXFSZ, signal.{handler})\n"
        "resource.setrlimit(resource.RLIMIT_CORE, (0, 0))\n"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))\n"
        "model.save(sys.argv[1])"
    )
    before = path.read_bytes()
    assert subprocess.run([sys.executable, "-c", script, path], capture_output=True).returncode == ending
    assert path.read_bytes() == before
    assert ending < 0 or list(path.parent.iterdir()) == [path]


def test_truncated_and_foreign_files(path):
    whole = path.read_bytes()
    for content in (b"", whole[:5], whole[:200], whole[:-1], b"\xff" * 64, pickle.dumps(print), b"time,load\n1,2\n"):
        path.write_bytes(content)
        with pytest.raises(ValueError, match="is damaged or is not a ranvier file"):
            rv.load(path)
    save_file({"weight": np.ones(3)}, path)
    with pytest.raises(ValueError, match="holds no ranvier description"):
        rv.load(path)


def layers_of(header):
    return header["description"]["graph"]["layers"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda header, _: header.update(format=2), "has format 2, but this ranvier reads format 1"),
        (lambda header, _: header.update(kind="os.system"), "holds a 'os.system'"),
        (lambda header, _: layers_of(header)["gru_0"].update(kind="eval"), "'eval' is not a kind"),
        (lambda header, _: layers_of(header)["dense_0"].update(units=10**9), "the model's is (3, 1000000000)"),
        (lambda header, _: header["description"]["graph"].update(outputs=[99]), "must be at most 5"),
        (lambda _, arrays: arrays.pop("dense_0.bias"), "'dense_0.bias' is missing"),
        (lambda _, arrays: arrays.pop("dense_0.bias:mean"), "'dense_0.bias:mean' is missing"),
        (lambda _, arrays: arrays.update(stray=np.ones(1)), "'stray' belongs to no layer"),
        (lambda _, arrays: arrays.update({"dense_0.bias": np.full(2, np.nan)}), "NaN or infinity"),
    ],
)
def test_a_file_that_disagrees_with_itself(change, message, path):
    rewrite(path, change)
    with pytest.raises(ValueError, match=re.escape(message)):
        rv.load(path)


def test_mutated_graphs_load_or_are_refused():
    loaded, refused = model_graph.fuzz(range(400))
    assert min(loaded, refused) > 20


def test_the_largest_graph_works_and_one_more_layer_is_refused(path):
    deepest = rv.Sequential([rv.Activation("abs") for _ in range(graph.MAX_LAYERS)], (1,))
    deepest.save(path)
    assert rv.load(path).predict([[-2]]) == 2
    with pytest.raises(ValueError, match="at most 10,000 layers"):
        rv.Sequential([*deepest.layers, rv.Flatten()], (1,))
    rewrite(path, lambda header, _: header["description"]["graph"]["calls"].append({"inputs": []}))
    with pytest.raises(ValueError, match="at most 10,000 layers"):
        rv.load(path)


@pytest.mark.skipif(sys.platform != "linux", reason="needs a limit on memory")
def test_refusals_need_little_memory_and_time(path, tmp_path):
    rewrite(path, lambda header, _: layers_of(header)["gru_0"].update(units=20_000))
    (tmp_path / "header").write_bytes((2**30).to_bytes(8, "little") + b"{")
    save_file({}, tmp_path / "nested", {"ranvier": "[" * 10**6})
    script = """
import resource, sys, pytest, safetensors, ranvier as rv
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 2**28, used + 2**28))
resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
for path in sys.argv[1:]:
    pytest.raises(ValueError, rv.load, path)
for units in (20_000, 10**6):
    pytest.raises(MemoryError, rv.Sequential, [rv.Dense(units)], (units,))
"""
    done = subprocess.run([sys.executable, "-c", script, path, tmp_path / "header", tmp_path / "nested"])
    assert done.returncode == 0


@pytest.mark.parametrize("name", ["sequential", "model"])
def test_stored_networks_of_format_1_open_and_train_on(name):
    expected = json.loads((STORED / "networks.json").read_text())[name]
    model = rv.load(STORED / f"{name}.safetensors")
    x = model_graph.sample_inputs(model)
    y = model.predict(x)
    np.testing.assert_allclose(y, expected["output"], atol=1e-5)
    assert model.fit(x, np.zeros_like(y), epochs=2).loss == pytest.approx(expected["losses"], rel=1e-3)
