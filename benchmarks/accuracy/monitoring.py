"""Condition monitoring on the Skoltech Anomaly Benchmark (SKAB)."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from benchmarks.accuracy.harness import Figures, Options, Result, over_seeds, timed
from ranvier.power import AnomalyDetector

NORMAL_ROWS = 400
LABELS = ["anomaly", "changepoint"]

Alarms = Callable[[pd.DataFrame], ArrayLike]


def skab(options: Options) -> Iterator[Result]:
    """Faults of a water pump; one model per file, the rows after its first 400 pooled."""
    tables = _tables(options.folder / "monitoring" / "skab")

    def ranvier(seed: int) -> Figures:
        return _figures(lambda normal: AnomalyDetector(seed=seed, verbose=False).fit(normal).predict, tables)

    yield over_seeds("ranvier", ranvier, options.seeds)
    if options.peers:
        yield Result("isolation forest", _figures(_isolation_forest, tables))
        yield Result("Hotelling's T²", _figures(_hotelling, tables))
        yield Result("always alarm", _figures(lambda _: lambda table: np.ones(len(table), bool), tables))


def _tables(folder: Path) -> list[pd.DataFrame]:
    paths = sorted(folder.glob("*/*.csv*"))
    tables = [pd.read_csv(path, sep=";", index_col=0, parse_dates=True) for path in paths]
    if not (labelled := [table for table in tables if "anomaly" in table]):
        raise SystemExit(f"there are no labelled files in the folders of {folder}")
    return labelled


def _figures(fit: Callable[[pd.DataFrame], Alarms], tables: list[pd.DataFrame]) -> Figures:
    alarms, seconds = [], []
    for table in tables:
        sensors = table.drop(columns=LABELS)
        detect, fit_seconds = timed(partial(fit, sensors.iloc[:NORMAL_ROWS]))
        alarms.append(np.asarray(detect(sensors.iloc[NORMAL_ROWS:])))
        seconds.append(fit_seconds)
    alarm = np.concatenate(alarms)
    faulty = np.concatenate([table["anomaly"].to_numpy()[NORMAL_ROWS:] > 0 for table in tables])
    return {
        "F1": 2 * np.sum(alarm & faulty) / (alarm.sum() + faulty.sum()),
        "false alarms %": 100 * alarm[~faulty].mean(),
        "missed %": 100 * (~alarm[faulty]).mean(),
        "fit s": float(np.mean(seconds)),
    }


def _isolation_forest(normal: pd.DataFrame) -> Alarms:
    from sklearn.ensemble import IsolationForest

    forest = IsolationForest(contamination=0.01, random_state=0).fit(normal)
    return lambda table: forest.predict(table) < 0


def _hotelling(normal: pd.DataFrame) -> Alarms:
    from scipy.stats import chi2
    from sklearn.covariance import EmpiricalCovariance

    model = EmpiricalCovariance().fit(normal / normal.std())
    return lambda table: model.mahalanobis(table / normal.std()) > chi2.ppf(0.9999, normal.shape[1])
