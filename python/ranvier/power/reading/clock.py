"""From what the clock showed to the instant at which each interval starts."""

import datetime as dt
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ranvier.power.reading.grid import counted
from ranvier.power.reading.stamps import HOUR, Stamps, Times
from ranvier.power.reading.zones import zone_with

Flags = NDArray[np.bool_]


def interval_starts(
    stamps: Stamps, zone: dt.tzinfo | None, table: pd.DataFrame, series: NDArray[Any], notes: list[str]
) -> pd.DatetimeIndex:
    """Return the start of each row's interval; NaT for an empty row at a time that does not exist.

    `series` numbers each row's series, as each passes through the repeated autumn hour on its own.
    """
    wall = stamps.wall
    if stamps.since_midnight is not None:
        if zone is None:
            raise ValueError(
                'some of its days have 23 or 25 hours; give the zone of its clock, such as timezone="Europe/London"'
            )
        midnights = pd.DatetimeIndex(wall).tz_localize(zone, np.ones(len(wall), bool), "shift_forward")
        return midnights + pd.TimedeltaIndex(stamps.since_midnight)
    if zone is not None and stamps.offsets is None:
        return _LocalClock(stamps, zone, table, series, notes).starts()
    times = pd.DatetimeIndex(wall)
    if stamps.offsets is not None:
        times = pd.DatetimeIndex(wall - stamps.offsets).tz_localize("UTC")
        if zone is None and not isinstance(zone := stamps.zone, dt.tzinfo):
            zone = zone_with(times, stamps.offsets, stamps.zone)
            notes.append(f"Its times fit the zone {zone}, in which they are shown (timezone=).")
        times = times.tz_convert(zone)
    if stamps.ending:
        notes.append(_ending_note(step := _usual_step(wall), "are"))
        return times - step
    return times


def _usual_step(wall: Times) -> np.timedelta64:
    steps = np.diff(np.sort(wall.astype(np.int64), kind="stable"))
    return np.timedelta64(int(pd.Series(steps[steps > 0]).mode()[0]), "us") if steps.any() else HOUR


def _ending_note(step: np.timedelta64, verb: str) -> str:
    kind = "hour-ending" if step == HOUR else f"interval-ending ({pd.Timedelta(step).to_pytimedelta()})"
    return f"The stamps {verb} {kind}; the index is the start of each interval."


class _LocalClock:
    """Stamps without offsets, on a clock that skips an hour in spring and repeats one in autumn."""

    def __init__(
        self, stamps: Stamps, zone: dt.tzinfo, table: pd.DataFrame, series: NDArray[Any], notes: list[str]
    ) -> None:
        self.stamps, self.zone, self.table, self.series, self.notes = stamps, zone, table, series, notes
        self.filled = np.array(table.select_dtypes("number").notna().any(axis=1), bool)
        if not self.filled.any():
            self.filled[:] = True

    def starts(self) -> pd.DatetimeIndex:
        wall, ending = self.stamps.wall, self.stamps.ending
        skipped, doubled = self._misfits(wall)
        step = _usual_step(wall)
        if not (ending or skipped or doubled) or (not ending and (step > HOUR or any(self._misfits(wall - step)))):
            times = self._localize(wall)
        else:
            self.notes.append(_ending_note(step, "are" if ending else "fit the clock changes only as"))
            # The hour before a change may end at the clock's old reading or at its new one; files do either.
            if self._misfits(wall - step)[1] <= doubled:
                times, other = self._localize(wall - step), self._passes(wall)[0] - step
            else:
                times, other = self._localize(wall) - step, self._passes(wall - step)[0]
            free = ~pd.MultiIndex.from_arrays([self.series, other])[times.isna()].isin(
                pd.MultiIndex.from_arrays([self.series, times])
            )
            movable = np.zeros(len(wall), bool)
            movable[times.isna()] = free
            times = times.where(~(movable & self.filled), other)
        if (lost := self.filled & times.isna()).any():
            raise ValueError(
                f"it has values at {pd.Timestamp(wall[lost.argmax()])}, a time that the clocks of {self.zone} skipped; "
                'if its clock never changes, leave the zone out or give an offset, such as timezone="UTC-05:00"'
            )
        if times.hasnans:
            self.notes.append(f"Dropped {counted(int(np.sum(times.isna())), 'empty row')} at times the clocks skipped.")
        return times

    def _passes(self, wall: Times) -> tuple[pd.DatetimeIndex, pd.DatetimeIndex]:
        """Return the first and the last instant at which the clock showed `wall`; NaT if it never did."""
        summer, winter = (
            pd.DatetimeIndex(wall).tz_localize(self.zone, np.full(len(wall), is_summer), "NaT")
            for is_summer in (True, False)
        )
        return summer.where(summer <= winter, winter), winter.where(summer <= winter, summer)

    def _misfits(self, wall: Times) -> tuple[int, int]:
        """Count the rows at times that the clock skipped, and the conflicting rows at times that it showed once."""
        first, last = self._passes(wall)
        keys = pd.DataFrame({"series": self.series, "wall": wall})
        repeated = keys.duplicated(keep=False).to_numpy() & (first == last) & self.filled
        variants = keys[repeated].assign(content=self._content(repeated)).drop_duplicates()
        return int((self.filled & first.isna()).sum()), int(variants.duplicated(["series", "wall"]).sum())

    def _content(self, rows: Flags) -> NDArray[Any]:
        numbers = self.table[rows].select_dtypes("number").assign(_=0)
        return pd.util.hash_pandas_object(numbers, index=False).to_numpy()

    def _localize(self, wall: Times) -> pd.DatetimeIndex:
        first, last = self._passes(wall)
        twice = first < last
        if not twice.any():
            return first
        rows = pd.DataFrame({"series": self.series[twice], "wall": wall[twice], "content": self._content(twice)})
        rows.index = pd.Index(np.flatnonzero(twice))
        steps = np.diff(wall[np.argsort(self.series, kind="stable")]).astype(np.int64)
        if (steps < 0).sum() > 2 * (steps > 0).sum():  # newest first
            rows = rows[::-1]
        second, marks, lone = np.zeros(len(wall), bool), self.stamps.repeat, 0
        for _, night in rows.groupby(["series", rows["wall"].dt.floor("D")]):
            if marks is not None and marks[night.index].any() and not marks[~twice].any():
                second[night.index] = marks[night.index]
            else:
                second[night.index] = _second_pass(night)
            lone += not second[night.index].any()
        if lone:
            self.notes.append(
                f"On {counted(lone, 'night')} the repeated hour is there once, and is taken as the first."
            )
        if second.any():
            self.notes.append(f"Placed {counted(int(second.sum()), 'row')} in the repeated hour of a clock change.")
        return first.where(~second, last)


def _second_pass(night: pd.DataFrame) -> Flags:
    """Return which rows of one repeated hour, in the file's order, belong to its second pass."""
    falls_back = np.diff(night["wall"].to_numpy()).astype(np.int64) <= 0
    if falls_back.sum() <= 1:
        return np.concatenate([[False], falls_back.cumsum() > 0])
    by_time = night.groupby("wall")["content"]
    is_pair = by_time.transform("size") == 2
    return np.asarray(np.where(is_pair, by_time.cumcount() == 1, night["content"] != by_time.transform("first")))
