"""Waveform classification: `WaveformClassifier` beside MiniRocket."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np
from sklearn.linear_model import RidgeClassifierCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.accuracy.harness import Figures, Options, Result, over_seeds, timed
from examples.line_simulator import simulate


class Split(NamedTuple):
    """Records as `(rows, time, channels)`, with their labels."""

    x_train: np.ndarray
    y_train: np.ndarray
    x_test: np.ndarray
    y_test: np.ndarray


def motor(options: Options) -> Iterator[Result]:
    """Winding faults of an induction motor; each of five repetitions is left out in turn."""
    data = np.load(options.folder / "waveforms" / "itsc.npz")
    x, y, repetition = data["x"], data["y"], data["repetition"]
    tests = [repetition == number for number in np.unique(repetition)]
    return _compare([Split(x[~test], y[~test], x[test], y[test]) for test in tests], options)


def acsf1(options: Options) -> Iterator[Result]:
    """Appliance signatures, on the archive's split."""
    return _compare([Split(**np.load(options.folder / "waveforms" / "acsf1.npz"))], options)


def italy(options: Options) -> Iterator[Result]:
    """Winter or summer from a day of Italian demand, on the archive's split."""
    return _compare([Split(**np.load(options.folder / "waveforms" / "italypowerdemand.npz"))], options)


def line_faults(options: Options) -> Iterator[Result]:
    """Simulated line faults: 40 records of each of 11 classes to train on, and 100 fresh ones of each to test."""
    draws = (simulate(per_class=40, seed=0), simulate(per_class=100, seed=1))
    return _compare([Split(*(np.array(part) for draw in draws for part in draw))], options)


def _compare(splits: list[Split], options: Options) -> Iterator[Result]:
    if options.peers:
        MiniRocket(0).fit(splits[0].x_train, splits[0].y_train)  # compiles
        yield over_seeds("MiniRocket", lambda seed: _figures(MiniRocket, seed, splits), options.seeds)
    yield over_seeds("ranvier", lambda seed: _figures(_ranvier, seed, splits), options.seeds)


def _figures(make: Callable[[int], Any], seed: int, splits: list[Split]) -> Figures:
    accuracies, seconds = [], []
    for split in splits:
        model, elapsed = timed(lambda split=split: make(seed).fit(split.x_train, split.y_train))
        accuracies.append(model.score(split.x_test, split.y_test))
        seconds.append(elapsed)
    return {"accuracy": fmean(accuracies), "fit s": fmean(seconds)}


def _ranvier(seed: int) -> Any:
    from ranvier.power import WaveformClassifier

    return WaveformClassifier(seed=seed, verbose=False)


class MiniRocket:
    """sktime's transform, with the ridge classifier that its authors use."""

    def __init__(self, seed: int) -> None:
        from numba import get_num_threads
        from sktime.transformations.rocket import MiniRocketMultivariate

        self.features = MiniRocketMultivariate(random_state=seed, n_jobs=get_num_threads())
        self.head = make_pipeline(StandardScaler(with_mean=False), RidgeClassifierCV(np.logspace(-3, 3, 10)))

    def fit(self, x: np.ndarray, y: np.ndarray) -> MiniRocket:
        self.head.fit(np.asarray(self.features.fit_transform(x.transpose(0, 2, 1).copy())), y)
        return self

    def score(self, x: np.ndarray, y: np.ndarray) -> float:
        return self.head.score(np.asarray(self.features.transform(x.transpose(0, 2, 1).copy())), y)
