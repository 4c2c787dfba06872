"""Long-lived processes that hold jobs and time them. A worker is frozen whenever it is not its turn."""

import ctypes
import multiprocessing
import os
import signal
import sys
import time
from collections.abc import Callable, Hashable
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module
from itertools import repeat
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np

from .engines import Job

ROUND_SECONDS = 0.04
CACHE = Path.home() / ".cache" / "ranvier-benchmarks"
AVX2 = {
    "RANVIER_ISA": "avx2",
    "ATEN_CPU_CAPABILITY": "avx2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "OPENBLAS_CORETYPE": "Haswell",
    "XLA_FLAGS": "--xla_cpu_max_isa=AVX2",
}


def configure(threads: int | None, avx2: bool) -> None:
    """Set what every worker inherits: the same cores, the same cap on instructions, and caches of compiled code."""
    cores = sorted(os.sched_getaffinity(0))[:threads]
    os.sched_setaffinity(0, cores)
    for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
        os.environ.pop(name, None)
    os.environ.update(
        AVX2 if avx2 else {},
        OMP_NUM_THREADS=str(len(cores)),
        TORCHINDUCTOR_CACHE_DIR=str(CACHE / "torch"),
        TORCHINDUCTOR_COMPILE_THREADS="1",  # a pool of compilers would stay awake beside the timed engine
        JAX_COMPILATION_CACHE_DIR=str(CACHE / "jax"),
        JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS="0",
        JAX_PLATFORMS="cpu",
        PYTHONDONTWRITEBYTECODE="",  # some installers leave no bytecode, and a large peer would compile at every start
        PYTHONPYCACHEPREFIX=str(CACHE / "python"),
    )


def _keep_freed_memory() -> None:
    """glibc hands large blocks back at once, so an engine that allocates in every step would pay for page faults."""
    trim_threshold, mmap_max = -1, -4  # from malloc.h
    mallopt = ctypes.CDLL(None).mallopt
    mallopt(trim_threshold, 2**31 - 1)
    mallopt(mmap_max, 0)


def _set_up(peer: bool) -> None:
    sys.dont_write_bytecode = False
    if peer:
        _keep_freed_memory()


def seconds_per_call(call: Callable[[], Any], at_least: float = ROUND_SECONDS) -> float:
    """The mean over as many calls as fill the time, after a few that wake the threads and fill the caches."""
    calls = 1
    while True:
        start = time.perf_counter()
        for _ in repeat(None, calls):
            call()
        elapsed = time.perf_counter() - start
        if elapsed >= at_least:
            return elapsed / calls
        calls = 4 * calls if elapsed < at_least / 20 else int(1.2 * calls * at_least / elapsed) + 1


_jobs: dict[Hashable, Job] = {}  # within a worker


def _call(path: str, *arguments: Any, **options: Any) -> Any:
    module, function = path.split(":")
    return getattr(import_module(f"{__package__}.{module}"), function)(*arguments, **options)


def _prepare(key: Hashable, path: str, *arguments: Any, **options: Any) -> None:
    _jobs.pop(key, None)
    _jobs[key] = _call(path, *arguments, **options)


def _answer(key: Hashable) -> tuple[np.ndarray, float]:
    start = time.perf_counter()
    answer = _jobs[key].answer()
    return np.array(answer, dtype=np.float64), time.perf_counter() - start


def _time(key: Hashable) -> float:
    return seconds_per_call(_jobs[key].run)


class Worker:
    """One process. Functions are named "module:function" within this package, so that only it imports them."""

    def __init__(self, peer: bool = False) -> None:
        """A peer's allocator is tuned for speed; ranvier gets it as users do."""
        self._pool = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _set_up, (peer,))
        self._pid = self._pool.submit(os.getpid).result()

    def _ask(self, function: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
        self._signal(signal.SIGCONT)
        try:
            return self._pool.submit(function, *arguments, **options).result()
        finally:
            self._signal(signal.SIGSTOP)  # most thread pools spin for a while after their work

    def _signal(self, number: int) -> None:
        if any(child.pid == self._pid for child in multiprocessing.active_children()):
            os.kill(self._pid, number)

    def call(self, path: str, *arguments: Any, **options: Any) -> Any:
        return self._ask(_call, path, *arguments, **options)

    def prepare(self, key: Hashable, path: str, *arguments: Any, **options: Any) -> None:
        """Keep the `Job` that the function returns, in place of the one that had this key."""
        self._ask(_prepare, key, path, *arguments, **options)

    def answer(self, key: Hashable) -> tuple[np.ndarray, float]:
        """The job's answer, and the seconds that it took."""
        return self._ask(_answer, key)

    def time(self, key: Hashable) -> float:
        return self._ask(_time, key)

    def __enter__(self) -> "Worker":
        return self

    def __exit__(self, *_: object) -> None:
        self._signal(signal.SIGCONT)
        self._pool.shutdown()


def alternate(*entrants: tuple[Worker, Hashable], rounds: int = 3) -> list[float]:
    """The median seconds per call of each prepared and warmed job, over rounds in which they take turns."""
    taken = [[worker.time(key) for worker, key in entrants] for _ in range(rounds)]
    return [median(seconds) for seconds in zip(*taken, strict=True)]
