"""Print the scores and times of ranvier's MLP estimators beside scikit-learn's, with default settings.

python -m benchmarks.estimators
"""

from __future__ import annotations

import argparse
import statistics
import time
import timeit
import warnings
from functools import partial
from typing import Any

import numpy as np
from sklearn import datasets, neural_network
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import StandardScaler

import ranvier.sklearn

DATA = {
    "digits": "MLPClassifier",
    "breast_cancer": "MLPClassifier",
    "wine": "MLPClassifier",
    "diabetes": "MLPRegressor",
}
LIBRARIES = (neural_network, ranvier.sklearn)
PREDICTED_ROWS = (1, 100, 10_000, 200_000)


def fitted(library: Any, name: str, seed: int) -> tuple[Any, np.ndarray, float, float]:
    """Return the estimator, its standardised test rows, its score on them, and the seconds that `fit` took."""
    x, y = getattr(datasets, f"load_{name}")(return_X_y=True)
    x_train, x_test, y_train, y_test = train_test_split(x, y, random_state=seed)
    scaler = StandardScaler().fit(x_train)
    x_train, x_test = scaler.transform(x_train), scaler.transform(x_test)
    estimator = getattr(library, DATA[name])(random_state=seed)
    start = time.perf_counter()
    estimator.fit(x_train, y_train)
    seconds = time.perf_counter() - start
    return estimator, x_test, estimator.score(x_test, y_test), seconds


def predict_seconds(estimator: Any, x: np.ndarray) -> float:
    """Return the best of a few timings of `predict`."""
    number = max(1, 200 // len(x))
    return min(timeit.repeat(partial(estimator.predict, x), number=number, repeat=5)) / number


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seeds", type=int, default=5, help="splits and initial weights to average over")
    seeds = range(parser.parse_args().seeds)
    warnings.simplefilter("ignore", ConvergenceWarning)

    print("| Data | Score, scikit-learn | Score, ranvier | `fit`, scikit-learn | `fit`, ranvier | Faster |")
    print("|---" * 6 + "|")
    gains, predictions = [], []
    for name in DATA:
        runs = [[fitted(library, name, seed) for seed in seeds] for library in LIBRARIES]
        scores = [[run[2] for run in each] for each in runs]
        theirs, ours = (statistics.median(run[3] for run in each) for each in runs)
        gains.append(theirs / ours)
        spelled = " | ".join(f"{np.mean(each):.3f} ± {np.std(each):.3f}" for each in scores)
        print(f"| {name} | {spelled} | {1e3 * theirs:.1f} ms | {1e3 * ours:.1f} ms | {gains[-1]:.1f}× |", flush=True)
        cells = []
        for rows in PREDICTED_ROWS:
            x = np.resize(runs[0][0][1], (rows, runs[0][0][1].shape[1]))
            theirs, ours = (predict_seconds(each[0][0], x) for each in runs)
            cells.append(f"{1e6 * ours:,.0f} µs, {theirs / ours:.1f}×")
        predictions.append(f"| {name} | {' | '.join(cells)} |")
    print(f"\n`fit` is {statistics.geometric_mean(gains):.1f}× faster in the geometric mean.\n")
    print("| `predict`, by rows | " + " | ".join(f"{rows:,}" for rows in PREDICTED_ROWS) + " |")
    print("|---" * (1 + len(PREDICTED_ROWS)) + "|", *predictions, sep="\n")


if __name__ == "__main__":
    main()
