"""`ranvier fleet fit` and `ranvier fleet predict`."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import pandas as pd
from typer import Argument, Option

from ranvier import power
from ranvier.cli.files import Results, files_in, stem
from ranvier.cli.forecast import Forecasting, numeric_columns, read_future, write_forecast
from ranvier.cli.options import Future, Output, Plot, Reading, Series
from ranvier.cli.terminal import complain, say
from ranvier.power._columns import require_columns

Files = Annotated[
    list[Path],
    Argument(
        metavar="FILES...",
        help="A file for each series (or their folder), files with a --series column, or one with a column for each.",
    ),
]
Models = Annotated[Path, Option(help="The folder of the forecasters.")]

SOME_FAILED = 3  # the exit status
_WIDE_TARGET = "value"
_SHOWN_FAILURES = 20


def fit(
    files: Files,
    models: Models,
    settings: Forecasting,
    *,
    jobs: Annotated[int, Option(help="Processes on this machine; -1 is one for each core.")] = -1,
    scheduler: Annotated[str | None, Option(help="The address of a Dask scheduler to fit on.")] = None,
    output: Annotated[Path, Option("--output", "-o", help="The report to write.")] = Path("fleet_report.csv"),
    reading: Reading,
) -> int:
    """Fit a forecaster to each series. A rerun skips those whose rows and settings are unchanged."""
    files = files_in(files)
    results = Results(files, output)
    tables = _read(files, reading, settings.series)
    sample = tables if isinstance(tables, pd.DataFrame) else _first_readable(tables)
    if isinstance(tables, pd.DataFrame) and not settings.series:
        covariates = settings.covariates(sample)
        names = [settings.target] if settings.target else numeric_columns(sample, covariates)
        tables, settings = _by_column(sample, names, covariates), replace(settings, target=_WIDE_TARGET)
        sample = _first_readable(tables)
    fleet = power.Fleet(models, series=settings.series, jobs=jobs, scheduler=scheduler)
    report = fleet.fit(settings.forecaster(sample), tables)
    counts = Counter(report["status"])
    say(f"{len(report):,} series: " + ", ".join(f"{counts[key]:,} {key}" for key in ("fitted", "skipped", "failed")))
    better = (report["validation_mae"] < report["naive_mae"]).sum()
    say(f"  {better:,} beat the seasonal naive forecast on held-out times")
    results.write_table(report)
    return _status(fleet.failures)


def predict(
    files: Files,
    models: Models,
    *,
    series: Series = None,
    future: Future = None,
    output: Output = None,
    plot: Plot = None,
    reading: Reading,
) -> int:
    """Write the forecast that follows each series, and a plot of the first few."""
    files = files_in(files)
    results = Results([*files, future], output or Path("fleet_forecast.csv"), plot)
    fleet = power.Fleet(models, series=series)
    forecaster = next(iter(fleet.values()), None)
    if forecaster is None:
        raise ValueError(f"{models} holds no forecasters; make them with ranvier fleet fit")
    tables = _read(files, reading, series)
    if isinstance(tables, pd.DataFrame) and not series:
        covariates = list(map(str, [*forecaster.known, *forecaster.past]))
        if any(name in fleet for name in tables.columns):
            tables = _by_column(tables, [name for name in tables.columns if name in fleet], covariates)
        else:
            tables = {stem(files[0]): tables}
    result = fleet.predict(tables, read_future(future, reading, forecaster, series))
    write_forecast(result, tables if isinstance(tables, pd.DataFrame) else None, results)
    return _status(fleet.failures)


class _FilePerSeries(Mapping[str, pd.DataFrame]):
    """Tables that are read when asked for, so that a bad file fails as its own series alone."""

    def __init__(self, files: list[Path], reading: Reading) -> None:
        self.paths, self.reading = {stem(path): path for path in files}, reading
        for path in files:
            if self.paths[stem(path)] != path:
                raise ValueError(f"{path} and {self.paths[stem(path)]} would both be the series {stem(path)!r}")

    def __getitem__(self, name: str) -> pd.DataFrame:
        return self.reading.read(self.paths[name], dated=True, quiet=True)

    def __iter__(self) -> Iterator[str]:
        return iter(self.paths)

    def __len__(self) -> int:
        return len(self.paths)


def _read(files: list[Path], reading: Reading, series: str | None) -> pd.DataFrame | Mapping[str, pd.DataFrame]:
    if series:
        # Bad rows and cells are left for the forecasters to find, where they fail one series and not the file.
        return pd.concat(reading.read(path, series, dated=True, keep_repeats=True, keep_garbled=True) for path in files)
    return _FilePerSeries(files, reading) if len(files) > 1 else reading.read(files[0], dated=True)


def _by_column(table: pd.DataFrame, names: list[str], covariates: list[str]) -> dict[str, pd.DataFrame]:
    require_columns(table.columns, [*names, *covariates])
    return {name: table[[name, *covariates]].rename(columns={name: _WIDE_TARGET}) for name in names}


def _first_readable(tables: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    errors: list[Exception] = []
    for name in tables:
        try:
            return tables[name]
        except (ValueError, OSError) as error:
            errors.append(error)
    raise errors[0] if errors else ValueError("the table has no column of numbers to forecast")


def _status(failures: dict[str, str]) -> int:
    for name, reason in list(failures.items())[:_SHOWN_FAILURES]:
        complain("failed", f"{name!r}: {reason}")
    return SOME_FAILED if failures else 0
