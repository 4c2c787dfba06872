"""`ranvier info`."""

from pathlib import Path
from typing import Annotated, Any

import pandas as pd
from typer import Argument

import ranvier as rv
from ranvier import power
from ranvier.cli.classify import RELAY_RECORDS
from ranvier.cli.forecast import figure
from ranvier.cli.options import Reading, Series
from ranvier.cli.terminal import say

_SHOWN_COLUMNS = 100


def info(
    file: Annotated[Path | None, Argument(metavar="[FILE]", help="A table, a relay record or a saved model.")] = None,
    *,
    series: Series = None,
    reading: Reading,
) -> None:
    """Describe a table, a relay record or a saved model; without one, this installation."""
    if file is None:
        say("\n".join(f"{name.replace('_', ' ')}: {value}" for name, value in rv.info().items()))
    elif file.suffix.lower() in RELAY_RECORDS:
        record = power.read_comtrade(file, encoding=reading.encoding)
        say(f"Read {file}: {len(record):,} samples over {record.index[-1]:g} s at {record.attrs['station']!r}")
        _describe_columns(record, record.attrs["units"])
    elif _is_model(file):
        _describe_model(rv.load(file))
    else:
        table = reading.read(file, series)
        if isinstance(table.index, pd.DatetimeIndex):
            _describe_steps(table.index.unique())
        _describe_columns(table, {})


def _is_model(file: Path) -> bool:
    with file.open("rb") as content:
        return file.suffix == ".safetensors" or (file.is_file() and content.read(9).endswith(b"\0\0{"))


def _describe_model(model: Any) -> None:
    say(model if isinstance(model, rv.Model) else repr(model))
    if hasattr(model, "report"):
        say(model.report)
    elif hasattr(model, "summary") and not isinstance(model, rv.Model):
        say(model.summary())
    elif hasattr(model, "classes_"):
        say(f"classes: {model.classes_.tolist()}")


def _describe_steps(times: pd.DatetimeIndex) -> None:
    steps = times.to_series().diff().dropna()
    if len(steps):
        usual = steps.mode().iloc[0]
        gaps = steps[steps > 1.5 * usual]
        longest = f", the longest {gaps.max().to_pytimedelta()} before {gaps.idxmax()}" if len(gaps) else ""
        say(f"Usual step {usual.to_pytimedelta()}; gaps: {len(gaps):,}{longest}")


def _describe_columns(table: pd.DataFrame, units: dict[str, str]) -> None:
    names = table.columns[:_SHOWN_COLUMNS]
    width = max((len(repr(name)) for name in names), default=0)
    for name in names:
        values = table[name].dropna()
        if values.dtype.kind in "iuf" and len(values):
            content = f"{figure(values.min())} to {figure(values.max())}, mean {figure(values.mean())}"
        else:
            content = f"{values.astype(str).nunique():,} distinct values"
        missing = f"; {len(table) - len(values):,} missing" if len(values) < len(table) else ""
        say(f"  {name!r:{width}}  {content} {units.get(name, '')}".rstrip() + missing)
    if len(names) < table.shape[1]:
        say(f"  and {table.shape[1] - len(names):,} more columns")
