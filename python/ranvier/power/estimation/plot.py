"""The figure of a run's estimates."""

from __future__ import annotations

import pandas as pd
from matplotlib.figure import Figure

from ranvier._plotting import new_figure, plain
from ranvier.power._plotting import row_axis

MOST_PANELS = 4


def plot_states(estimates: pd.DataFrame, truth: pd.DataFrame) -> Figure:
    """Draw a panel for each target, or for the few that vary most, and one for the errors where there is a truth."""
    names = list(
        estimates.columns if estimates.shape[1] <= MOST_PANELS else estimates.std().nlargest(MOST_PANELS).index
    )
    checked = [name for name in names if name in truth.columns]
    figure, panels = new_figure(len(names) + bool(checked), row_height=2.4)
    x, label = row_axis(estimates.index)
    for number, (name, panel) in enumerate(zip(names, panels, strict=False)):
        if name in checked:
            panel.plot(x, truth[name].to_numpy(), color="0.7", linewidth=2.5, label="actual")
            panels[-1].plot(x, estimates[name].to_numpy() - truth[name].to_numpy(), f"C{number}", linewidth=0.8)
        panel.plot(x, estimates[name].to_numpy(), f"C{number}", linewidth=1, label="estimate")
        panel.set_ylabel(plain(name))
    if checked:
        panels[-1].axhline(0, color="0.4", linewidth=0.6)
        panels[-1].set_ylabel("estimate − actual")
    if len(names) < estimates.shape[1]:
        panels[0].set_title(f"The {len(names)} of {estimates.shape[1]} targets that vary most", loc="left")
    panels[0].legend(loc="upper right", ncols=2)
    panels[-1].set_xlabel(label)
    return figure
