"""Figures that leave pyplot's global state alone, and labels that show users' text as it is."""

import io

from matplotlib.axes import Axes
from matplotlib.figure import Figure


class _NotebookFigure(Figure):
    """A notebook shows a plain `Figure` only once pyplot has been used."""

    def _repr_png_(self) -> bytes:
        image = io.BytesIO()
        self.savefig(image, format="png")
        return image.getvalue()


def new_figure(
    rows: int = 1, *, width: float = 10.0, row_height: float = 3.5, share_x: bool = True
) -> tuple[Figure, list[Axes]]:
    """Return a figure and its `rows` panels, stacked, by default on one x axis. Sizes are in inches."""
    figure = _NotebookFigure(figsize=(width, rows * row_height), dpi=120, layout="constrained")
    panels = list(figure.subplots(rows, 1, sharex=share_x, squeeze=False)[:, 0])
    for panel in panels:
        panel.spines[["top", "right"]].set_visible(False)
        panel.grid(alpha=0.25)
    return figure, panels


def plain(text: object) -> str:
    """Return a user's text as a label: matplotlib reads `$...$` as a formula, and legends hide a leading `_`."""
    # No font draws a control character, and one would break an SVG file.
    label = "".join(letter if letter.isprintable() else " " for letter in str(text)).replace("$", r"\$")
    return f" {label}" if label.startswith("_") else label
