"""What the accuracy tasks share: their options, a line of results, and the mean over seeds."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import TypeVar

T = TypeVar("T")
Figures = dict[str, float]


@dataclass(frozen=True)
class Options:
    """The command line, as a task sees it."""

    folder: Path
    seeds: Sequence[int]
    peers: bool
    nhits_python: Path | None


@dataclass(frozen=True)
class Result:
    """One method's figures on one task, such as `{"MAPE %": 1.4, "fit s": 20.0}`."""

    method: str
    figures: Figures
    note: str = ""


Task = Callable[[Options], Iterator[Result]]


def timed(action: Callable[[], T]) -> tuple[T, float]:
    """Return what `action` returns, and the seconds that it took."""
    start = time.perf_counter()
    return action(), time.perf_counter() - start


def over_seeds(method: str, run: Callable[[int], Figures], seeds: Sequence[int]) -> Result:
    """Average the figures of `run(seed)`; the note lists the first figure seed by seed."""
    runs = [run(seed) for seed in seeds]
    means = {name: fmean(figures[name] for figures in runs) for name in runs[0]}
    first = next(iter(means))
    return Result(method, means, "by seed: " + ", ".join(f"{figures[first]:.4g}" for figures in runs))
