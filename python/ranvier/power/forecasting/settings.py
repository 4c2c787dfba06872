"""Checks of a forecaster's settings, and the sizes that follow from them and the table."""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterable
from datetime import timedelta
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd

from ranvier.power.forecasting.clock import DAY, duration, spelled
from ranvier.power.forecasting.features import Layout, cycle_steps

Span = int | str | timedelta
Bounds = tuple[float | None, float | None]

MAX_STEPS = 1_000_000  # of a horizon or a look-back
MAX_QUANTILES = 199
MAX_MEMBERS = 100
MIN_VALUES = 12
LOOKBACK_CYCLES = 14


def names(value: Hashable | Iterable[Hashable] | None) -> list[Hashable]:
    """Return one column name, or several, as a list."""
    if value is None:
        return []
    return [name(each) for each in (value if isinstance(value, Iterable) and not isinstance(value, str) else [value])]


def name(value: Any) -> Hashable:
    """Return a column name that a saved file can hold."""
    plain = value.item() if isinstance(value, np.generic) else value
    if not isinstance(plain, (str, int)):
        raise ValueError(f"a column must be named by text or a whole number, not {value!r}")
    return plain


def count(setting: str, value: Any, least: int, most: int) -> int | None:
    """Return a whole number within limits, or None."""
    if value is None:
        return None
    if isinstance(value, bool) or not isinstance(value, Integral) or not least <= int(value) <= most:
        raise ValueError(f"{setting} must be a whole number from {least} to {most:,}, not {value!r}")
    return int(value)


def span(setting: str, value: Any) -> int | str | None:
    """Return a number of steps, or a duration as text."""
    if isinstance(value, str) and value.strip().isdecimal():
        value = int(value)
    if not isinstance(value, (str, timedelta, np.timedelta64)):
        return count(setting, value, 1, MAX_STEPS)
    text = re.sub(r"(?<=[\d ])[dwH]\b", lambda unit: unit[0].swapcase(), value) if isinstance(value, str) else value
    try:
        if re.search("[A-Za-z:]", str(text)) and pd.Timedelta(text) > pd.Timedelta(0):
            return text if isinstance(text, str) else str(pd.Timedelta(text))
    except (ValueError, OverflowError):
        pass
    raise ValueError(f"{setting} must be a number of steps or a duration such as '36h' or '2D', not {value!r}")


def steps(setting: str, value: int | str, step: int) -> int:
    """Return what `span` gave as a number of steps."""
    if isinstance(value, int):
        return value
    whole, rest = divmod(pd.Timedelta(value), duration(step))
    if rest or whole > MAX_STEPS:
        problem = "not a whole number of" if rest else f"more than {MAX_STEPS:,}"
        raise ValueError(f"{setting}={value!r} is {problem} steps of {spelled(step)}")
    return int(whole)


def quantiles(value: Any) -> tuple[float, ...]:
    """Return distinct levels in rising order."""
    levels = [] if value is None else list(value) if isinstance(value, Iterable) else [value]
    if len(levels) > MAX_QUANTILES or not all(isinstance(each, Real) and 0 < float(each) < 1 for each in levels):
        raise ValueError(f"quantiles must be up to {MAX_QUANTILES} numbers between 0 and 1, not {value!r}")
    return tuple(sorted({round(float(each), 6) for each in levels}))  # 0.1 * 3 is the column "q0.3"


def bounds(value: Any) -> Bounds:
    """Return the least and the greatest value, with None for no limit."""
    try:
        low, high = (None if each is None else float(each) for each in ((None, None) if value is None else value))
        least, greatest = limits((low, high))
        if least < greatest:
            return (least if np.isfinite(least) else None, greatest if np.isfinite(greatest) else None)
    except (TypeError, ValueError):
        pass
    raise ValueError(f"bounds must be (least, greatest), with None for no limit, not {value!r}")


def limits(value: Bounds) -> tuple[float, float]:
    """Return bounds with infinities for None."""
    return -np.inf if value[0] is None else value[0], np.inf if value[1] is None else value[1]


def layout(step: int, horizon: int | str | None, lookback: int | str | None, length: int, values: int) -> Layout:
    """Return the sizes for a table whose longest series spans `length` steps, and that has `values` target values."""
    if values < MIN_VALUES:
        raise ValueError(f"the table has {values} target values, but a forecaster needs at least {MIN_VALUES}")
    cycle = cycle_steps(step)
    usual = cycle if step <= DAY else 4
    ahead = max(1, min(usual, length // 4)) if horizon is None else steps("horizon", horizon, step)
    if length < 2 * ahead:
        raise ValueError(
            f"the table spans {length:,} steps of {spelled(step)}, "
            f"but a horizon of {ahead:,} needs at least {2 * ahead:,}: give more history or a shorter horizon"
        )
    if lookback is not None:
        return Layout(step, ahead, steps("lookback", lookback, step))
    whole_cycles = min(LOOKBACK_CYCLES, length // 2 // cycle)
    return Layout(step, ahead, min(whole_cycles * cycle or length // 2, MAX_STEPS))
