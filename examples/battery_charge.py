"""Estimate a lithium-ion cell's state of charge from its voltage, current and temperature.

    python examples/battery_charge.py battery/

The folder holds Kollmeyer's drive cycles of a Panasonic 18650PF at 1 Hz, with the columns Voltage, Current,
Battery_Temp_degC and Ah. The mixed cycles (Cycle 1 to 4, and NN) train the estimator, and the others test it.
"""

import argparse
from pathlib import Path

from ranvier.power import StateEstimator, read_table

CAPACITY_AH = 2.9
CHARGE = "charge (%)"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, help="a folder with one CSV file per drive cycle")
    parser.add_argument("--figure", default="battery_charge.png", help="the picture to write")
    options = parser.parse_args()

    runs = {path.name: read_table(path, time="Time") for path in sorted(options.folder.glob("*.csv*"))}
    for run in runs.values():
        run[CHARGE] = 100 * (1 + run["Ah"] / CAPACITY_AH)
    train = {name: run for name, run in runs.items() if "Cycle" in name or "NN" in name}
    test = {name: run for name, run in runs.items() if name not in train}
    if not train or not test:
        parser.error(f"{options.folder} needs files with and without 'Cycle' or 'NN' in their names")

    estimator = StateEstimator(CHARGE, inputs=["Voltage", "Current", "Battery_Temp_degC"], seed=0).fit(train)
    print(estimator.summary())
    for name, run in test.items():
        whole, joined = (estimator.evaluate(rows)["MAE"].item() for rows in (run, run.iloc[len(run) // 2 :]))
        print(f"{name}: MAE {whole:.2f} points, and {joined:.2f} when joined half-way")

    name, run = max(test.items(), key=lambda item: len(item[1]))
    figure = estimator.plot(run.iloc[len(run) // 4 :])
    figure.suptitle(f"{name}, joined a quarter of the way through")
    figure.savefig(options.figure, dpi=90)


if __name__ == "__main__":
    main()
