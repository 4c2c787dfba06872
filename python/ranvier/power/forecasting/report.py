"""What a fit found in its table, and how well it did on the times that it held out."""

from __future__ import annotations

from dataclasses import dataclass, field

import pandas as pd

from ranvier.power.forecasting.clock import duration, spelled


@dataclass(frozen=True)
class FitReport:
    """The facts of one `Forecaster.fit`; `str(report)` is a summary.

    `horizon` and `lookback` count steps. `missing_values` are the empty cells of rows that were there. The errors are
    in the target's units, over all leads; the naive forecast repeats last week.
    """

    rows: int
    series: int
    step: pd.Timedelta
    horizon: int
    lookback: int
    missing_rows: int
    missing_values: int
    repeated_rows: int
    off_grid_rows: int
    spikes: int
    network: str
    members: int
    validation_mae: float
    naive_mae: float
    seconds: float = field(default=0.0, compare=False)  # not saved, so that the same fit gives the same file

    def __str__(self) -> str:
        found = {
            "missing row": self.missing_rows,
            "missing value": self.missing_values,
            "repeated row": self.repeated_rows,
            "off-grid row": self.off_grid_rows,
            "spike": self.spikes,
        }
        flaws = ", ".join(_counted(count, noun) for noun, count in found.items() if count) or "no gaps"
        series = f" in {self.series:,} series" if self.series > 1 else ""
        took = f", fitted in {self.seconds:.1f} s" if self.seconds else ""
        return (
            f"{self.rows:,} rows{series}, {spelled(self.step // duration(1))} apart; {flaws}\n"
            f"{_counted(self.horizon, 'step')} ahead from the last {self.lookback:,}; "
            f"{_counted(self.members, 'network')} ({self.network}){took}\n"
            f"held-out MAE {_figure(self.validation_mae)}; seasonal naive {_figure(self.naive_mae)}"
        )


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 1000 else f"{value:.4g}"
