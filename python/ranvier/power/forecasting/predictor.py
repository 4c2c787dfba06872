"""What training leaves behind: the networks, the linear model mixed into them, and the calibration of the quantiles."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ranvier.fitting import Ensemble, nest, part
from ranvier.power.forecasting.features import Floats, Samples
from ranvier.power.forecasting.linear import apply_ridge
from ranvier.storage import Record


@dataclass(frozen=True)
class Predictor:
    """Turns samples into quantiles of the scaled target."""

    ensemble: Ensemble
    levels: Sequence[float]  # rising, with 0.5 among them
    scale: float  # of the networks' outputs
    linear: Floats
    linear_share: float
    widths: Floats  # (levels,) stretches each quantile's distance from the median

    @property
    def median(self) -> int:
        """The place of the median among the levels."""
        return list(self.levels).index(0.5)

    def predict(self, samples: Samples) -> Floats:
        """Return `(samples, leads, levels)`, rising along the last axis."""
        networks = self.ensemble.predict(samples.inputs) * np.float32(self.scale)
        return self.combine(networks, apply_ridge(self.linear, samples)) + samples.drift[..., None]

    def combine(self, networks: Floats, linear: Floats) -> Floats:
        """Return the networks' quantiles `(..., levels)`, moved towards the linear forecasts `(...)` and calibrated."""
        networks = np.sort(networks, axis=-1)
        median = networks[..., self.median, None]
        moved = median + np.float32(self.linear_share) * (linear[..., None] - median)
        return np.sort(moved + (networks - median) * self.widths, axis=-1)

    def to_record(self) -> Record:
        """Return the predictor as plain data."""
        description = {"levels": list(self.levels), "scale": self.scale, "linear_share": self.linear_share}
        return nest(
            description, {"ensemble": self.ensemble.to_record()}, {"linear": self.linear, "widths": self.widths}
        )

    @classmethod
    def from_record(cls, record: Record) -> Predictor:
        """Rebuild a predictor from what `to_record` gave."""
        ensemble, levels = Ensemble.from_record(part(record, "ensemble")), record.description["levels"]
        scale, share = (float(record.description[name]) for name in ("scale", "linear_share"))
        linear, widths = (record.arrays[name].astype(np.float32) for name in ("linear", "widths"))
        sizes = {
            (sum(shape[-1] or 0 for shape in each.input_shapes[1:3]), each.output_shapes[0][-1])
            for each in ensemble.members
        }
        if sizes != {(linear.size - 1, len(levels))} or widths.shape != (len(levels),) or linear.ndim != 1:
            raise ValueError("its networks do not match its linear model and its quantiles")
        if not np.isfinite([scale, share, *linear, *widths]).all():
            raise ValueError("its linear model or its calibration is not finite")
        return cls(ensemble, levels, scale, linear, share, widths)
