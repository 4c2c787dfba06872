"""Time stamps as whole microseconds: their regular step, and the clock on which they are regular."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import tzinfo

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Ticks = NDArray[np.int64]

SECOND = 10**6
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR
USUAL_UNIT = pd.date_range("2000", periods=1).unit  # of stamps; it depends on the version of pandas


def time_step(index: pd.DatetimeIndex) -> pd.Timedelta:
    """Return the regular step of time stamps that may be out of order, repeated, missing or a little off.

    >>> time_step(pd.to_datetime(["2024-01-01 00:00", "2024-01-01 00:15", "2024-01-01 00:30", "2024-01-01 02:00"]))
    Timedelta('0 days 00:15:00')
    """
    return duration(usual_gap(np.diff(np.sort(ticks(index.dropna()))).astype(np.int64)))


def usual_gap(gaps: Ticks) -> int:
    """Return the commonest of the positive `gaps`, allowing for a logger whose clock wanders."""
    gaps = gaps[gaps > 0]
    if not len(gaps):
        raise ValueError("the table needs at least two different times to show its step")
    median = np.median(gaps)
    if 28 * DAY <= median <= 31 * DAY + HOUR and len(np.unique(np.rint(gaps / DAY))) > 1:
        raise ValueError("the table is monthly, but a forecaster needs steps of equal length, such as hours or days")
    unit = next((unit for unit in (DAY, HOUR, MINUTE, SECOND) if _off(median, unit) <= 0.03 * median), 1)
    if 2 * np.count_nonzero(gaps == median) > len(gaps):
        return int(median)
    rounded = np.rint(gaps / unit).astype(np.int64)
    return commonest(rounded[rounded > 0]) * unit


def _off(value: float, unit: int) -> float:
    """Return the distance to the nearest multiple of `unit`."""
    return abs(value - round(value / unit) * unit)


def commonest(values: Ticks) -> int:
    """Return the value that occurs most often; of several, the least."""
    if (values == values[0]).all():
        return int(values[0])
    distinct, counts = np.unique(values, return_counts=True)
    return int(distinct[counts.argmax()])


def grid_phase(times: Ticks, step: int) -> int:
    """Return how far after a whole step since 1970 the grid of these times lies; a round time if they wander."""
    phases = times % step
    phase = commonest(phases)
    if 2 * np.count_nonzero(phases == phase) >= len(phases):
        return phase
    middle = phase + np.median((phases - phase + step // 2) % step - step // 2)
    unit = next((unit for unit in (step, HOUR, MINUTE, SECOND) if unit <= step and _off(middle, unit) < step / 20), 1)
    return round(float(middle) / unit) * unit % step


def ticks(index: pd.DatetimeIndex) -> Ticks:
    """Return microseconds since 1970: in UTC for stamps with a zone, and as they stand for others."""
    return np.asarray(index.tz_convert(None) if index.tz else index, "datetime64[us]").view(np.int64)


def duration(microseconds: int) -> pd.Timedelta:
    """Return ticks as a `Timedelta`."""
    return pd.Timedelta(microseconds, "us")


def spelled(microseconds: int) -> str:
    """Return a duration as people say it, such as "15 minutes"."""
    units = {"day": DAY, "hour": HOUR, "minute": MINUTE}
    name, unit = next(((name, unit) for name, unit in units.items() if microseconds % unit == 0), ("second", SECOND))
    return f"{microseconds / unit:g} {name}{'' if microseconds == unit else 's'}"


def zone_name(zone: tzinfo | None) -> str | None:
    """Return the name by which pandas finds `zone` again, if it has one."""
    try:
        return None if zone is None or pd.Timestamp(0, tz=str(zone)).tz is None else str(zone)
    except (KeyError, ValueError, OSError):
        return None


@dataclass(frozen=True)
class Clock:
    """Converts between a table's stamps and ticks.

    Hours are evenly spaced in UTC, but local midnights only on the wall clock, which is used if `wall` is set.
    """

    zone: tzinfo | None
    wall: bool

    @classmethod
    def of(cls, index: pd.DatetimeIndex, step: int) -> Clock:
        """Return the clock on which more of `index` is a whole number of steps apart."""
        if index.tz is None or step <= HOUR:
            return cls(index.tz, wall=False)
        on_wall, in_utc = (len(np.unique(ticks(stamps) % step)) for stamps in (index.tz_localize(None), index))
        return cls(index.tz, wall=on_wall < in_utc or (on_wall == in_utc and step >= DAY))

    def ticks(self, index: pd.DatetimeIndex) -> Ticks:
        """Return the ticks of stamps; those without a zone are read as local time."""
        if self.zone is None:
            return ticks(index.tz_localize(None) if index.tz else index)
        if self.wall:
            return ticks(index.tz_convert(self.zone).tz_localize(None) if index.tz else index)
        return ticks(index if index.tz else self._localized(index))

    def stamps(self, values: Ticks) -> pd.DatetimeIndex:
        """Return ticks as stamps in the table's zone."""
        index = pd.DatetimeIndex(values.view("datetime64[us]")).as_unit(USUAL_UNIT)
        if self.zone is None:
            return index
        return self._localized(index) if self.wall else index.tz_localize("UTC").tz_convert(self.zone)

    def stamp(self, value: int) -> pd.Timestamp:
        """Return one tick as a stamp in the table's zone."""
        return self.stamps(np.array([value], np.int64))[0]

    def local(self, values: Ticks, zone: str | None) -> Ticks:
        """Return what a wall clock shows at these ticks, in `zone` or else in the table's own."""
        if self.zone is None:
            return values
        return ticks(self.stamps(values).tz_convert(zone or self.zone).tz_localize(None))

    def _localized(self, index: pd.DatetimeIndex) -> pd.DatetimeIndex:
        return index.tz_localize(self.zone, ambiguous=np.ones(len(index), bool), nonexistent="shift_forward")
