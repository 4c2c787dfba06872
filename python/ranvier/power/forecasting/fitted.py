"""A fitted forecaster's parts, and the forecasts that they make on a grid."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ranvier.fitting import nest, part
from ranvier.fitting.windows import Rows
from ranvier.power.forecasting import settings
from ranvier.power.forecasting.calendars import Calendar
from ranvier.power.forecasting.clock import DAY
from ranvier.power.forecasting.columns import Column
from ranvier.power.forecasting.encoding import Encoding
from ranvier.power.forecasting.examples import CHUNK
from ranvier.power.forecasting.features import Features, Layout
from ranvier.power.forecasting.grid import Grid, Schema
from ranvier.power.forecasting.predictor import Predictor
from ranvier.storage import Record

Values = NDArray[np.float64]


@dataclass(frozen=True)
class Reader:
    """Everything between a grid and the networks' inputs."""

    schema: Schema
    layout: Layout
    encoding: Encoding
    calendar: Calendar
    zone: str | None  # of the training table, which sets the local time

    def features(self, grid: Grid) -> tuple[Features, int]:
        """Return the features of `grid`, and the number of spikes left out of them."""
        channels, spikes = self.encoding.encode(grid, self.schema)
        known, local = sum(each.width for each in self.schema.known), grid.clock.local(grid.ticks, self.zone)
        return Features(grid, channels, known, local, self.layout, self.calendar, self.encoding.levels), spikes

    def scaling(self, grid: Grid, origins: Rows) -> tuple[Values, Values]:
        """Return the centre and spread of the target at each origin, `(origins, 1)`."""
        numbers = self.encoding.numbers(grid.names)[grid.series_at(origins), None]
        return self.encoding.target.center[numbers], self.encoding.target.spread[numbers]

    def to_record(self) -> Record:
        """Return the reader as plain data."""
        description = {name: asdict(getattr(self, name)) for name in ("schema", "layout", "calendar")}
        return nest({**description, "zone": self.zone}, {"encoding": self.encoding.to_record()})

    @classmethod
    def from_record(cls, record: Record) -> Reader:
        """Rebuild a reader from what `to_record` gave."""
        saved: dict[str, Any] = record.description["schema"]
        past, known = ([Column(**each) for each in saved[name]] for name in ("past", "known"))
        layout = Layout(**record.description["layout"])
        for name, most in {"step": 10_000 * DAY, "horizon": settings.MAX_STEPS, "lookback": settings.MAX_STEPS}.items():
            settings.count(name, getattr(layout, name) or 0, 1, most)
        schema = Schema(Column(**saved["target"]), past, known, saved["series"], layout.step)
        encoding = Encoding.from_record(part(record, "encoding"), len(schema.columns))
        return cls(schema, layout, encoding, Calendar(**record.description["calendar"]), record.description["zone"])


def forecast(
    reader: Reader, predictor: Predictor, features: Features, origins: Rows, bounds: settings.Bounds
) -> Values:
    """Return `(origins, horizon, levels)` in the target's units."""
    blocks, horizon = reader.layout.blocks, reader.layout.horizon
    limits = settings.limits(bounds)
    center, spread = reader.scaling(features.grid, origins)
    result = np.empty((len(origins), blocks.size, len(predictor.levels)))
    for first in range(0, len(origins) * len(blocks), CHUNK):
        which, block = np.divmod(np.arange(first, min(first + CHUNK, len(origins) * len(blocks))), len(blocks))
        scaled = predictor.predict(features.samples(origins[which], blocks[block]))
        values = scaled * spread[which, None] + center[which, None]
        rows = origins[which, None] + np.minimum(blocks[block], horizon - 1)
        pinned = features.pinned(origins[which], rows, limits)[..., None]
        result[which[:, None], blocks[block]] = np.where(np.isnan(pinned), values, pinned)
    return result[:, :horizon].clip(*limits)


def naive(features: Features, origins: Rows, rows: Rows) -> Values:
    """Return the value a week before each of `rows` `(origins, leads)`; failing that a day before, or the last."""
    grid, layout, origin = features.grid, features.layout, origins[:, None]
    target, start = grid.values[:, 0], grid.starts[grid.series_at(origin)]
    latest = np.maximum.accumulate(np.where(np.isnan(target), 0, np.arange(len(target))))
    result = np.broadcast_to(target[latest[origin - 1]], rows.shape)
    for period in (layout.cycle, layout.week):
        earlier = features.same_time(rows, origin, period, 1)[0]
        values = np.where(earlier >= start, target[earlier.clip(0)], np.nan)
        result = np.where(np.isnan(values), result, values)
    return result
