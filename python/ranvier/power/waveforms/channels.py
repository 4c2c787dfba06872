"""Finding the same channels, in the same units, in records from different recorders."""

from __future__ import annotations

import re
import warnings
from collections.abc import Hashable, Mapping, Sequence

import numpy as np
import pandas as pd

from ranvier.fitting.sequences.batches import Array
from ranvier.power._columns import listed, suggestion

_UNIT = re.compile(r"([mkKM]?)((?i:V|A|W|VA|VAr|Hz))")
_PREFIXES = {"": 1.0, "m": 1e-3, "k": 1e3, "K": 1e3, "M": 1e6}


def _key(name: Hashable) -> str:
    return "".join(str(name).casefold().split())


def analog_channels(table: pd.DataFrame) -> list[str]:
    """Return the names of the numeric columns. Status channels, which are boolean, are not among them."""
    return [str(name) for name, dtype in zip(table.columns, table.dtypes, strict=True) if dtype.kind in "iuf"]


def shared_channels(tables: Mapping[str, pd.DataFrame]) -> list[str]:
    """Return the analog channels of training records.

    One that only some have is left out, with a warning. If most have it, the others are taken to be faulty.
    """
    spellings: dict[str, list[str]] = {}
    holders: dict[str, set[str]] = {}
    for record, table in tables.items():
        names = analog_channels(table)
        for name in names:
            holders.setdefault(_key(name), set()).add(record)
        for key in {_key(name): None for name in names if _key(name) not in spellings}:
            spellings[key] = [name for name in names if _key(name) == key]
    wanted = [name for key, names in spellings.items() if len(holders[key]) > 0.75 * len(tables) for name in names]
    rare = [name for names in spellings.values() for name in names if name not in wanted]
    if not wanted:
        raise ValueError(f"the records share no numeric channel; some have {listed(rare) or 'none'}")
    if rare:
        warnings.warn(f"left out the channels that only some records have: {listed(rare)}", stacklevel=5)
    return wanted


def positions(record: str, table: pd.DataFrame, channels: Sequence[str]) -> list[int]:
    """Return the column of each channel. Letter case and blanks count only where they tell two columns apart."""
    names = [str(name) for name in table.columns.tolist()]
    keys, found = [_key(name) for name in names], []
    for channel in channels:
        among, wanted = (names, channel) if channel in names else (keys, _key(channel))
        if wanted not in among:
            raise ValueError(f"{record} has no channel {channel!r}; {suggestion(channel, set(names) - set(channels))}")
        if among.count(wanted) > 1 or among.index(wanted) in found:
            raise ValueError(f"{record} has no one column that is plainly {channel!r}; it has {listed(names)}")
        found.append(among.index(wanted))
    return found


def units_of(table: pd.DataFrame, columns: Sequence[int]) -> list[str]:
    """Return the units that `read_comtrade` noted for these columns, or "" where there is none."""
    units, names = table.attrs.get("units"), table.columns.tolist()
    return [str(units.get(names[column]) or "").strip() if isinstance(units, Mapping) else "" for column in columns]


def conversions(record: str, channels: Sequence[str], units: Sequence[str], wanted: Sequence[str]) -> Array:
    """Return the factor that takes each channel to the wanted unit, such as 0.001 from V to kV."""
    factors = np.ones(len(channels))
    for index, (channel, unit, target) in enumerate(zip(channels, units, wanted, strict=True)):
        given, goal = _UNIT.fullmatch(unit), _UNIT.fullmatch(target)
        if given and goal:  # recorders spell other units too freely to compare
            if given[2].lower() != goal[2].lower():
                raise ValueError(f"{record} has {channel!r} in {unit}, but the training records have it in {target}")
            factors[index] = _PREFIXES[given[1]] / _PREFIXES[goal[1]]
    return factors
