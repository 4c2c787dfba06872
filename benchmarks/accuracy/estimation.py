"""State estimation: a battery's charge from real drive cycles, and a simulated feeder's voltages."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np
import pandas as pd
from sklearn.linear_model import RidgeCV
from sklearn.multioutput import MultiOutputRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.accuracy import estimation_peers as peers
from benchmarks.accuracy.estimation_data import INPUTS, TEST_CYCLES, TRAINING_CYCLES, battery_errors, battery_runs
from benchmarks.accuracy.harness import Figures, Options, Result, over_seeds, timed
from examples.feeder_simulator import simulate
from ranvier.power import StateEstimator

TRAINING_CASES = 2400


def battery(options: Options) -> Iterator[Result]:
    """State of charge in four unseen drive cycles; MAE in points."""
    train, test = battery_runs(options.folder, TRAINING_CYCLES), battery_runs(options.folder, TEST_CYCLES)

    def ranvier(seed: int) -> Figures:
        estimator, seconds = timed(partial(StateEstimator("soc", INPUTS, seed=seed, verbose=False).fit, train))
        return {**battery_errors(estimator.predict, test), "fit s": seconds}

    yield over_seeds("ranvier", ranvier, options.seeds)
    methods = [
        ("PyTorch LSTM", "torch", peers.pytorch_lstm),
        ("LightGBM", "lightgbm", peers.lightgbm),
        ("ridge regression", "sklearn", peers.ridge),
    ]
    for name, package, fit in methods if options.peers else ():
        import_module(package)  # outside the timing
        estimate, seconds = timed(partial(fit, train))
        yield Result(name, {**battery_errors(estimate, test), "fit s": seconds})


def voltages(options: Options) -> Iterator[Result]:
    """The 33 bus voltages of a simulated feeder from six meters; MAE in p.u."""
    path = options.folder / "feeder" / "case33bw.csv"
    if not path.exists() and not find_spec("pandapower"):
        yield Result("not run", {}, f"install pandapower, or write {path} with examples/feeder_simulator.py")
        return
    cases = pd.read_csv(path) if path.exists() else simulate()
    meters, buses = list(cases.filter(like="meter")), list(cases.filter(like="bus"))
    train, test = cases[:TRAINING_CASES], cases[TRAINING_CASES:]

    def figures(model: Any, seconds: float) -> Figures:
        return {
            "MAE": np.abs(np.asarray(model.predict(test[meters])) - test[buses].to_numpy()).mean(),
            "fit s": seconds,
        }

    def ranvier(seed: int) -> Figures:
        return figures(*timed(partial(StateEstimator(buses, meters, seed=seed, verbose=False).fit, train)))

    yield over_seeds("ranvier", ranvier, options.seeds)
    if options.peers:
        from lightgbm import LGBMRegressor

        models = {
            "ridge regression": make_pipeline(StandardScaler(), RidgeCV()),
            "LightGBM": MultiOutputRegressor(LGBMRegressor(random_state=0, verbose=-1)),
        }
        for name, model in models.items():
            yield Result(name, figures(*timed(partial(model.fit, train[meters], train[buses]))))
