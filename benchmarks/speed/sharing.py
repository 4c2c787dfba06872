"""ranvier with its default threads on a machine that it has to share, over its one-thread time on the idle machine."""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from joblib import Parallel, delayed

from .engines import require
from .markdown import among, micros, table, times, verdict
from .race import job
from .workers import Worker
from .workloads import WORKLOADS

LIMIT = 3.0
LEAD_SECONDS, WINDOW_SECONDS = 0.25, 0.4
JOBS = (
    *(f"{name}, train" for name in ("mlp-s", "mlp-m", "tcn", "lstm-s")),
    *(f"{name}, predict-1" for name in ("mlp-l", "cnn-l", "lstm-l")),
    "mlp-m, predict-256",
)


def pace(label: str, start: float) -> float:
    """Seconds per step or prediction within a window of time that all processes share."""
    name, task = label.split(", ")
    call = job("ranvier", WORKLOADS[name], task).run
    call()
    time.sleep(max(0, start - time.monotonic()))
    calls, began = 0, time.monotonic()
    while (now := time.monotonic()) < start + WINDOW_SECONDS or not calls:
        call()
        calls += 1
    return (now - began) / calls / (WORKLOADS[name].steps if task == "train" else 1)


def _slowest(workers: list[Worker], label: str) -> float:
    start = time.monotonic() + LEAD_SECONDS
    with ThreadPoolExecutor(len(workers)) as pool:
        return max(pool.map(lambda worker: worker.call("sharing:pace", label, start), workers))


def _beside_busy_core(measure: Callable[[], float]) -> float:
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as busy:
        try:
            return measure()
        finally:
            busy.kill()


def _in_joblib(label: str) -> float:
    start = time.monotonic() + LEAD_SECONDS
    return max(Parallel(n_jobs=2)(delayed(pace)(label, start) for _ in range(2)))


def run(only: list[str]) -> str:
    require("ranvier")
    rows = []
    os.environ["OMP_NUM_THREADS"] = "1"
    with Worker() as single:
        del os.environ["OMP_NUM_THREADS"]  # the others take the default, as a user's processes would
        with Worker() as first, Worker() as second:
            for warm_up in (partial(_slowest, [single, first, second]), _in_joblib):  # their imports
                warm_up(JOBS[0])
            for label in among(JOBS, only):
                base, alone = _slowest([single], label), partial(_slowest, [first], label)
                shared = [_beside_busy_core(alone), _slowest([first, second], label), _in_joblib(label)]
                ratios = (times(seconds / base) for seconds in (alone(), *shared))
                rows.append([label, micros(base), *ratios, verdict(max(shared) <= LIMIT * base)])
    heading = ["Idle, 1 thread, µs", "Idle, all threads", "A busy core", "Two processes", "Two joblib workers"]
    return table(["Time taken", *heading, f"Limit {LIMIT:g}×"], rows)
