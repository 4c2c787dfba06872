"""The share of the machine that Linux control groups give this process."""

import math
import os
from collections.abc import Iterator
from pathlib import Path


def cpu_quota(root: Path = Path("/")) -> int:
    """Return the CPU quota in whole cores, or 0 if there is none."""
    quotas = [_numbers(group / "cpu.max") for group in _groups(root, "")]
    quotas += [_numbers(group / "cpu.cfs_quota_us", group / "cpu.cfs_period_us") for group in _groups(root, "cpu")]
    # Rounded down: a thread more than the quota pays for gets all of them throttled.
    return min((max(1, math.floor(quota[0] / quota[1])) for quota in quotas if len(quota) == 2), default=0)


def memory_limit(root: Path = Path("/")) -> int:
    """Return the bytes of memory that the machine has, or that the control group allows if that is less."""
    limits = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")]
    for controller, name in (("", "memory.max"), ("memory", "memory.limit_in_bytes")):
        limits += [limit for group in _groups(root, controller) for limit in _numbers(group / name)]
    return min(limits)


def _groups(root: Path, controller: str) -> Iterator[Path]:
    """Yield this process's group and those above it. Version 2 has one tree, whose controller is ""."""
    for line in _text(root / "proc/self/cgroup").splitlines():
        _, controllers, group = line.split(":", 2)
        if controller in controllers.split(","):
            inner = Path(group.lstrip("/"))
            yield from (root / "sys/fs/cgroup" / controller / level for level in (inner, *inner.parents))


def _numbers(*files: Path) -> list[int]:
    """No limit is written as "max" or -1, and gives no number."""
    return [int(word) for file in files for word in _text(file).split() if word.isdigit()]


def _text(file: Path) -> str:
    try:
        return file.read_text()
    except OSError:
        return ""
