"""The first-order recurrence behind running means and filters, without a Python step for each row."""

from __future__ import annotations

import numpy as np

from ranvier.power._runs import Floats

BLOCK = 16


def recurrence(decay: Floats, drive: Floats, start: Floats) -> Floats:
    """Return `s` with `s[t] = decay[t] * s[t - 1] + drive[t]` and `s[-1] = start`. No row depends on a later one.

    `decay` has the rank of `drive` and broadcasts against it.
    """
    rows = len(drive)
    if rows <= BLOCK:
        states = np.empty_like(drive)
        for row in range(rows):
            start = states[row] = decay[row] * start + drive[row]
        return states
    # Every block runs from zero at once; what each inherits is the same recurrence over the blocks' last rows.
    decays, drives = _blocks(decay), _blocks(drive)
    local, kept = recurrence(decays, drives, np.zeros_like(drives[0])), np.cumprod(decays, axis=0)
    ends = recurrence(kept[-1], local[-1], start)
    local += kept * np.concatenate([start[None], ends[:-1]])
    return local.swapaxes(0, 1).reshape(-1, *drive.shape[1:])[:rows]


def _blocks(values: Floats) -> Floats:
    """`(rows, ...)` as `(BLOCK, blocks, ...)`, padded with zeros."""
    padded = np.concatenate([values, np.zeros((-len(values) % BLOCK, *values.shape[1:]))])
    return np.ascontiguousarray(padded.reshape(-1, BLOCK, *values.shape[1:]).swapaxes(0, 1))
