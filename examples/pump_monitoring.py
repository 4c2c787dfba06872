"""Find a fault in a water pump's eight sensors, having seen only its first minutes.

    python examples/pump_monitoring.py skab/other/12.csv

The file is one experiment of the Skoltech Anomaly Benchmark. Its labels are printed for comparison only.
"""

import argparse

from ranvier.power import AnomalyDetector, read_table

NORMAL_ROWS = 400


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("path", help="a SKAB file, which may be compressed")
    parser.add_argument("--figure", default="pump_monitoring.png", help="the picture to write")
    options = parser.parse_args()

    table = read_table(options.path)
    sensors = table.drop(columns=["anomaly", "changepoint"])
    detector = AnomalyDetector(seed=0).fit(sensors.iloc[:NORMAL_ROWS])
    print(detector.summary())
    print(detector.events(sensors).to_string())
    labelled = table.index[table["anomaly"] > 0]
    print(f"Labelled as a fault: {labelled.min()} to {labelled.max()}")
    detector.plot(sensors).savefig(options.figure, dpi=90)


if __name__ == "__main__":
    main()
