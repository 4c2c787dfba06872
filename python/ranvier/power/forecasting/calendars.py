"""What kind of day each date is: its weekday, its place in the year, and its holidays."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from functools import lru_cache
from typing import Any

import holidays
import numpy as np
from numpy.typing import NDArray

from ranvier.fitting.windows import Rows

EPOCH = date(1970, 1, 1)
MAX_NAMED_HOLIDAYS = 20
YEARLY_FROM_DAYS = 450  # with less, the place in the year would only name the day, and be learnt by heart
WEEKLY_FROM_DAYS = 6
DAILY_FROM_DAYS = 2


@dataclass(frozen=True)
class Calendar:
    """The features of a day that the training table was long enough to teach."""

    region: str | None
    names: Sequence[str]  # the holidays that have a feature of their own
    daily: bool
    weekly: bool
    yearly: bool
    year_end: bool

    @classmethod
    def fit(cls, region: str | None, first: int, last: int) -> Calendar:
        """Return the calendar for training on the days `first` to `last`, counted from 1970."""
        seen = Counter(name for day, name in _holidays(region, first, last) if first <= day <= last)
        names = sorted(name for name, _ in seen.most_common(MAX_NAMED_HOLIDAYS))
        daily, weekly, yearly = (last - first >= days for days in (DAILY_FROM_DAYS, WEEKLY_FROM_DAYS, YEARLY_FROM_DAYS))
        return cls(region, names, daily, weekly, yearly, bool(_at_year_end(np.arange(first, last + 1)).any()))

    def seasons(self, days: Rows) -> NDArray[np.float32]:
        """Return the place in the year of each day, `(days, features)`."""
        angles = (2 * np.pi / 365.2425) * days[:, None] * np.arange(1, 3 if self.yearly else 1)
        return np.concatenate([np.sin(angles), np.cos(angles)], axis=1, dtype=np.float32)

    def day_types(self, days: Rows) -> NDArray[np.float32]:
        """Return the weekdays and holidays of consecutive days, `(days, features)`; the last marks a day off."""
        weekday = (days + EPOCH.weekday()) % 7
        columns: list[NDArray[Any]] = [weekday[:, None] == np.arange(7)] if self.weekly else []
        off = weekday >= 5
        if self.region is not None:
            kinds = self._kinds(int(days[0]) - 1, int(days[-1]) + 1)
            off = np.isin(weekday, list(_country(self.region, ()).weekend)) | (kinds[1:-1, 0] > 0)
            if self.names:
                columns += [kinds[1:-1], kinds[:-2], kinds[2:, :1]]
            if self.year_end:
                columns.append(_at_year_end(days)[:, None])
        return np.concatenate([*columns, (off & self.weekly)[:, None]], axis=1, dtype=np.float32)

    def _kinds(self, first: int, last: int) -> NDArray[np.float32]:
        """Return `(days, 1 + names)`: whether each day is a holiday, and which."""
        kinds = np.zeros((last - first + 1, 1 + len(self.names)), np.float32)
        for day, name in _holidays(self.region, first, last):
            if first <= day <= last:
                kinds[day - first, [0, 1 + self.names.index(name) if name in self.names else 0]] = 1
        return kinds


def _at_year_end(days: Rows) -> NDArray[np.bool_]:
    """From 24 December to 2 January, when many places run as on no other working days."""
    dates = days.astype("datetime64[D]")
    new_year = ((dates - np.timedelta64(2, "D")).astype("datetime64[Y]") + np.timedelta64(1, "Y")).astype(dates.dtype)
    at_end: NDArray[np.bool_] = new_year.view(np.int64) - days <= 8
    return at_end


def check_region(region: str) -> None:
    """Raise `ValueError` unless the holidays package knows `region`."""
    try:
        _country(region, ())
    except (NotImplementedError, AttributeError, TypeError) as error:
        raise ValueError(
            f"there are no holidays for {region!r}: give a country code such as 'US', or one with a region, 'DE-BY'"
        ) from error


@lru_cache(maxsize=256)
def _country(region: str, years: tuple[int, ...]) -> holidays.HolidayBase:
    country, _, subdivision = region.upper().partition("-")
    language = holidays.country_holidays(country).default_language  # or else names would follow the user's locale
    return holidays.country_holidays(country, subdiv=subdivision or None, years=years, language=language)


def _holidays(region: str | None, first: int, last: int) -> list[tuple[int, str]]:
    """Return the day and name of the holidays in the years of these days; "X (observed)" counts as "X"."""
    if region is None:
        return []
    years = range((EPOCH + timedelta(first)).year, (EPOCH + timedelta(last)).year + 1)
    days = (each for year in years for each in sorted(_country(region, (year,)).items()))
    return [((day - EPOCH).days, re.split(r" \(|;", name)[0]) for day, name in days]
