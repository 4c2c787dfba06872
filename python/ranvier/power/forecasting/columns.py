"""A table's columns as numbers, with categories as codes."""

from __future__ import annotations

import re
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.api.types import is_bool_dtype, is_numeric_dtype

from ranvier.power._columns import require_columns

MAX_CATEGORIES = 32  # rarer ones, and those that training never saw, share the code OTHER
OTHER = -1


@dataclass(frozen=True)
class Column:
    """A column's name and, unless it holds numbers, its categories; with `across`, the length of a vector of two."""

    name: Hashable
    categories: Sequence[str] | None = None
    across: Hashable | None = None

    @classmethod
    def of(cls, table: pd.DataFrame, name: Hashable) -> Column:
        """Tell numbers from categories. Numbers with a stray word among them are numbers, and fail when read."""
        values = column(table, name).dropna()
        if values.empty:
            raise ValueError(f"the column {name!r} is empty")
        if is_numeric_dtype(values) or is_bool_dtype(values) or values.dtype.kind in "mM":
            return cls(name)
        counts = values.value_counts()
        counts = counts[counts > 0]
        numeric = pd.to_numeric(pd.Series(counts.index.astype(object)), errors="coerce").notna().to_numpy()
        if not isinstance(values.dtype, pd.CategoricalDtype) and counts[numeric].sum() > 0.5 * len(values):
            return cls(name)
        return cls(name, sorted({_label(value) for value in counts.index[:MAX_CATEGORIES]}))

    @property
    def width(self) -> int:
        """The channels that it takes in a network's input."""
        return 1 if self.categories is None else len(self.categories)

    def read(self, table: pd.DataFrame, rows: NDArray[np.intp] | slice = slice(None)) -> NDArray[np.float64]:
        """Return the numbers or codes in `rows`, with NaN for what is missing or infinite."""
        if self.across is not None:
            return np.hypot(Column(self.name).read(table, rows), Column(self.across).read(table, rows))
        values = column(table, self.name)
        if self.categories is not None:
            found, distinct = pd.factorize(values.iloc[rows])
            codes = {label: code for code, label in enumerate(self.categories)}
            return np.array([*(codes.get(_label(value), OTHER) for value in distinct), np.nan])[found]
        if values.dtype.kind in "mMc":
            raise ValueError(f"the column {self.name!r} holds {values.dtype}, not real numbers or categories")
        if isinstance(values.dtype, np.dtype) and values.dtype.kind in "biuf":
            numbers = values.to_numpy()[rows].astype(np.float64)
        else:
            numbers = self._parsed(values.iloc[rows])
        numbers[np.isinf(numbers)] = np.nan
        return numbers

    def _parsed(self, values: pd.Series) -> NDArray[np.float64]:
        numbers = pd.to_numeric(values, errors="coerce").to_numpy(np.float64, na_value=np.nan, copy=True)
        for row in np.flatnonzero(np.isnan(numbers) & values.notna().to_numpy()).tolist():
            if str(values.iloc[row]).strip():
                where = f"{values.iloc[row]!r} at {values.index[row]}"
                raise ValueError(f"the column {self.name!r} should hold numbers, but has {where}")
        return numbers


def wind_speeds(columns: Sequence[Column]) -> list[Column]:
    """Return the speed of each pair of components, named as weather models do: U100 and V100, 10u and 10v, wind_u."""
    names = [each.name for each in columns if each.categories is None and isinstance(each.name, str)]
    partners = {name: re.sub(r"(?<![a-zA-Z])[uU](?![a-zA-Z])", lambda u: chr(ord(u[0]) + 1), name) for name in names}
    return [Column(name, across=other) for name, other in partners.items() if other != name and other in names]


def column(table: pd.DataFrame, name: Hashable) -> pd.Series:
    """Return the one column called `name`."""
    if name not in table.columns:
        require_columns(table.columns, [name])
    values = table[name]
    if not isinstance(values, pd.Series):
        raise ValueError(f"the table has several columns called {name!r}")
    return values


def _label(value: object) -> str:
    """A gap turns a column of whole numbers into floats, which must stay the same categories."""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)
