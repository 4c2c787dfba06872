"""Which columns hold the time, and how they combine."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ranvier.power._columns import listed, require_columns
from ranvier.power.reading.grid import Cells, Grid, is_text, matching, sample
from ranvier.power.reading.numbers import plain_numbers
from ranvier.power.reading.stamps import (
    CLOCK,
    DATE,
    DAY,
    HOUR,
    MINUTE,
    SECOND,
    Stamps,
    Times,
    add_clock,
    add_zones,
    at_clock,
    close_days,
    distinct,
    numbered_days,
    numeric_stamps,
    read_stamps,
    refuse,
    without_drift,
)
from ranvier.power.reading.zones import offset_of

# Column names, as lower-case words with single spaces between them.
_YEAR, _MONTH, _DAY = "year|yr|yyyy|jahr|ano|año|année", "month|mo|mm|monat|mes|mois", "day|dy|dd|tag|dia|día|jour"
_HOUR = r"(?:\w+ )?(?:hour|hr|he|hh|stunde|hora|heure)(?: (?:end|begin|start|of day)\w*)?|hourending|time|hhmm|uhrzeit"
_PERIOD = r"(?:settlement|trading|delivery)? ?(?:period|interval|periodo)(?: id| number)?|sp|half hour"
_MINUTE, _SECOND = "minutes?|min|minuto", "seconds?|sec|sekunde"
_CALENDAR = r".*(?:date|datum|fecha|stamp|epoch|unix).*|day|ds"
_ANY_TIME = rf"{_CALENDAR}|.*(?:time|zeit).*|ts"
_END = r"(?:.* )?(?:end|ending|ended|ende|hourending|endtime|enddate|bis|until|to|he|fin)(?: .*)?"
_ZONE = r"time ?zone|tz|(?:utc )?offset|zeitzone"
_NUMBER = r"[-+]?\d*[.,]?\d+(?:e[-+]?\d+)?"
_NO_DATE = rf"{_NUMBER}|\d*{CLOCK}|\D*"  # a number, a stopwatch's reading or a word
_WITH_YEAR = r"(?:.*\D)?(?:19|20)\d\d(?:\D.*)?"
_PERIODS_PER_DAY = (24, 48, 96, 144, 288)


def take_time(grid: Grid, time: str | Sequence[str] | None, dayfirst: bool | None) -> Stamps | None:
    """Remove the columns that hold the time from `grid`, and return each row's time; None if there are no dates."""
    if time is None:
        names = list(grid.columns)
    else:
        names = [time] if isinstance(time, str) else list(time)
        require_columns(grid.columns, names, "it")
    dated = [name for name in names if _holds_dates(grid.columns[name])]
    parts = [_named(names, part) for part in (_YEAR, _MONTH, _DAY)]
    if not dated and not all(parts):
        dated = [name for name in names if _holds_numbered_dates(name, grid.columns[name], chosen=bool(time))]
        dated = dated or [name for name in names if _holds_odd_dates(name, grid.columns[name], chosen=bool(time))]
    if dated:
        used = [max(dated, key=lambda name: _detail(name, grid.columns[name]))]
        _fill_dates_down(grid, used[0])
        stamps = read_stamps(grid, used[0], dayfirst)
    elif all(parts):
        used = [name for name in parts if name]
        stamps = Stamps(_days_from_parts(grid, used))
    else:
        return None
    if not grid.separator and is_text(grid.columns[used[0]]):
        stamps.wall = without_drift(stamps.wall)
    if stamps.offsets is None and (stamps.wall == stamps.wall.astype("datetime64[D]")).all():
        # A date alone takes its hour from the other columns, even if `time` names only the date.
        others = [name for name in (names if names[1:] else grid.columns) if name not in used]
        stamps = _with_time_of_day(grid, stamps.wall, others, used, chosen=time is not None and len(names) > 1)
    close_days(stamps)
    stamps.ending |= _is(used[-1], _END)
    _take_zone(grid, stamps, used)
    if len(used) > 1 or len(dated) > 1:
        grid.notes.append(f"Took the time from {listed(used)}.")
    ends = [name for name in grid.columns if _is(name, _END) and (name in dated or _holds_clocks(grid.columns[name]))]
    for name in {*used, *ends}:
        del grid.columns[name]
    return stamps


def _detail(name: str, cells: Cells) -> float:
    """Rank columns of dates by how many they tell apart. The end of an interval serves only if no start does."""
    return len(cells[:5000].unique()) * (0.6 if _is(name, _END) else 1)


def _fill_dates_down(grid: Grid, name: str) -> None:
    """A sheet may give the date on each day's first row alone, beside a column of clock readings."""
    dates = grid.columns[name]
    if 2 * dates.null_count > len(dates) and any(map(_holds_clocks, grid.columns.values())):
        grid.columns[name] = pc.fill_null_forward(dates)
        grid.notes.append(f"Filled the empty cells of {name!r} with the date above them.")


def _is(name: str, pattern: str) -> bool:
    words = re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])|[(\[].*", " ", name[:100]).lower())
    return bool(re.fullmatch(pattern, " ".join(words)))


def _named(names: Sequence[str], pattern: str) -> str | None:
    return next((name for name in names if _is(name, pattern)), None)


def _mostly(cells: Cells, pattern: str) -> bool:
    if pa.types.is_nested(cells.type):
        return False
    few, form = sample(cells, 20).to_pylist(), re.compile(pattern, re.IGNORECASE)
    return 2 * sum(bool(form.fullmatch(str(cell)[:100])) for cell in few) >= max(len(few), 1)


def _holds_dates(cells: Cells) -> bool:
    return pa.types.is_timestamp(cells.type) or _mostly(cells, rf"(?:{DATE})(?:[ T,_:].*)?")


def _holds_clocks(cells: Cells) -> bool:
    return _mostly(cells, rf"(?:1899-12-3\d |1900-01-0\d )?{CLOCK}.*")


def _holds_odd_dates(name: str, cells: Cells, chosen: bool) -> bool:
    """Dates in an unknown spelling get an error that shows one, and must not pass for a table without dates."""
    return (chosen or (_is(name, _ANY_TIME) and _mostly(cells, _WITH_YEAR))) and not _mostly(cells, _NO_DATE)


def _holds_numbered_dates(name: str, cells: Cells, chosen: bool) -> bool:
    if not (chosen or _is(name, _ANY_TIME)):
        return False
    few = sample(cells)
    if is_text(few) and _mostly(few, _NUMBER):
        few = few.filter(pa.array(matching(few, _NUMBER)))  # the reader of dates will name the others
    numbers = plain_numbers(few)
    if numbers is None or numeric_stamps(numbers) is None:
        return False
    # Seconds since the start of a run can be as large as serial days, but do not fall on whole minutes of a day.
    minutes = numbers * 1440
    is_serial = (numbers % 1 != 0).any() and np.allclose(minutes, minutes.round(), rtol=0, atol=0.02)
    return bool(numbers.min() > 1e6 or _is(name, _CALENDAR) or (is_serial and (numbers * 10 % 1 > 1e-6).any()))


def _whole_numbers(grid: Grid, name: str, what: str, highest: int) -> NDArray[np.int64]:
    labels, codes = distinct(grid.columns[name].cast(pa.string()))
    matches = [re.fullmatch(r"(?i)(?:he? ?)?([0-9]{1,4})(?:[.,]0*)? ?[x*abh]?", label) for label in labels]
    numbers = np.array([int(match[1]) if match else -1 for match in matches])[codes]
    refuse(grid, name, (numbers < 0) | (numbers > highest), f"which is not {what}")
    return numbers  # type: ignore[no-any-return]


def _days_from_parts(grid: Grid, names: list[str]) -> Times:
    year = _whole_numbers(grid, names[0], "a year", 2200)
    refuse(grid, names[0], year < 1800, "which is not a year of four digits")
    month, day = _whole_numbers(grid, names[1], "a month", 12), _whole_numbers(grid, names[2], "a day", 31)
    days = numbered_days(year * 10_000 + month * 100 + day)
    refuse(grid, names[2], np.isnat(days), "which is not a day of its month")
    return days


def _with_time_of_day(grid: Grid, days: Times, names: list[str], used: list[str], chosen: bool) -> Stamps:
    """Add clock readings, hours or numbered periods to `days`, and their columns to `used`."""
    if not chosen and len(days) > 1 and pd.Index(days).is_unique:
        return Stamps(days)  # one row a day: a column of times is a value, such as the time of the peak
    clocks = [name for name in names if _holds_clocks(grid.columns[name])]
    if clocks:
        used.append(next((name for name in clocks if not _is(name, _END)), clocks[0]))
        return add_clock(grid, used[-1], days)
    period = _named(names, _PERIOD)
    hour = _named([name for name in names if not _is(name, _PERIOD)], _HOUR)
    hour = hour or (names[0] if chosen and not period else None)
    if hour is None and period is None:
        return Stamps(days)
    if hour is None:
        assert period is not None
        used.append(period)
        return _numbered_periods(grid, period, days, _whole_numbers(grid, period, "a period of the day", 300))
    hours = _whole_numbers(grid, hour, "an hour", 2400)
    clock = hours * HOUR
    if hours.max() >= 100:  # 1330 for 13:30
        refuse(grid, hour, hours % 100 >= 60, "which is not a time of day")
        clock = hours // 100 * HOUR + hours % 100 * MINUTE
    elif hours.min() > 0 and not period and (hours.max() == 25 or _has_short_day(days, hours, 24)):
        used.append(hour)
        return _numbered_periods(grid, hour, days, hours)
    refuse(grid, hour, clock > DAY, "which is not an hour")
    stamps = at_clock(days, clock)
    finer = [(_named(names, pattern), unit) for pattern, unit in ((_MINUTE, MINUTE), (_SECOND, SECOND))]
    within = [(name, _whole_numbers(grid, name, "a minute or second", 60) * unit) for name, unit in finer if name]
    if period and not within:  # the quarters of an hour, from 1
        counts = _whole_numbers(grid, period, "a part of an hour", 12)
        within = [(period, counts * (HOUR // max(counts.max(), 1)) - HOUR // max(counts.max(), 1))]
    used += [hour, *(name for name, _ in within)]
    if within:
        past_hour = np.sum([durations for _, durations in within], axis=0)
        if (stamps.ending or _is(hour, _END)) and (past_hour[clock == clock.max()] > 0 * SECOND).any():
            grid.notes.append(f"{hour!r} counts the hours from 1; the index is the start of each interval.")
            return Stamps(days + clock - HOUR + past_hour, ending=bool(past_hour.min() > 0 * SECOND))
        return at_clock(days, clock + past_hour)
    return stamps


def _has_short_day(days: Times, numbers: NDArray[np.int64], per_day: int) -> bool:
    """Say whether a Sunday in a month of clock changes ends an hour early, with no period left out."""
    daily = pd.Series(numbers).groupby(days).agg(["max", "nunique"]).iloc[:-1]
    dates = pd.DatetimeIndex(daily.index)
    is_short = (daily["max"] == per_day - per_day // 24) & (daily["nunique"] == daily["max"])
    return bool((is_short & (dates.day_of_week == 6) & dates.month.isin([3, 4, 9, 10])).any())


def _numbered_periods(grid: Grid, name: str, days: Times, numbers: NDArray[np.int64]) -> Stamps:
    """Read periods counted from midnight, of which a day has fewer or more when the clocks change."""
    if numbers.min() == 0:
        numbers = numbers + 1
    per_day = next(count for count in _PERIODS_PER_DAY if numbers.max() <= count + count // 24)
    if numbers.max() < per_day - per_day // 24:
        raise ValueError(f"the periods in {name!r} end at {numbers.max()}, so their length cannot be told")
    if per_day == 24 and (extra := numbers == 25).any():
        # Some markets keep the clock's numbers, and call the repeated hour 25 wherever it falls.
        daily = pd.Series(numbers).groupby(days).agg(["max", "nunique"]).iloc[1:]
        skips_an_hour = (daily["max"] == 24) & (daily["nunique"] == 23) & (pd.DatetimeIndex(daily.index).month == 3)
        if skips_an_hour.any() or numbers[extra.argmax() - 1] == 2:
            return Stamps(days + np.where(extra, 2, numbers) * HOUR, repeat=extra, ending=True)
    elapsed = (numbers - 1) * (DAY // per_day)
    grid.notes.append(f"{name!r} counts {per_day} periods a day; the index is the start of each.")
    if numbers.max() > per_day or _has_short_day(days, numbers, per_day):
        return Stamps(days, since_midnight=elapsed)
    return Stamps(days + elapsed)


def _take_zone(grid: Grid, stamps: Stamps, used: list[str]) -> None:
    """Give `stamps` the zone in a column of its own, or in a name such as "Time (UTC)"."""
    if stamps.offsets is not None:
        return
    if name := _named([name for name in grid.columns if is_text(grid.columns[name])], _ZONE):
        labels, codes = distinct(grid.columns[name])
        if all(map(offset_of, labels)):
            add_zones(grid, name, stamps, labels, codes)
            used.append(name)
            return
    label = re.search(r"(?<![A-Z])(?:UTC|GMT)(?: ?[-+][\d:]+)?(?![A-Z])", " ".join(used).upper())
    if label and (offset := offset_of(label[0])):
        stamps.offsets = np.full(len(stamps.wall), offset[0] * MINUTE)
