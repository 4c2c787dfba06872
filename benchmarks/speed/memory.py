"""Resident memory: the peak in training beside PyTorch, at ten times the rows, and over a million steps."""

import re
import time
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any

from .engines import require
from .markdown import among, micros, table, verdict
from .workers import Worker
from .workloads import MEAN, WORKLOADS, Workload

MB = 1e6
PEAK_TARGET = 0.5  # of PyTorch's
GROWTH_LIMIT = 0.5 * MB  # half a byte a step: above the allocator's noise, and below any leak
ROWS = {"mlp-s": 100_000, "lstm-s": 20_000}
LONG_RUNS = ("mlp-s, training", "lstm-s, streaming", "tcn, streaming")
MILLION = 10**6


def _resident(field: str = "VmRSS") -> int:
    return 1024 * int(re.search(rf"{field}:\s+(\d+) kB", Path("/proc/self/status").read_text())[1])


def peak(engine: str, workload: Workload) -> int:
    import_module(f"{__package__}.engines.{engine}").trainer(workload).run()
    return _resident("VmHWM")


def beyond_arrays(workload: Workload, rows: int) -> int:
    from .engines.own import trainer

    job = trainer(workload, steps=rows // workload.batch)
    Path("/proc/self/clear_refs").write_text("5")  # the peak starts again from here
    before = _resident()
    job.run()
    return _resident("VmHWM") - before


def long_run(workload: Workload, activity: str) -> tuple[int, float, float]:
    """Bytes gained over a million steps after a tenth as many, and the seconds per step in the first and last tenth."""
    from .engines.own import network, trainer

    if activity == "training":
        call, arguments, steps = trainer(workload, steps=100).run, (), 100
    else:
        causal = replace(workload, hidden=tuple(layer for layer in workload.hidden if layer != MEAN))
        call, arguments, steps = network(causal).stream().step, (workload.inputs(1)[0, 0],), 1

    def tenth() -> float:
        start = time.perf_counter()
        for _ in range(MILLION // 10 // steps):
            call(*arguments)
        return (time.perf_counter() - start) / (MILLION // 10)

    tenth()
    before = _resident()
    paces = [tenth() for _ in range(10)]
    return _resident() - before, paces[0], paces[-1]


def _afresh(function: str, *arguments: Any) -> Any:
    with Worker() as worker:
        return worker.call(f"memory:{function}", *arguments)


def run(only: list[str]) -> str:
    require("ranvier", "torch")
    peaks, by_rows, growths = [], [], []
    for name in among(WORKLOADS, only):
        own, peer = (_afresh("peak", engine, WORKLOADS[name]) for engine in ("own", "pytorch"))
        peaks.append(
            [name, f"{own / MB:,.0f}", f"{peer / MB:,.0f}", f"{own / peer:.0%}", verdict(own <= PEAK_TARGET * peer)]
        )
    for name in among(ROWS, only):
        rows = ROWS[name]
        few, many = (_afresh("beyond_arrays", WORKLOADS[name], count) for count in (rows, 10 * rows))
        by_rows.append([name, f"{rows:,}", f"{few / MB:.1f}", f"{many / MB:.1f}", f"{(many - few) / (9 * rows):.1f}"])
    for label in among(LONG_RUNS, only):
        name, activity = label.split(", ")
        gained, first, last = _afresh("long_run", WORKLOADS[name], activity)
        growths.append([label, micros(first), micros(last), f"{gained / 1e3:,.0f}", verdict(gained <= GROWTH_LIMIT)])
    return "\n".join(
        [
            table(["Peak in training", "ranvier, MB", "PyTorch, MB", "Share", f"Target {PEAK_TARGET:.0%}"], peaks),
            table(["Beyond the arrays", "Rows", "MB", "At ten times the rows, MB", "Bytes per added row"], by_rows),
            table(["A million steps", "First tenth, µs", "Last tenth, µs", "Gained, kB", "No growth"], growths),
        ]
    )
