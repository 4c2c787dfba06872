"""Figures of a waveform classifier's results."""

from __future__ import annotations

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from ranvier._plotting import new_figure, plain

MOST_PANELS = 12


def plot_confusion(counts: pd.DataFrame) -> Figure:
    """Return a figure of a `WaveformClassifier.confusion_matrix`, or of a sum of them over several splits.

    Each cell is shaded by its share of the actual class.
    """
    side = min(3 + 0.3 * len(counts), 16)
    figure, (panel,) = new_figure(width=side + 0.3, row_height=side)
    numbers = counts.to_numpy()
    shares = numbers / np.maximum(numbers.sum(axis=1, keepdims=True), 1)
    panel.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    for row, column in np.argwhere(numbers):
        color = "white" if shares[row, column] > 0.5 else "black"
        panel.text(column, row, str(numbers[row, column]), ha="center", va="center", color=color, fontsize=9)
    panel.set_xticks(
        range(counts.shape[1]), map(plain, counts.columns), rotation=45, ha="right", rotation_mode="anchor"
    )
    panel.set_yticks(range(len(counts)), map(plain, counts.index))
    panel.set(xlabel="predicted", ylabel="actual", title=f"{np.trace(numbers):,} of {numbers.sum():,} right")
    panel.grid(False)
    return figure


def explanation_figure(signals: pd.DataFrame, evidence: pd.Series, units: list[str], title: str) -> Figure:
    """Return a panel per channel, shaded where the record speaks for its class, above the evidence itself."""
    shown = signals.columns[:MOST_PANELS]
    figure, panels = new_figure(len(shown) + 1, width=8, row_height=max(0.9, 3.5 / (len(shown) + 1)))
    times, values = signals.index.to_numpy(), evidence.to_numpy()
    shade = values.clip(0)[None] / (np.abs(values).max() or 1)
    for panel, name, unit in zip(panels, shown, units, strict=False):
        panel.plot(times, signals[name].to_numpy(), linewidth=1)
        extent = (times[0], max(times[-1], times[0] + 1e-9), *panel.get_ylim())
        panel.imshow(shade, cmap="Oranges", vmin=0, vmax=1.6, alpha=0.5 * shade, aspect="auto", extent=extent)
        panel.set_ylabel(plain(f"{name} ({unit})" if unit else name))
    panels[-1].fill_between(times, values, color="tab:orange", alpha=0.7, linewidth=0)
    panels[-1].set(ylabel="evidence", xlabel=signals.index.name)
    panels[0].set_title(plain(title))
    figure.align_ylabels()
    return figure
