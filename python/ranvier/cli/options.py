"""Options that several commands share."""

import functools
import inspect
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, is_dataclass
from pathlib import Path
from typing import Annotated, Any

import pandas as pd
from typer import Argument, Option

from ranvier import power
from ranvier.cli.terminal import say, with_options

File = Annotated[Path, Argument(metavar="FILE", help="A table: CSV, Excel or Parquet, also zipped.")]
Output = Annotated[Path | None, Option("--output", "-o", help="The CSV file to write.")]
Plot = Annotated[Path | None, Option(help="The plot to write: .png, .svg or .pdf. By default beside the output.")]
Model = Annotated[Path | None, Option(help="Use this saved model, and do not train.")]
Save = Annotated[Path | None, Option(help="Also save the trained model to this file.")]
Future = Annotated[Path | None, Option(help="A table with the known columns for the time to forecast.")]
Series = Annotated[str | None, Option(help="The column that names each row's series.")]
Seed = Annotated[int, Option(min=0, help="Fixes all randomness.")]
Members = Annotated[int | None, Option(min=1, help="The number of networks that are averaged; fewer are faster.")]
Epochs = Annotated[int | None, Option(min=1, help="The length of training.")]


@dataclass(frozen=True)
class Reading:
    """The options of `read_table`."""

    time: Annotated[list[str] | None, Option(help="The column or columns with the time, or 'none'.")] = None
    timezone: Annotated[str | None, Option(help="The zone of the file's clock, such as Europe/Berlin.")] = None
    dayfirst: Annotated[bool | None, Option("--dayfirst/--monthfirst", help="How to read 01/02/2024.")] = None
    decimal: Annotated[str | None, Option(help="The decimal mark: '.' or ','.")] = None
    encoding: Annotated[str | None, Option(help="For text that is not UTF-8, UTF-16 or Windows-1252.")] = None
    sheet: Annotated[str | None, Option(help="The sheet of a workbook. By default the largest.")] = None
    keep_repeats: Annotated[bool, Option("--keep-repeats", help="Keep all rows that share a time.")] = False

    def read(
        self, path: Path, series: str | None = None, *, dated: bool = False, quiet: bool = False, **more: bool
    ) -> pd.DataFrame:
        """Read a table, and say what was done to it. If `dated`, it must have dates. `more` goes to `read_table`."""
        options: dict[str, Any] = asdict(self) | more | {"time": False if self.time == ["none"] else self.time or None}
        table = power.read_table(path, series=series, **options)
        if dated and not isinstance(table.index, pd.DatetimeIndex):
            raise ValueError(f"{path}: found no dates; name the column that holds them with --time")
        if not quiet:
            span = f", {table.index[0]} to {table.index[-1]}" if isinstance(table.index, pd.DatetimeIndex) else ""
            say(f"Read {path}: {len(table):,} rows{span}")
            for note in table.attrs["notes"]:
                say(f"  {with_options(note)}")
        return table


def column_names(given: Sequence[str] | None, table: pd.DataFrame | None = None) -> list[str]:
    """Return the names of a repeated option, split at commas unless `table` has a column of that very name."""
    whole = () if table is None else table.columns
    return [name.strip() for text in given or () for name in ([text] if text in whole else text.split(","))]


def moment(option: str, text: str, index: pd.Index) -> pd.Timestamp:
    """Read a time given on the command line, on the clock of `index`."""
    if not isinstance(index, pd.DatetimeIndex):
        raise ValueError(f"{option} needs a table with dates")
    time = pd.to_datetime(text, format="ISO8601", errors="coerce")
    if pd.isna(time):
        raise ValueError(f"{option} must be written like 2024-06-30 or '2024-06-30 18:00', not {text!r}")
    if time.tz is None:
        return time.tz_localize(index.tz, ambiguous=True, nonexistent="shift_forward")
    if index.tz is None:
        raise ValueError(f"{option} has a zone, but the table has none; give --timezone")
    return time


def refuse_with_model(**options: object) -> None:
    """Raise for an option of training, which a saved model would silently ignore."""
    for name, value in options.items():
        if value:
            raise ValueError(f"--{name.replace('_', '-')} is for training, so it cannot go with --model")


def with_groups(command: Callable[..., Any]) -> Callable[..., Any]:
    """Return `command` for typer: each parameter that is a dataclass is replaced by its fields, as options."""
    parameters = inspect.signature(command).parameters
    groups: dict[str, Any] = {name: p.annotation for name, p in parameters.items() if is_dataclass(p.annotation)}
    fields = {name: inspect.signature(group).parameters for name, group in groups.items()}
    flat = [field for name, own in parameters.items() for field in fields.get(name, {name: own}).values()]

    @functools.wraps(command)
    def run(**values: Any) -> Any:
        grouped = {
            name: group(**{field: values.pop(field) for field in fields[name]}) for name, group in groups.items()
        }
        return command(**values, **grouped)

    run.__signature__ = inspect.Signature([p.replace(kind=p.KEYWORD_ONLY) for p in flat])  # type: ignore[attr-defined]
    run.__annotations__ = {p.name: p.annotation for p in flat}
    return run
