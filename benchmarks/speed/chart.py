"""A race's result as a picture: for each task, times, speed-ups and shares of the peak."""

from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from .engines import ENGINES
from .report import TITLES
from .standings import Result, Standing, standings

MET, MISSED = "#0b6e99", "#d1495b"
PEER_COLOURS = ("#8d8d8d", "#e07b39", "#f2b880", "#3f9b6d", "#9bd1b0", "#c9a227", "#7d5ba6", "#bfa8dc", "#6b4f3a")


def _times(axes: Axes, found: list[Standing]) -> None:
    for (name, engine), colour in zip(ENGINES.items(), (MET, *PEER_COLOURS), strict=True):
        values = [1e6 * one.seconds.get(name, np.nan) for one in found]
        style = {"marker": "D", "s": 36, "zorder": 3} if name == "ranvier" else {"s": 20}
        axes.scatter(values, range(len(found)), color=colour, label=engine.label, **style)
    axes.set(xscale="log", xlabel="time, µs")
    axes.grid(axis="y", alpha=0.3)


def _bars(axes: Axes, found: list[Standing], values: list[float | None], pattern: str, label: str) -> None:
    colours = [MET if one.met else MISSED for one in found]
    bars = axes.barh(range(len(found)), [value or 0 for value in values], color=colours, height=0.65)
    axes.bar_label(bars, [pattern.format(value) if value else "" for value in values], padding=3, fontsize=8)
    axes.set(xlabel=label)
    axes.margins(x=0.15)


def draw(result: Result, path: Path) -> None:
    everything = standings(result)
    tasks = [task for task in TITLES if any(one.task == task for one in everything)]
    figure = Figure((12, 0.6 + len(tasks) * (1 + 0.22 * len(result["workloads"]))), layout="constrained")
    panels = figure.subplots(len(tasks), 3, sharey=True, squeeze=False, width_ratios=(3, 2, 1.4))
    for task, (time, speed_up, peak) in zip(tasks, panels, strict=True):
        found = [one for one in everything if one.task == task]
        _times(time, found)
        time.set_title(TITLES[task], loc="left", fontweight="bold")
        time.set(yticks=range(len(found)), yticklabels=[one.workload for one in found], ylim=(len(found) - 0.4, -0.6))
        label = "speed-up over the fastest peer (tick: target; red: missed)"
        _bars(speed_up, found, [one.speed_up for one in found], "{:.2f}×", label)
        speed_up.scatter([one.target for one in found], range(len(found)), marker="|", color="black", zorder=3)
        _bars(peak, found, [one.share_of_peak for one in found], "{:.0%}", "share of the float32 peak")
        peak.set(xlim=(0, 1.15), xticks=[])
    for axes in panels.flat:
        axes.spines[["top", "right"]].set_visible(False)
    figure.legend(*panels[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=5, frameon=False)
    figure.savefig(path, dpi=110)
