"""The compiled core, in the build for the best instruction set that this processor runs."""

import importlib
import os
from types import ModuleType
from typing import TYPE_CHECKING

from ranvier._checks import one_of
from ranvier._container import cpu_quota, memory_limit

INSTRUCTION_SETS = ("avx512", "avx2", "baseline")


def _best_build() -> ModuleType:
    cap = one_of("RANVIER_ISA", os.environ.get("RANVIER_ISA") or INSTRUCTION_SETS[0], INSTRUCTION_SETS)
    usable = importlib.import_module("ranvier._builds.baseline.core").usable_instruction_sets()
    best = next(name for name in INSTRUCTION_SETS[INSTRUCTION_SETS.index(cap) :] if name in usable)
    return importlib.import_module(f"ranvier._builds.{best}.core")


if TYPE_CHECKING:
    from ranvier._builds import core
else:
    core = _best_build()

core.set_limits(cpu_quota(), memory_limit())
peak_gflops = core.peak_gflops

__all__ = ["INSTRUCTION_SETS", "core", "peak_gflops"]
