"""The race: every engine on every workload, in alternating rounds. The result is plain data, ready for JSON."""

import os
import platform
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import ExitStack
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from .engines import ENGINES, Job
from .workers import Worker
from .workloads import Workload

TASKS = {"train": 0, "predict-1": 1, "predict-256": 256}  # rows per prediction
FAR_BEHIND = 2.5  # times the fastest peer: such an engine gets no third round
LONG_CALL = 0.4  # seconds: the warm-up call of an engine that is far behind then stands for its only round
LONG_TASK = 3.0  # seconds: rounds after the third are left out once a task has taken this long

Entries = dict[str, dict[str, Any]]  # by engine: "seconds" (one per round) and "answer", or "skipped" or "failed"
Rivals = dict[tuple[str, str], str | None]  # an engine for each workload and task


def job(name: str, workload: Workload, task: str) -> Job:
    """Runs in the engine's worker."""
    engine = ENGINES[name]
    module = import_module(f"{__package__}.engines.{engine.module}")
    if task == "train":
        return module.trainer(workload, **engine.options)
    predictor = module.predictor(workload, workload.inputs(TASKS[task]), **engine.options)
    predictor.run()  # a first call allocates, and can take ten times as long as the next
    return predictor


def version(package: str) -> str:
    return str(import_module(package).__version__).split("-")[0]


def core() -> tuple[dict[str, Any], float]:
    """Runs in a worker, where the cap on the instruction set holds."""
    from ranvier import _core, info

    return info(), _core.peak_gflops()


def machine() -> dict[str, Any]:
    names = (line.split(":")[1] for line in Path("/proc/cpuinfo").read_text().splitlines() if "model name" in line)
    return {
        "cpu": next(names, platform.machine()).strip(),
        "threads": len(os.sched_getaffinity(0)),
        "cap": os.environ.get("RANVIER_ISA"),
        "python": platform.python_version(),
    }


def _digest(answer: np.ndarray) -> list[float]:
    """Few enough numbers to store, yet every row counts: some rows whole, and the mean of all."""
    rows = answer.reshape(len(answer), -1) if answer.ndim else answer.reshape(1, 1)
    return [float(f"{value:.7g}") for value in (*rows[::85].ravel(), *rows.mean(0))]


class Race(ExitStack):
    def __init__(self, engines: list[str], tasks: list[str], rounds: int, rivals: Rivals | None = None) -> None:
        """With `rivals`, ranvier meets only the one named for each workload and task."""
        super().__init__()
        self.tasks, self.rounds, self.rivals = tasks, rounds, rivals
        self.missing = {name: ENGINES[name].missing for name in engines if ENGINES[name].missing}
        self.workers = {name: self._start(name) for name in engines if name not in self.missing}

    def _start(self, name: str) -> Worker:
        return self.enter_context(Worker(peer=name != "ranvier"))

    def _failure(self, name: str, error: Exception) -> dict[str, Any]:
        """One engine's trouble with one workload is reported, and the race goes on."""
        if isinstance(error, NotImplementedError):
            return {"skipped": str(error)}
        if isinstance(error, BrokenProcessPool):
            self.workers[name] = self._start(name)
        print(f"{name} failed: {error.__cause__ or error}", file=sys.stderr)
        return {"failed": f"{type(error).__name__}: {error}".splitlines()[0]}

    def _enters(self, name: str, workload: Workload, task: str) -> bool:
        invited = self.rivals is None or name in ("ranvier", self.rivals.get((workload.name, task)))
        return invited and (ENGINES[name].trains if task == "train" else ENGINES[name].predicts)

    def prepare(self, workload: Workload, at_once: int) -> dict[str, Entries]:
        """Build and compile in several workers side by side; nothing is being timed meanwhile."""
        entries: dict[str, Entries] = {task: {} for task in self.tasks}

        def prepare_engine(name: str) -> None:
            for task in self.tasks:
                if self._enters(name, workload, task):
                    try:
                        self.workers[name].prepare(task, "race:job", name, workload, task)
                        entries[task][name] = {"seconds": []}
                    except Exception as error:
                        entries[task][name] = self._failure(name, error)

        with ThreadPoolExecutor(at_once) as pool:
            list(pool.map(prepare_engine, sorted(self.workers, key=lambda name: name != "torch-compile")))
        return {task: {name: found[name] for name in ENGINES if name in found} for task, found in entries.items()}

    def _warm_up(self, task: str, entries: Entries) -> dict[str, float]:
        durations = {}
        for name in [name for name, entry in entries.items() if "seconds" in entry]:
            try:
                answer, durations[name] = self.workers[name].answer(task)
                entries[name]["answer"] = _digest(answer)
            except Exception as error:
                entries[name] = self._failure(name, error)
        return durations

    def _measure(self, task: str, entries: Entries, steps: int) -> None:
        def contenders(times: dict[str, float]) -> list[str]:
            best = min((seconds for name, seconds in times.items() if name != "ranvier"), default=np.inf)
            return [name for name, seconds in times.items() if name == "ranvier" or seconds <= FAR_BEHIND * best]

        first = self._warm_up(task, entries)
        running = [name for name in first if first[name] < LONG_CALL or name in contenders(first)]
        for name in first.keys() - running:
            entries[name]["seconds"].append(first[name] / steps)
        start = time.perf_counter()
        for number in range(self.rounds):
            if number >= 3 and time.perf_counter() - start > LONG_TASK:
                break
            for name in reversed(running) if number % 2 else running:
                entries[name]["seconds"].append(self.workers[name].time(task) / steps)
            if number:
                running = contenders({name: min(entries[name]["seconds"]) for name in running})

    def _probe(self, machine: dict[str, Any]) -> None:
        """The peak is the best of many readings, and the worst of them tells how steady the machine was."""
        if "ranvier" in self.workers:
            machine["ranvier"], gflops = self.workers["ranvier"].call("race:core")
            machine["core_gflops"] = max(gflops, machine.get("core_gflops", gflops))
            machine["least_core_gflops"] = min(gflops, machine.get("least_core_gflops", gflops))

    def run(self, workloads: list[Workload]) -> Iterator[dict[str, Any]]:
        """Give the result so far after each workload."""
        result: dict[str, Any] = {"machine": machine(), "missing": self.missing, "versions": {}, "workloads": {}}
        result["rematch"] = self.rivals is not None
        self._probe(result["machine"])
        for workload in workloads:
            start = time.perf_counter()
            tasks = self.prepare(workload, result["machine"]["threads"])
            prepared = time.perf_counter()
            for task, entries in tasks.items():
                self._measure(task, entries, workload.steps if task == "train" else 1)
            self._probe(result["machine"])
            flops = {task: TASKS[task] * workload.row_flops or workload.step_flops for task in tasks}
            described = {"network": str(workload), "group": workload.group, "steps": workload.steps, "flops": flops}
            result["workloads"][workload.name] = described | {"tasks": tasks}
            for name in self.workers.keys() - {"ranvier"} - result["versions"].keys():
                result["versions"][name] = self.workers[name].call("race:version", ENGINES[name].packages[0])
            spent = f"built in {prepared - start:.1f} s, timed in {time.perf_counter() - prepared:.1f} s"
            print(f"{workload.name}: {spent}", file=sys.stderr)
            yield result
