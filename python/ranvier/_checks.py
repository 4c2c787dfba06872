"""Checks of single settings. Each returns the value as a plain Python object, ready for JSON."""

import math
import numbers
from collections.abc import Collection
from typing import Any

import numpy as np

MAX_SIZE = 2**31 - 1


def whole(name: str, value: Any, least: int = 1, most: int = MAX_SIZE) -> int:
    """Return an integer between `least` and `most`."""
    if isinstance(value, bool) or not isinstance(value, (int, np.integer)):
        raise TypeError(f"{name} must be a whole number, got {value!r}")
    if not least <= value <= most:
        raise ValueError(f"{name} must be {f'at least {least}' if value < least else f'at most {most:,}'}, got {value}")
    return int(value)


def number(name: str, value: Any, *, least: float = -3e38, above: float = -math.inf, below: float = 3e38) -> float:
    """Return a float that float32 can hold, within the given bounds."""
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise TypeError(f"{name} must be a number, got {value!r}")
    result = float(value)
    if not math.isfinite(result):
        raise ValueError(f"{name} must be finite, got {result}")
    for holds, words, bound in (
        (result >= least, "at least", least),
        (result > above, "above", above),
        (result < below, "below", below),
    ):
        if not holds:
            raise ValueError(f"{name} must be {words} {bound:g}, got {result:g}")
    return result


def flag(name: str, value: Any) -> bool:
    """Return True or False; a string such as "no" is not taken for either."""
    if not isinstance(value, (int, np.bool_, np.integer)) or value not in (0, 1):
        raise TypeError(f"{name} must be True or False, got {value!r}")
    return bool(value)


def one_of(name: str, value: Any, choices: Collection[str]) -> str:
    """Return the choice that `value` names, in any letter case."""
    if not isinstance(value, str) or value.lower() not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}; got {value!r}")
    return value.lower()
