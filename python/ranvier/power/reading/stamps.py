"""One column of dates, clock readings or both into numbers."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ranvier.power.reading.grid import Cells, Grid, flags, is_text, matching, quoted, sample
from ranvier.power.reading.numbers import plain_numbers
from ranvier.power.reading.zones import offset_of

Times = NDArray[np.datetime64]
Durations = NDArray[np.timedelta64]

SECOND = np.timedelta64(1_000_000, "us")
MINUTE, HOUR, DAY = 60 * SECOND, 3600 * SECOND, 86400 * SECOND

_WEEKDAY = r"(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? +"
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
DATE = (
    rf"(?:{_WEEKDAY})?(?:(?:\d{{4}}|\d\d?)(?:-\d\d?-|/\d\d?/|\. ?\d\d?\. ?)(?:\d{{4}}|\d\d?)\.?"
    rf"|(?:\d{{4}}|\d\d?)\.?[- /]?{_MONTH}[- /,]*\d{{1,4}}|{_MONTH}[- /]\d\d?,?[- /]\d{{2,4}}"
    rf"|(?:19|20)\d\d-[01]\d|{_MONTH}[- ]\d{{4}}|(?:19|20)\d{{6}}[ T:]\d\d?(?::?\d\d){{1,2}}Z?)"
)
CLOCK = r"\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?"

_PARTS = r"(?s)^(?P<date>[^:]*?(?:\d{4}:)?)(?P<clock>\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?)(?P<suffix>.*)$"
_RANGE_END = r"(?i)(?: +(?:-|to|bis) +| *– *|/\d).*"
_SUFFIX = re.compile(r"(?:(?P<half>[ap])\.?m\.?)? *(?:(?P<repeat>dst|\*|x|b)|a|\(?(?P<zone>.*?)\)?)", re.IGNORECASE)
_PLAIN_FORMATS = ("%Y-%m-%d", "%Y%m%d", "%d-%b-%Y", "%b-%d-%Y", "%Y-%b-%d", "%d-%b-%y", "%b-%d-%y", "%Y-%m", "%b-%Y")
_UNIX_SECONDS = (3e8, 4.2e9)  # 1979 to 2103
_SERIAL_DAYS = (25_569, 73_051)  # 1970 to 2100, counted from 1899-12-30


@dataclass
class Stamps:
    """The time of each row, as far as the file tells it."""

    wall: Times  # what the clock showed
    offsets: Durations | None = None  # from UTC
    zone: Any = None  # the zone that the file names or hints at
    repeat: NDArray[np.bool_] | None = None  # marked as the second pass through the autumn hour
    ending: bool = False  # each stamp is the end of its interval
    since_midnight: Durations | None = None  # time that has passed since `wall`, on days of 23 or 25 hours too


def read_stamps(grid: Grid, name: str, dayfirst: bool | None) -> Stamps:
    """Read a column of dates, with or without clock readings and zones."""
    cells = grid.columns[name]
    refuse(grid, name, flags(cells.is_null()), "so the row has no time")
    if pa.types.is_timestamp(cells.type):
        times = pd.DatetimeIndex(cells.to_pandas()).as_unit("us")
        wall = times.tz_localize(None).to_numpy()
        return Stamps(wall, None if times.tz is None else wall - times.tz_convert(None).to_numpy(), times.tz)
    if plain_numbers(sample(cells)) is not None and (numbers := plain_numbers(cells)) is not None:
        stamps = numeric_stamps(numbers)
        refuse(grid, name, np.full(len(cells), stamps is None), "and such numbers are not dates")
        assert stamps is not None
        return stamps
    refuse(grid, name, np.full(len(cells), not is_text(cells)), "which is not a date")
    if matching(sample(cells), r"\d{4}-\d\d-\d\d(?:[ T](?:[01]\d|2[0-3]):[\d:.]+)?").all():
        try:
            return Stamps(cells.cast(pa.timestamp("us")).to_numpy(zero_copy_only=False))
        except pa.ArrowInvalid:
            pass  # 24:00 or a mistake, which the general way reads or names
    if matching(cells[:1], r"\d{8}[ T:]\d{4}(?:\d\d)?Z?").all():
        cells = pc.replace_substring_regex(cells, r"^(\d{8})[ T:](\d\d)(\d\d)", r"\1 \2:\3:")
        cells = pc.replace_substring_regex(cells, r":(Z?)$", r"\1")
    parts = pc.extract_regex(cells, _PARTS)
    dates = pc.if_else(parts.is_valid(), parts.field("date"), cells)
    return _with_clock(grid, name, _read_dates(grid, name, dates, dayfirst), parts)


def add_clock(grid: Grid, name: str, days: Times) -> Stamps:
    """Add a column of clock readings, such as 13:30 or 1:30 PM - 1:45 PM, to each row's day."""
    parts = pc.extract_regex(grid.columns[name], _PARTS)
    refuse(grid, name, flags(parts.is_null()), "which is not a time of day")
    return _with_clock(grid, name, days, parts)


def add_zones(grid: Grid, name: str, stamps: Stamps, labels: list[str], codes: NDArray[Any]) -> None:
    """Give `stamps` the offsets of `labels[codes]`, such as EST or +01:00."""
    known = [offset_of(label) for label in labels]
    unknown = np.array([offset is None for offset in known])[codes]
    refuse(grid, name, unknown, "whose zone is missing or unknown")
    stamps.offsets = np.array([offset[0] if offset else 0 for offset in known])[codes] * MINUTE
    stamps.zone = next((offset[1] for offset in known if offset and offset[1]), None)


def numeric_stamps(numbers: NDArray[np.float64]) -> Stamps | None:
    """Read 20240131 and longer runs of digits, Unix time and spreadsheet serial days; None for other numbers."""
    if not len(numbers) or not np.isfinite(numbers).all():
        return None
    low, high = numbers.min(), numbers.max()
    digits = len(f"{high:.0f}")
    if digits in (8, 10, 12, 14) and 19 <= low / 10 ** (digits - 2) <= high / 10 ** (digits - 2) < 21:
        whole = numbers.astype(np.int64) * 10 ** (14 - digits)
        days = numbered_days(whole // 10**6)
        hours, minutes, seconds = whole // 10**4 % 100, whole // 100 % 100, whole % 100
        if not np.isnat(days).any() and hours.max() <= 24 and max(minutes.max(), seconds.max()) < 60:
            return at_clock(days, hours * HOUR + minutes * MINUTE + seconds * SECOND)
    for per_second in (1, 1e3, 1e6, 1e9):
        if _UNIX_SECONDS[0] <= low / per_second <= high / per_second <= _UNIX_SECONDS[1]:
            wall = np.round(numbers * (1e6 / per_second)).astype(np.int64).astype("datetime64[us]")
            return Stamps(wall, np.zeros(len(wall), "timedelta64[us]"))
    if _SERIAL_DAYS[0] <= low <= high <= _SERIAL_DAYS[1]:
        milliseconds = np.round((numbers - _SERIAL_DAYS[0]) * 86_400_000).astype(np.int64)
        return Stamps(without_drift((milliseconds * 1000).astype("datetime64[us]")))
    return None


def numbered_days(numbers: NDArray[np.int64]) -> Times:
    """Read numbers such as 20240131; NaT where there is no such day."""
    codes, days = pd.factorize(numbers)
    return pd.to_datetime(days.astype(str), format="%Y%m%d", errors="coerce").as_unit("us").to_numpy()[codes]


def at_clock(days: Times, clock: Durations) -> Stamps:
    """A day that runs to 24:00 and has no 00:00 is stamped by the ends of its intervals."""
    return Stamps(days + clock, ending=bool((clock == DAY).any() and clock.min() > 0 * SECOND))


def close_days(stamps: Stamps) -> None:
    """Read 00:00 as 24:00 in a file that puts it last among the rows of its date."""
    days = stamps.wall.astype("datetime64[D]")
    is_midnight = stamps.wall == days
    edges = np.flatnonzero(np.diff(is_midnight))  # rows before a run of midnights, and rows that end one, in turn
    before, last = edges[::2], edges[1::2]
    if is_midnight[0] or not len(before) or (days[last + 1] == days[last]).any():
        return
    if (stamps.wall[before] - days[before + 1] >= 18 * HOUR).all() and (days[before] == days[before + 1]).all():
        stamps.wall, stamps.ending = stamps.wall + is_midnight * DAY, True


def without_drift(wall: Times) -> Times:
    """Spreadsheets hold times as fractions of a day, so that 01:00 comes back as 00:59:59.995."""
    rounded = (wall + MINUTE // 2).astype("datetime64[m]").astype("datetime64[us]")
    is_drift = (abs(rounded - wall) <= SECOND // 2).all() and len(pd.unique(rounded)) == len(pd.unique(wall))
    return rounded if is_drift else wall


def distinct(cells: Cells) -> tuple[list[str], NDArray[Any]]:
    """Return the distinct texts of a column, and each row's place among them."""
    encoded = pc.fill_null(cells, "").dictionary_encode()
    return encoded.dictionary.to_pylist(), encoded.indices.to_numpy()


def refuse(grid: Grid, name: str, wrong: NDArray[np.bool_], reason: str) -> None:
    """Raise for the first `wrong` cell of a column, if there is one."""
    if wrong.any():
        raise ValueError(f"{grid.place(name, int(wrong.argmax()))}, {reason}")


def _with_clock(grid: Grid, name: str, days: Times, parts: Cells) -> Stamps:
    clocks, codes = distinct(parts.field("clock"))
    fields = np.array(
        [[*clock.replace(",", ".").split(":"), 0, 0][:3] if clock else [0] * 3 for clock in clocks], float
    )
    seconds = fields @ [3600, 60, 1]
    refuse(grid, name, ((seconds > 86400) | (fields[:, 1:] >= 60).any(axis=1))[codes], "which is not a time of day")
    clock = np.round(seconds * 1e6).astype("timedelta64[us]")[codes]

    ends = parts.field("suffix")
    tight = sample(ends).unique()
    # -05:00 is an offset from UTC, unless it changes from row to row: then it is the end of a range.
    is_range = len(tight) > 2 and matching(tight, r"(?: ?[ap]m)? ?-\d.*").all()
    labels, codes = distinct(pc.replace_substring_regex(ends, r"-.*" if is_range else _RANGE_END, ""))
    suffixes = [_SUFFIX.fullmatch(" ".join(label.split())) for label in labels]
    half, repeat, zones = (
        [(suffix[part] or "").upper() if suffix else "" for suffix in suffixes] for part in ("half", "repeat", "zone")
    )
    if any(half):
        halves = np.array(half)[codes]
        clock = np.where(halves == "", clock, clock % (12 * HOUR) + (halves == "P") * 12 * HOUR)
    stamps = at_clock(days, clock)
    stamps.repeat = np.array(repeat)[codes] != "" if any(repeat) else None
    # Labels such as CET on the rows of a clock change alone add nothing to the order of those rows.
    if any(zones) and (all(zones) or not all((offset_of(zone) or (0, None))[1] for zone in zones if zone)):
        add_zones(grid, name, stamps, zones, codes)
    return stamps


def _read_dates(grid: Grid, name: str, cells: Cells, dayfirst: bool | None) -> Times:
    labels, codes = distinct(cells)
    spelled = pd.Index([_respelled(label) for label in labels], dtype=object)

    def read(*formats: str) -> Times:
        days = np.full(len(spelled), np.datetime64("NaT", "us"))
        for spelling in formats:
            if (unread := np.isnat(days)).any():
                days[unread] = pd.to_datetime(spelled[unread], format=spelling, errors="coerce").as_unit("us")
        return days

    readings = {True: read("%d-%m-%Y", "%d-%m-%y"), False: read("%m-%d-%Y", "%m-%d-%y")}
    plain = read(*_PLAIN_FORMATS)
    readings = {first: np.where(np.isnat(plain), days, plain) for first, days in readings.items()}
    if dayfirst is None:
        unread = {first: np.isnat(days).sum() for first, days in readings.items()}
        readings = {first: days for first, days in readings.items() if unread[first] == min(unread.values())}
    else:
        readings = {dayfirst: readings[bool(dayfirst)]}
    days = next(iter(readings.values()))
    year_first = read("%y-%m-%d")
    if dayfirst is None and not np.isnat(year_first).any():
        spans = [np.ptp(reading) for reading in readings.values() if not np.isnat(reading).any()]
        if all(np.ptp(year_first) < span for span in spans):
            grid.notes.append(f"Read the dates in {quoted(name)} as year, month, day (dayfirst=).")
            return year_first[codes]  # type: ignore[no-any-return]
    order = "" if dayfirst is None else f" with the {'day' if dayfirst else 'month'} first"
    refuse(grid, name, np.isnat(days)[codes], f"which is not a date{order}")
    if len(readings) == 2 and (differ := readings[True] != readings[False]).any():
        if not all("." in label for label in labels):
            reason = "and no date in it shows whether day or month comes first; give dayfirst=True or dayfirst=False"
            refuse(grid, name, differ[codes], reason)
        grid.notes.append(f"Read the dotted dates in {quoted(name)} with the day first (dayfirst=).")
    return days[codes]  # type: ignore[no-any-return]


def _respelled(date: str) -> str:
    """Return a date as numbers and three-letter months joined by hyphens."""
    words = re.findall(r"\d+|[^\W\d_]+|[^-/.,:_\s]", re.sub(f"^{_WEEKDAY}|t$", "", date.lower()))
    # pandas reads "now" and "today" whatever the format.
    return "-".join(word[:3] if re.fullmatch(_MONTH, word) else word if word.isdigit() else "?" for word in words)
