"""A single time that is given as an argument."""

import re
from typing import Any

import pandas as pd

_YEAR_LAST = re.compile(r"(?<![\d:./-])\d\d?([./ -])\d\d?\1\d\d")


def timestamp(value: Any) -> pd.Timestamp | None:
    """Return `value` as a stamp, or None if it is not plainly one: pandas would read 10.11.2024 as October."""
    if isinstance(value, str) and _YEAR_LAST.search(value):
        return None
    try:
        stamp = pd.Timestamp(value)
    except ValueError:
        return None
    return stamp if isinstance(stamp, pd.Timestamp) else None
