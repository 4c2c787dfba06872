"""Print ranvier's accuracy and fit time on public data, beside its peers. docs/accuracy.md has the protocols."""

from __future__ import annotations

import argparse
import importlib
from pathlib import Path

from benchmarks.accuracy.harness import Options, Result, Task

# Task -> the module whose function of that name runs it. Modules load on demand, so one task needs only its own peers.
TASKS = {
    "isone": "forecasting",
    "wind": "forecasting",
    "solar": "forecasting",
    "etth1": "forecasting",
    "motor": "waveforms",
    "acsf1": "waveforms",
    "italy": "waveforms",
    "line_faults": "waveforms",
    "battery": "estimation",
    "voltages": "estimation",
    "skab": "monitoring",
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.accuracy", description=__doc__)
    parser.add_argument("folder", type=Path, help="the folder that holds the data sets")
    parser.add_argument("--only", nargs="+", choices=TASKS, default=list(TASKS), help="the tasks to run")
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2], help="ranvier's figures are their mean")
    parser.add_argument("--no-peers", action="store_true", help="leave out the other libraries")
    parser.add_argument("--nhits-python", type=Path, help="the Python of an environment that has neuralforecast")
    arguments = parser.parse_args()
    if not arguments.folder.is_dir():
        parser.error(f"there is no folder {arguments.folder}")
    options = Options(arguments.folder, arguments.seeds, not arguments.no_peers, arguments.nhits_python)

    for name in arguments.only:
        task: Task = getattr(importlib.import_module(f"benchmarks.accuracy.{TASKS[name]}"), name)
        print(f"\n{name}: {(task.__doc__ or '').strip().splitlines()[0]}", flush=True)
        for result in task(options):
            print(_line(result), flush=True)


def _line(result: Result) -> str:
    figures = "".join(f"{name} {value:<9.4g} " for name, value in result.figures.items())
    return f"  {result.method:<28}{figures}{result.note}".rstrip()


if __name__ == "__main__":
    main()
