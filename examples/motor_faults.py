"""Find the phase and the severity of a short circuit in a motor's winding, from its three currents.

    python examples/motor_faults.py waveforms/itsc.npz

The file holds the University of Guanajuato's ITSC records: `x` is (65, 1000, 3), `y` names 13 conditions, and
`repetition` numbers the five runs of each. Each repetition is judged by a classifier trained on the other four.
"""

import argparse

import numpy as np

from ranvier.power import WaveformClassifier, plot_confusion


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("file", help="the .npz file of records")
    parser.add_argument("--figure", default="motor_faults.png", help="the picture to write")
    options = parser.parse_args()

    data = np.load(options.file)
    records, labels, repetitions = data["x"], data["y"], data["repetition"]
    matrices = []
    for repetition in np.unique(repetitions):
        test = repetitions == repetition
        classifier = WaveformClassifier(channels=["IA", "IB", "IC"], seed=0).fit(records[~test], labels[~test])
        matrices.append(classifier.confusion_matrix(records[test], labels[test]))
        print(f"repetition {repetition}: {np.trace(matrices[-1])} of {test.sum()} right")

    plot_confusion(sum(matrices[1:], matrices[0])).savefig(options.figure, dpi=80)


if __name__ == "__main__":
    main()
