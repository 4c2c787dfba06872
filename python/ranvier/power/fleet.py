"""`Fleet`: a forecaster for each of many feeders or meters."""

import copy
import hashlib
import json
import re
import tempfile
import warnings
from collections.abc import Hashable, Iterator, Mapping
from pathlib import Path
from typing import Any

import pandas as pd
from tqdm.auto import tqdm

import ranvier as rv
from ranvier.power._columns import listed, require_columns
from ranvier.power._workers import on_cluster, on_this_machine
from ranvier.power.forecasting import Forecaster
from ranvier.storage import StrPath, replacing

Tables = pd.DataFrame | Mapping[Any, pd.DataFrame]
Facts = dict[str, Any]

_FACTS = ["rows", "validation_mae", "naive_mae"]


class Fleet(Mapping[str, Forecaster]):
    """One forecaster for each series, fitted in parallel and kept in a folder. `fleet[name]` loads one.

    A series that cannot be fitted or forecast does not stop the others; `failures` holds the reasons from the last
    call. Each forecaster is saved as soon as it is fitted, so a run that was cut short goes on where it stopped.

    Args:
        folder: Where the forecasters are kept. Only this process needs to reach it.
        series: The column that names each row's series. Not needed if the tables come as a dict by name.
        jobs: How many processes fit on this machine, as in joblib: -1 is one for each core.
        scheduler: The address of a Dask scheduler, whose workers then do the fitting.
        verbose: Show a progress bar in a terminal or notebook.

    Example:
        fleet = Fleet("models", series="meter")
        report = fleet.fit(Forecaster("kWh", horizon=24), table)
        tomorrow = fleet.predict(table)
    """

    def __init__(
        self,
        folder: StrPath,
        *,
        series: Hashable | None = None,
        jobs: int = -1,
        scheduler: str | None = None,
        verbose: bool = True,
    ) -> None:
        if not isinstance(jobs, int) or jobs == 0:
            raise ValueError(f"jobs must be a number of processes, or -1 for all cores, not {jobs!r}")
        self.folder, self.series, self.jobs, self.scheduler = Path(folder), series, jobs, scheduler
        self.verbose = verbose
        self.failures: dict[str, str] = {}

    def fit(self, forecaster: Forecaster, tables: Tables) -> pd.DataFrame:
        """Fit a copy of `forecaster` to each series, unless the folder holds one fitted just so to the same rows.

        Returns a row for each series: its `status` ("fitted", "skipped" or "failed"), `rows`, `validation_mae`,
        `naive_mae` and `error`. A series that fails keeps any forecaster that it had.
        """
        template = copy.copy(forecaster)
        template.verbose = False
        if template.series == self.series:
            template.series = None
        used = [template.target, *template.past, *template.known]
        used += [] if template.series is None else [template.series]
        if isinstance(tables, pd.DataFrame):
            require_columns(tables.columns, used)
        tables, settings = self._split(tables), repr(template)
        self.folder.mkdir(parents=True, exist_ok=True)

        outcomes: dict[str, Facts] = {}
        jobs, fingerprints = {}, {}
        for key in tables:
            name = str(key)
            try:
                table = tables[key]
                require_columns(table.columns, used)
                table = table[used]
                fingerprints[name] = _fingerprint(settings, table)
            except Exception as error:
                outcomes[name] = _failure(error)
                continue
            receipt = _read_receipt(self._path(name, ".json"))
            if receipt.get("fingerprint") == fingerprints[name] and name in self:
                outcomes[name] = {**receipt, "status": "skipped"}
            else:
                jobs[name] = (template, table)

        if self.scheduler is None or not jobs:
            results = on_this_machine(_fit_one, jobs, self.jobs)
        else:
            results = on_cluster(_fit_one, jobs, self.scheduler)
        for name, result in tqdm(results, total=len(jobs), unit="series", disable=None if self.verbose else True):
            facts, content = (_failure(result), b"") if isinstance(result, Exception) else result
            if content:
                self._keep(name, content, {"series": name, "fingerprint": fingerprints[name], **facts})
            outcomes[name] = {"status": "fitted", **facts}

        names = pd.Index([str(key) for key in tables], name=self.series or "series")
        self._report_failures({name: outcomes[name]["error"] for name in names if "error" in outcomes[name]})
        report = pd.DataFrame([outcomes[name] for name in names], names, ["status", *_FACTS, "error"])
        return report.astype({"rows": "Int64"})

    def predict(self, history: Tables, future: Tables | None = None) -> pd.DataFrame:
        """Return `Forecaster.predict` for each series in `history`, one below the other, with its name in a column.

        A `future` without the series column, such as one weather forecast, serves all of them.
        """
        history = self._split(history)
        shared = future is None or (isinstance(future, pd.DataFrame) and self.series not in future.columns)
        futures = dict.fromkeys(history, future) if shared or future is None else self._split(future)
        label, forecasts, failures = self.series or "series", [], {}
        for key in tqdm(history, unit="series", leave=False, disable=None if self.verbose else True):
            try:
                if key not in self:
                    raise ValueError(f"{self.folder} holds no forecaster for it")
                ahead: Any = futures.get(key)
                forecast = self[key].predict(history[key], ahead)
                forecast.insert(0, label, key)
                forecasts.append(forecast)
            except Exception as error:
                failures[str(key)] = _failure(error)["error"]
        if not forecasts:
            name, reason = next(iter(failures.items()))
            raise ValueError(f"no series could be forecast; the first is {name!r}: {reason}")
        self._report_failures(failures)
        result = pd.concat(forecasts)
        result.attrs = {**forecasts[0].attrs, "series": label}
        return result

    def __getitem__(self, name: Hashable) -> Forecaster:
        if name not in self:
            raise KeyError(name)
        forecaster: Forecaster = rv.load(self._path(name, ".safetensors"))
        return forecaster

    def __contains__(self, name: object) -> bool:
        return self._path(name, ".safetensors").is_file()

    def __iter__(self) -> Iterator[str]:
        names = (_read_receipt(path).get("series") for path in sorted(self.folder.glob("[!.]*.json")))
        return (name for name in names if isinstance(name, str) and name in self)

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def _split(self, tables: Tables) -> Mapping[Any, pd.DataFrame]:
        if isinstance(tables, pd.DataFrame):
            if self.series is None:
                raise ValueError("give the fleet the column that names the series as series=, or a dict of tables")
            require_columns(tables.columns, [self.series])
            if (unnamed := tables[self.series].isna()).any():
                raise ValueError(f"the row at {tables.index[int(unnamed.argmax())]} has nothing in {self.series!r}")
            tables = dict(iter(tables.groupby(tables[self.series].to_numpy(), sort=False)))
        if not tables:
            raise ValueError("there are no series")
        if len(set(map(str, tables))) < len(tables):
            raise ValueError("two series have names that read the same as text, such as 1 and '1'")
        return tables

    def _path(self, name: object, suffix: str) -> Path:
        """A name may hold anything, such as "../", so the file gets its harmless part and a digest of the whole."""
        digest = hashlib.sha256(str(name).encode(errors="backslashreplace")).hexdigest()[:16]
        return self.folder / f"{re.sub(r'[^A-Za-z0-9]+', '_', str(name))[:60]}-{digest}{suffix}"

    def _keep(self, name: str, content: bytes, receipt: Facts) -> None:
        """The receipt goes first and comes last, so that it never vouches for another forecaster."""
        self._path(name, ".json").unlink(missing_ok=True)
        for suffix, data in ((".safetensors", content), (".json", json.dumps(receipt).encode())):
            with replacing(self._path(name, suffix)) as draft:
                draft.write_bytes(data)

    def _report_failures(self, failures: dict[str, str]) -> None:
        self.failures = failures
        if failures:
            warnings.warn(f"{len(failures):,} series failed: {listed(failures)}", stacklevel=3)


def _fit_one(job: tuple[Forecaster, pd.DataFrame]) -> tuple[Facts, bytes]:
    """On a worker: return the facts of one fit and the content of its file, which is empty if it failed."""
    template, table = job
    try:
        with rv.threads(1), tempfile.TemporaryDirectory() as folder:
            forecaster, path = copy.copy(template).fit(table), Path(folder, "forecaster")
            forecaster.save(path)
            return {fact: getattr(forecaster.report, fact) for fact in _FACTS}, path.read_bytes()
    except Exception as error:
        return _failure(error), b""


def _failure(error: Exception) -> Facts:
    return {"status": "failed", "error": str(error) or type(error).__name__}


def _fingerprint(settings: str, table: pd.DataFrame) -> str:
    rows = pd.util.hash_pandas_object(table).to_numpy().tobytes()
    return hashlib.sha256(f"{settings} {getattr(table.index, 'tz', None)}".encode() + rows).hexdigest()


def _read_receipt(path: Path) -> Facts:
    """Return what a saved forecaster was fitted to; nothing if that is missing or damaged."""
    try:
        receipt = json.loads(path.read_bytes())
    except (OSError, ValueError):
        return {}
    return receipt if isinstance(receipt, dict) else {}
