"""Name the type of a fault on a transmission line from a relay's record. The records are simulated.

    python examples/line_faults.py

line_simulator.py, beside this file, describes the line.
"""

import argparse

from line_simulator import simulate

from ranvier.power import WaveformClassifier


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--per-class", type=int, default=40, help="training records of each type of fault")
    parser.add_argument("--figure", default="line_faults.png", help="the picture to write")
    options = parser.parse_args()

    classifier = WaveformClassifier(seed=0).fit(*simulate(options.per_class, seed=0))
    records, labels = simulate(100, seed=1)
    print(classifier.confusion_matrix(records, labels))
    print(f"accuracy on fresh records: {classifier.score(records, labels):.1%}")
    for rate in (1200, 9600):
        print(f"from a relay that samples at {rate} Hz: {classifier.score(*simulate(20, seed=2, rate=rate)):.1%}")

    classifier.plot_explanation(records[labels.index("BG")]).savefig(options.figure, dpi=80)


if __name__ == "__main__":
    main()
