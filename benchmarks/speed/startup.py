"""From starting Python to the end of the first epoch of lstm-s, and to the end of the import alone."""

import subprocess
import sys
import time
from pathlib import Path
from statistics import median

from .engines import require
from .markdown import table, times, verdict

TARGET = 5.0
ROUNDS = 3
FIRST_EPOCH = f"""
from {__package__}.engines.{{}} import trainer
from {__package__}.workloads import WORKLOADS
trainer(WORKLOADS["lstm-s"]).run()"""


def _seconds_to_end_of(code: str) -> float:
    """The new process reads the same clock, so its shutdown is not counted."""
    command = [sys.executable, "-c", f"{code}\nimport time\nprint(time.monotonic())"]
    start = time.monotonic()
    return float(subprocess.check_output(command, cwd=Path(__file__).parents[2])) - start


def _medians(*programs: str) -> list[float]:
    rounds = [[_seconds_to_end_of(code) for code in programs] for _ in range(1 + ROUNDS)]
    return [median(seconds) for seconds in zip(*rounds[1:], strict=True)]  # the first round fills the file cache


def run(only: list[str]) -> str:
    require("ranvier", "torch")
    own, peer = _medians(FIRST_EPOCH.format("own"), FIRST_EPOCH.format("pytorch"))
    with_ranvier, with_numpy = _medians("import ranvier", "import numpy")
    first_epoch = [f"{own * 1e3:,.0f}", f"{peer * 1e3:,.0f} PyTorch", f"{times(peer / own)} faster"]
    extra = f"{(with_ranvier - with_numpy) * 1e3:+,.0f} ms"
    rows = [
        ["the end of the first epoch of lstm-s", *first_epoch, f"{TARGET:g}× {verdict(peer / own >= TARGET)}"],
        ["the end of the import", f"{with_ranvier * 1e3:,.0f}", f"{with_numpy * 1e3:,.0f} NumPy", extra, "–"],
    ]
    return table(["From starting Python to", "ranvier, ms", "Beside, ms", "Result", "Target"], rows)
