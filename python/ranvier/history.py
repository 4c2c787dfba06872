"""What a call of `fit` recorded."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from ranvier._extras import needs

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass
class History:
    """The losses of one call of `fit`, an entry per epoch.

    `loss` is the mean over the epoch's batches, each as it stood before its update. `validation_loss` is taken after
    the epoch, and is empty without validation data.
    """

    loss: list[float] = field(default_factory=list)
    validation_loss: list[float] = field(default_factory=list)

    @property
    def best_epoch(self) -> int | None:
        """The position in the lists of the lowest validation loss, or without one of the lowest loss."""
        losses = self.validation_loss or self.loss
        return min(range(len(losses)), key=losses.__getitem__, default=None)

    def plot(self) -> Figure:
        """Return a matplotlib figure of the losses by epoch, with the best validated one marked."""
        with needs("matplotlib"):
            from ranvier._plotting import new_figure

        figure, (panel,) = new_figure(width=7)
        for label, losses in (("training", self.loss), ("validation", self.validation_loss)):
            panel.plot(range(1, len(losses) + 1), losses, ".-" if len(losses) < 50 else "-", label=label)
        if self.validation_loss and (best := self.best_epoch) is not None:
            panel.plot(best + 1, self.validation_loss[best], "ko", fillstyle="none", label=f"best: epoch {best + 1}")
            panel.legend(frameon=False)
        losses = self.loss + self.validation_loss
        wide = bool(losses) and 0 < 10 * min(losses) < max(losses)
        panel.set(xlabel="epoch", ylabel="loss", yscale="log" if wide else "linear")
        panel.locator_params("x", integer=True, min_n_ticks=1)
        return figure

    def __repr__(self) -> str:
        last = "".join(f", {name}={values[-1]:.4g}" for name, values in vars(self).items() if values)
        return f"History(epochs={len(self.loss)}{last})"
