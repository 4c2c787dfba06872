"""Time zones from users' options and from files' labels."""

import datetime as dt
import re
import zoneinfo

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ranvier.power._columns import suggestion

# Standard time, summer time, hours ahead of UTC in standard time, and a zone that keeps them.
_REGIONS = (
    ("EST", "EDT", -5, "America/New_York"),
    ("CST", "CDT", -6, "America/Chicago"),
    ("MST", "MDT", -7, "America/Denver"),
    ("PST", "PDT", -8, "America/Los_Angeles"),
    ("AKST", "AKDT", -9, "America/Anchorage"),
    ("GMT", "BST", 0, "Europe/London"),
    ("WET", "WEST", 0, "Europe/Lisbon"),
    ("CET", "CEST", 1, "Europe/Berlin"),
    ("MEZ", "MESZ", 1, "Europe/Berlin"),
    ("EET", "EEST", 2, "Europe/Athens"),
    ("AEST", "AEDT", 10, "Australia/Sydney"),
    ("NZST", "NZDT", 12, "Pacific/Auckland"),
)
_LABELS: dict[str, tuple[int, str | None]] = {
    **{standard: (60 * hours, zone) for standard, _, hours, zone in _REGIONS},
    **{summer: (60 * hours + 60, zone) for _, summer, hours, zone in _REGIONS},
    **dict.fromkeys(("Z", "UTC", "GMT"), (0, None)),
}
_OFFSET = re.compile(r"(?:UTC|GMT)? ?([-+])([01]?\d)(?::?([0-5]\d))?")


def offset_of(label: str) -> tuple[int, str | None] | None:
    """Return the minutes ahead of UTC that a label such as EST or +01:00 means, and the zone that it hints at."""
    if match := _OFFSET.fullmatch(label.upper()):
        return int(f"{match[1]}1") * (60 * int(match[2]) + int(match[3] or 0)), None
    return _LABELS.get(label.upper())


def named_zone(timezone: str | dt.tzinfo) -> dt.tzinfo:
    """Return the zone for a name such as "Europe/Berlin" or a fixed offset such as "UTC-05:00"."""
    if isinstance(timezone, dt.tzinfo):
        return timezone
    if _OFFSET.fullmatch(timezone.upper()) and (offset := offset_of(timezone)):
        return dt.timezone(dt.timedelta(minutes=offset[0]))
    try:
        return zoneinfo.ZoneInfo(timezone)
    except (zoneinfo.ZoneInfoNotFoundError, ValueError, OSError):
        names = sorted(zoneinfo.available_timezones())
        same_city = [name for name in names if name.lower().endswith("/" + timezone.lower().replace(" ", "_"))]
        hint = suggestion(same_city[0] if same_city else timezone, names)
        hint = hint if hint.endswith("?") else 'give a name such as "Europe/Berlin", or an offset such as "UTC-05:00"'
        raise ValueError(f"there is no time zone {timezone!r}; {hint}") from None


def zone_with(utc: pd.DatetimeIndex, offsets: NDArray[np.timedelta64], hint: str | None) -> dt.tzinfo:
    """Return a zone whose clocks are `offsets` ahead at the instants `utc`: `hint` if it fits."""

    def fits(name: str, rows: slice) -> bool:
        return bool((utc[rows].tz_convert(name).tz_localize(None) - utc[rows].tz_convert(None) == offsets[rows]).all())

    if hint and fits(hint, slice(None)):
        return zoneinfo.ZoneInfo(hint)
    if (offsets == offsets[0]).all():
        return dt.timezone(pd.Timedelta(offsets[0]).to_pytimedelta())
    few = slice(None, None, len(utc) // 50 + 1)
    for name in [*(zone for *_, zone in _REGIONS), *sorted(n for n in zoneinfo.available_timezones() if "/" in n)]:
        if fits(name, few) and fits(name, slice(None)):
            return zoneinfo.ZoneInfo(name)
    raise ValueError('its offsets from UTC fit no one zone; give the zone to show them in, such as timezone="UTC"')
