"""Watch a transformer's loads and oil temperature, having learnt from its first year.

    python examples/transformer_monitoring.py ETTh1.csv

The file is hourly, with six loads and the oil temperature OT. It has no labels, so an event says that the transformer
or its meters did something new, not that anything was faulty.
"""

import argparse

import pandas as pd

from ranvier.power import AnomalyDetector, read_table


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("path", help="ETTh1.csv, or another file of the ETT set")
    parser.add_argument("--figure", default="transformer_monitoring.png", help="the picture to write")
    options = parser.parse_args()

    table = read_table(options.path)
    first_year = table.index < table.index[0] + pd.DateOffset(years=1)
    detector = AnomalyDetector(seed=0).fit(table[first_year])
    print(detector.summary())
    later = table[~first_year]
    print(f"In alarm: {detector.predict(later).mean():.1%} of the later rows. The longest events:")
    print(detector.events(later).nlargest(8, "rows").to_string())
    detector.plot(later).savefig(options.figure, dpi=90)


if __name__ == "__main__":
    main()
