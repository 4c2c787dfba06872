"""Living in a process with others: forks, signals, Python threads, CPU limits and other users of OpenMP."""

import importlib.util
import os
import platform
import shutil
import subprocess
import sys
import textwrap
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import ranvier as rv
from ranvier._container import cpu_quota, memory_limit

PRELUDE = """
import os, signal, sys, threading, time
import numpy as np
x = np.random.default_rng(0).normal(size=(256, 30, 4)).astype(np.float32)
y = x[:, -1, :1]
def train(rv):
    model = rv.Sequential([rv.LSTM(32), rv.Dense(1)], (30, 4), seed=0)
    return model, model.fit(x, y, epochs=2, batch_size=64).loss
"""

with_openmp = pytest.mark.skipif(not rv.info()["openmp"], reason="this build has one thread")
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")


def run(script, *launcher, **environment):
    inherited = {key: value for key, value in os.environ.items() if key != "OMP_NUM_THREADS"}
    command = [*launcher, sys.executable, "-c", PRELUDE + textwrap.dedent(script)]
    done = subprocess.run(command, env=inherited | environment, capture_output=True, text=True, timeout=240)
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


def test_importing_loads_only_numpy():
    script = """
        before = set(sys.modules)
        import ranvier
        print(*{name.split(".")[0] for name in set(sys.modules) - before} - set(sys.stdlib_module_names))
    """
    assert set(run(script)) - {"numpy"} == {"ranvier"}


def test_parent_and_child_both_train_after_a_fork():
    script = """
        import ranvier as rv
        rv.set_threads(2)
        _, first = train(rv)
        child = os.fork()
        same = train(rv)[1] == first
        if child == 0:
            os._exit(0 if same else 1)
        print(same, os.waitpid(child, 0)[1])
    """
    assert run(script) == ["True", "0"]


@pytest.mark.parametrize("other", ["torch", "sklearn"])
@pytest.mark.parametrize("other_first", [True, False])
def test_other_users_of_openmp(other, other_first):
    if importlib.util.find_spec(other) is None:
        pytest.skip(f"needs {other}")
    use = {
        "torch": "import torch; print(float((torch.ones(400, 400) @ torch.ones(400, 400)).mean()) == 400)",
        "sklearn": "from sklearn.cluster import KMeans; print(len(set(KMeans(2, n_init=1).fit(x[:, 0]).labels_)) == 2)",
    }[other]
    own = "import ranvier as rv; rv.set_threads(2); loss = train(rv)[1]; print(loss[1] < loss[0])"
    assert run("\n".join([use, own, use] if other_first else [own, use, own])) == ["True"] * 3


@pytest.mark.parametrize(
    "call",
    [
        "model.fit(rows, rows[:, 0, :1], epochs=1, batch_size=64)",
        "model.fit(rows, rows[:, 0, :1], epochs=1, batch_size=len(rows))",
        "model.predict(rows)",
    ],
)
def test_ctrl_c_ends_a_long_call_and_leaves_a_usable_model(call):
    # Left alone, each call would take hours.
    script = f"""
        import ranvier as rv
        model = rv.Sequential([rv.LSTM(1024), rv.Dense(1)], (30, 4), seed=0)
        rows = np.broadcast_to(x[:1], (1_000_000, 30, 4))
        threading.Timer(0.7, os.kill, (os.getpid(), signal.SIGINT)).start()
        try:
            {call}
        except KeyboardInterrupt:
            print(np.isfinite(model.fit(x[:2], y[:2], epochs=1).loss[0]))
    """
    assert run(script) == ["True"]


def test_python_threads_share_a_model():
    model = rv.Sequential([rv.Conv1D(16, 3), rv.GRU(16), rv.Dense(2)], (None, 3), seed=0)
    inputs = [np.random.default_rng(steps).normal(size=(40, steps, 3)) for steps in range(5, 45)]
    expected = [model.predict(x) for x in inputs]
    with ThreadPoolExecutor(4) as pool:
        for found, wanted in zip(pool.map(model.predict, inputs * 5), expected * 5, strict=True):
            np.testing.assert_array_equal(found, wanted)


def test_a_second_fit_waits_for_the_first():
    x = np.random.default_rng(0).normal(size=(500, 8))
    shared, alone = (rv.Sequential([rv.Dense(32, "relu"), rv.Dense(8)], (8,), seed=0) for _ in range(2))
    with ThreadPoolExecutor(3) as pool:
        fits = [pool.submit(shared.fit, x, x, epochs=20) for _ in range(2)]
        assert np.isfinite(list(pool.map(shared.predict, [x] * 50))).all()
    assert sorted(fit.result().loss for fit in fits) == sorted(alone.fit(x, x, epochs=20).loss for _ in range(2))


def test_a_fit_releases_the_gil_and_another_thread_can_stop_it():
    model, stop = rv.Sequential([rv.Dense(2000, "relu"), rv.Dense(2000), rv.Dense(1)], (1,)), threading.Event()
    rows = np.broadcast_to(np.float32(1), (10**7, 1))
    threading.Timer(0.3, stop.set).start()
    assert model.fit(rows, rows, stop=stop).loss == []


@with_openmp
@on_linux
def test_the_default_thread_count_follows_the_process():
    pytest.importorskip("threadpoolctl")
    script = """
        import ranvier as rv, threadpoolctl
        from ranvier._core import core
        count = lambda: print(rv.info()["threads"])
        with threadpoolctl.threadpool_limits(1):
            count()
        core.set_limits(1, 1e9); count(); core.set_limits(0, 1e9)
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))}); count()
        rv.set_threads(5); count()
        with rv.threads(2), rv.threads(4):
            count()
        count()
    """
    assert run(script) == ["1", "1", "1", "5", "2", "5"]
    assert run("import ranvier as rv; print(rv.info()['threads'])", OMP_NUM_THREADS="3") == ["3"]


@pytest.mark.parametrize(
    ("files", "cores"),
    [
        ({"cgroup": "0::/a/b", "a/b/cpu.max": "max 100000", "a/cpu.max": "250000 100000", "a/memory.max": "999"}, 2),
        ({"cgroup": "0::/", "cpu.max": "50000 100000", "memory.max": "999"}, 1),
        ({"cgroup": "0::/", "cpu.max": "max 100000", "memory.max": "999"}, 0),
        (
            {
                "cgroup": "4:memory:/docker/1\n2:cpu,cpuacct:/docker/1",
                "cpu/cpu.cfs_quota_us": "300000",
                "cpu/cpu.cfs_period_us": "100000",
                "memory/memory.limit_in_bytes": "999",
            },
            3,
        ),
    ],
)
def test_a_containers_limits_are_read(files, cores, tmp_path):
    for name, text in files.items():
        path = tmp_path / ("proc/self" if name == "cgroup" else "sys/fs/cgroup") / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text + "\n")
    assert (cpu_quota(tmp_path), memory_limit(tmp_path)) == (cores, 999)


@pytest.mark.skipif(platform.machine() != "x86_64" or not shutil.which("qemu-x86_64"), reason="needs qemu-x86_64")
@pytest.mark.parametrize(("cpu", "expected"), [("Nehalem", "baseline"), ("Haswell", "avx2")])
def test_older_processors_run_the_same_package(cpu, expected):
    script = """
        import ranvier as rv
        x, y = x[:16], y[:16]
        print(rv.info()["instruction_set"], train(rv)[1][-1])
    """
    name, loss = run(script, "qemu-x86_64", "-cpu", cpu, RANVIER_ISA="", OPENBLAS_CORETYPE=cpu)
    assert (name, float(loss)) == (expected, pytest.approx(float(run(script)[1]), rel=1e-4))


COUNTER = """
extern void *__libc_malloc(unsigned long), *__libc_memalign(unsigned long, unsigned long);
long allocations;
void *malloc(unsigned long size) { ++allocations; return __libc_malloc(size); }
void *aligned_alloc(unsigned long to, unsigned long size) { ++allocations; return __libc_memalign(to, size); }
"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc" or not shutil.which("cc"), reason="needs glibc and a compiler")
def test_training_and_streaming_steps_allocate_nothing(tmp_path):
    library = tmp_path / "counter.so"
    subprocess.run(["cc", "-shared", "-fPIC", "-xc", "-", "-o", library], input=COUNTER, text=True, check=True)
    script = """
        import ctypes, ranvier as rv
        counter = ctypes.c_long.in_dll(ctypes.CDLL(None), "allocations")
        def count(call):
            call()
            before = counter.value
            call()
            return counter.value - before
        layers = [rv.Conv1D(8, 3, padding="causal"), rv.BatchNorm(), rv.Dropout(), rv.LSTM(32), rv.Dense(1)]
        model = rv.Sequential(layers, (30, 4))
        many = np.broadcast_to(x[:1], (32_000, 30, 4))
        fit = lambda rows: count(lambda: model.fit(many[:rows], many[:rows, 0, 0], epochs=1))
        print(fit(32_000) - fit(320))
        stream, sample = model.stream(), x[0, 0]
        def steps(sample):  # for None the bindings return at once, which shows what they allocate themselves
            for _ in range(1000):
                stream._stepper.step_plain(sample, stream._state)
        stream.step(sample)
        print(count(lambda: steps(sample)) - count(lambda: steps(None)))
    """
    assert all(int(extra) < 20 for extra in run(script, LD_PRELOAD=str(library)))  # over 1,000 steps
