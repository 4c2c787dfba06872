"""How many threads the core uses, and which build it is."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TypedDict

from ranvier._checks import whole
from ranvier._core import core


class Info(TypedDict):
    """What `info` returns."""

    version: str
    instruction_set: str
    threads: int
    openmp: bool


def info() -> Info:
    """Return the version, the instruction set in use, the thread count, and whether the build has OpenMP.

    The environment variable `RANVIER_ISA=avx2` or `baseline`, set before the import, caps the instruction set.
    A build without OpenMP always runs on one thread.
    """
    return {
        "version": core.version,
        "instruction_set": core.instruction_set(),
        "threads": core.thread_count(),
        "openmp": core.openmp,
    }


def set_threads(count: int | None) -> None:
    """Set the thread count for the whole process; `None` brings back the default.

    The default follows `OMP_NUM_THREADS`, threadpoolctl, the affinity mask and a container's CPU quota.
    """
    core.set_threads(0 if count is None else whole("the thread count", count, 1, core.max_threads))


@contextmanager
def threads(count: int) -> Iterator[None]:
    """Use at most `count` threads for the calls that this Python thread makes inside the block.

    >>> with rv.threads(1):
    ...     rv.info()["threads"]
    1
    """
    before = core.lower_thread_cap(whole("the thread count", count, 1, core.max_threads))
    try:
        yield
    finally:
        core.restore_thread_cap(before)
