"""The forecasting data sets and their protocols."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

DECILES = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)
HORIZON = 24
ETT_TRAIN, ETT_VALIDATE, ETT_TEST = 8640, 11520, 14400  # the row at which each part ends


@dataclass(frozen=True)
class DayAhead:
    """An hourly table, forecast a day at a time from `start`. Every column but the target is known ahead."""

    table: pd.DataFrame
    target: str
    start: pd.Timestamp
    holidays: str | None = None
    quantiles: tuple[float, ...] = ()
    bounds: tuple[float | None, float | None] = (None, None)

    @property
    def known(self) -> list[str]:
        return [name for name in self.table if name != self.target]

    @property
    def first(self) -> int:
        """The first test row."""
        return int(self.table.index.searchsorted(self.start))


def read_isone(folder: Path) -> DayAhead:
    table = pd.read_csv(folder / "load/isone.csv.gz", index_col="time", parse_dates=True)
    return DayAhead(table.loc[:"2006"], "demand", pd.Timestamp("2006-01-01"), holidays="US")


def read_wind(folder: Path) -> DayAhead:
    table = pd.read_csv(folder / "wind/gefcom2014_zone1.csv.gz", index_col="TIMESTAMP").drop(columns="ZONEID")
    table.index = pd.to_datetime(table.index, format="%Y%m%d %H:%M")
    return DayAhead(table, "TARGETVAR", pd.Timestamp("2013-09-02 01:00"), quantiles=DECILES, bounds=(0, 1))


def read_solar(folder: Path) -> DayAhead:
    table = pd.read_csv(folder / "solar/gefcom2014_site1.csv.gz", index_col="time", parse_dates=True)
    accumulated = ["VAR169", "VAR175", "VAR178", "VAR228"]  # sums since 01:00
    day = (table.index - pd.Timedelta(hours=1)).normalize()
    table[accumulated] = table[accumulated].groupby(day).diff().fillna(table[accumulated])
    return DayAhead(table, "Power", pd.Timestamp("2014-04-02 01:00"), quantiles=DECILES, bounds=(0, 1))


def read_etth1(folder: Path) -> pd.DataFrame:
    """Return the seven series in long format (`series`, `value`), each z-scored with its training part."""
    wide = pd.read_csv(folder / "transformer/ETTh1.csv", index_col="date", parse_dates=True)[:ETT_TEST]
    wide = (wide - wide[:ETT_TRAIN].mean()) / wide[:ETT_TRAIN].std(ddof=0)
    return wide.melt(var_name="series", ignore_index=False).sort_index(kind="stable")
