"""The figure of an attribution."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray

from ranvier._plotting import new_figure, plain

MOST_SIGNALS, MOST_BARS = 8, 24
RAISES, LOWERS = "#b2182b", "#2166ac"


def draw(parts: Sequence[tuple[NDArray[Any], NDArray[Any]]], names: Sequence[str] | None, title: str) -> Figure:
    """Draw one row. `parts` has each input with its attribution, as `(time, channels)` or `(features,)`."""
    columns = [(x[..., index], values[..., index]) for x, values in parts for index in range(x.shape[-1])]
    if names is None:
        names = [f"{'channel' if x.ndim else 'feature'} {index}" for index, (x, _) in enumerate(columns)]
    if len(names) != len(columns):
        raise ValueError(f"got {len(names)} names for {len(columns)} channels and features")
    labels, by_weight = [plain(name) for name in names], np.argsort([-np.abs(values).sum() for _, values in columns])
    signals = sorted([index for index in by_weight if columns[index][0].ndim][:MOST_SIGNALS])
    features = sorted([index for index in by_weight if not columns[index][0].ndim][:MOST_BARS])

    lengths = {len(columns[index][0]) for index in signals}
    count = len(signals) + bool(features)
    figure, panels = new_figure(count, row_height=max(1.3, 3.5 / count), share_x=len(lengths) == 1 and not features)
    panels[0].set_title(title)
    limit = max((np.abs(columns[index][1]).max() for index in signals), default=0) or 1
    for panel, index in zip(panels, signals, strict=False):
        x, values = columns[index]
        panel.plot(x, color="black", linewidth=0.9)
        extent = (-0.5, len(x) - 0.5, *panel.get_ylim())
        image = panel.imshow(values[None], "RdBu_r", vmin=-limit, vmax=limit, aspect="auto", extent=extent, alpha=0.75)
        panel.set_ylabel(f"{labels[index]}\n{values.sum():+.2g}")
        panel.grid(False)
    if signals:
        panels[len(signals) - 1].set_xlabel("step")
        figure.colorbar(image, ax=panels[: len(signals)], label="attribution", pad=0.01)
    if features:
        shares = [float(columns[index][1]) for index in features]
        panels[-1].bar(range(len(features)), shares, color=[RAISES if share > 0 else LOWERS for share in shares])
        panels[-1].set_xticks(range(len(features)), [labels[index] for index in features], rotation=30, ha="right")
        panels[-1].set_ylabel("attribution")
    return figure
