"""One streaming step of lstm-m (LSTM 64 and its head) beside ONNX Runtime with its state fed back."""

import numpy as np

from .engines import Job, require
from .markdown import among, micros, table, times, verdict
from .standings import TOLERANCE
from .workers import Worker, alternate
from .workloads import WORKLOADS

STREAMS = (1, 16, 4096)
TARGET = 2.0  # for one stream
WORKLOAD = WORKLOADS["lstm-m"]


def _samples(streams: int) -> np.ndarray:
    return np.random.default_rng(0).random((streams, WORKLOAD.sample[-1]), dtype=np.float32)


# A job makes two steps, because ONNX Runtime's two sets of state buffers take turns.
def own_job(streams: int) -> Job:
    from .engines.own import network

    step, x = network(WORKLOAD).stream().step, _samples(streams)
    x = x[0] if streams == 1 else x

    def two_steps() -> np.ndarray:
        step(x)
        return step(x)

    return Job(two_steps, two_steps)


def peer_job(streams: int, threads: int | None) -> Job:
    from .engines import onnx_graph, ort

    model, inputs, outputs = onnx_graph.export_step(WORKLOAD, _samples(streams))
    session = ort.session(model, threads)
    there = ort.bound(session, inputs, outputs)
    back = ort.bound(
        session,
        inputs | {"h": outputs["next_h"], "c": outputs["next_c"]},
        outputs | {"next_h": inputs["h"], "next_c": inputs["c"]},
    )
    y = next(iter(outputs.values()))

    def two_steps() -> np.ndarray:
        there()
        back()
        return y

    return Job(two_steps, two_steps)


def run(only: list[str]) -> str:
    require("ranvier", "ort")
    rows = []
    with Worker() as own, Worker(peer=True) as alone, Worker(peer=True) as pooled:
        for streams in map(int, among(map(str, STREAMS), only)):
            own.prepare("step", "streaming:own_job", streams)
            alone.prepare("step", "streaming:peer_job", streams, 1)
            pooled.prepare("step", "streaming:peer_job", streams, None)
            entrants = [(worker, "step") for worker in (own, alone, pooled)]
            first, *others = (worker.answer(key)[0] for worker, key in entrants)
            if not np.abs(others - first).max() <= TOLERANCE["predict-1"] * np.abs(first).max():
                raise SystemExit(f"ranvier and ONNX Runtime disagree on {streams} streams")
            ours, *theirs = (seconds / 2 for seconds in alternate(*entrants, rounds=7))
            speed_up = min(theirs) / ours
            target = f"{TARGET:g}× {verdict(speed_up >= TARGET)}" if streams == 1 else "–"
            rows.append([f"{streams:,}", *map(micros, (ours, *theirs)), times(speed_up), target])
    return table(
        ["Streams", "ranvier, µs", "ONNX Runtime, 1 thread, µs", "All threads, µs", "Speed-up", "Target"], rows
    )
