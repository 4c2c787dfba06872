"""Estimate the 33 bus voltages of a simulated feeder from six noisy meters.

    python examples/feeder_simulator.py case33bw.csv
    python examples/feeder_voltages.py case33bw.csv

The first 80% of the cases train the estimator and the rest test it, beside ridge regression.
"""

import argparse

import numpy as np
from matplotlib.figure import Figure
from sklearn.linear_model import RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from ranvier.power import StateEstimator, read_table


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("path", help="the file that feeder_simulator.py wrote")
    parser.add_argument("--figure", default="feeder_voltages.png", help="the picture to write")
    options = parser.parse_args()

    cases = read_table(options.path)
    meters, buses = list(cases.filter(like="meter")), list(cases.filter(like="bus"))
    train, test = cases[: len(cases) * 4 // 5], cases[len(cases) * 4 // 5 :]
    estimator = StateEstimator(buses, inputs=meters, seed=0).fit(train)
    print(estimator.summary())

    actual, estimate = test[buses].to_numpy(), estimator.predict(test).to_numpy()
    ridge = make_pipeline(StandardScaler(), RidgeCV()).fit(train[meters], train[buses]).predict(test[meters])
    figure = Figure(figsize=(9, 5), layout="constrained")
    profile, errors = figure.subplots(2, sharex=True)
    for colour, case in enumerate(np.argsort(actual.min(axis=1))[[0, len(test) // 2, -1]]):
        profile.plot(actual[case], color="0.7", linewidth=2.5)
        profile.plot(estimate[case], f"C{colour}.")
    profile.set(ylabel="voltage (p.u.)", title="Simulated heavy, middling and light load: actual (grey) and estimate")
    for name, values, style in (("ranvier", estimate, "C0o-"), ("ridge regression", ridge, "C3+")):
        print(f"{name}: test MAE {abs(values - actual).mean():.6f} p.u.")
        errors.plot(abs(values - actual).mean(axis=0), style, label=name)
    errors.set(xlabel="bus", ylabel="test MAE (p.u.)")
    errors.legend()
    figure.savefig(options.figure)


if __name__ == "__main__":
    main()
