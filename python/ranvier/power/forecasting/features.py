"""What the network sees of the time around an origin. Nothing but known columns is read from the origin on.

A sample is one origin and one block of a few leads. All leads share the network's weights, so its size does not
grow with the horizon or the look-back, and a short history goes a long way.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from math import ceil
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ranvier.fitting.windows import Rows, Windows
from ranvier.power.forecasting.calendars import Calendar
from ranvier.power.forecasting.clock import DAY, HOUR, Ticks
from ranvier.power.forecasting.grid import Grid

Floats = NDArray[np.float32]

BLOCK = 8  # leads in a sample
REACH = 8  # known values on either side of a lead, an hour or a step apart
CYCLES = 14  # earlier days, at most, that are read at the time of day of a lead
WEEKS = 4
PINNED_FROM_DAYS = 3  # fewer days at a bound may be chance


@dataclass(frozen=True)
class Layout:
    """The sizes, in steps, that follow from a table's step, the horizon and the look-back."""

    step: int
    horizon: int
    lookback: int

    @cached_property
    def hour(self) -> int:
        """An hour, or one step if that is longer."""
        return max(1, round(HOUR / self.step))

    @cached_property
    def cycle(self) -> int:
        """The shortest season: a day, or a week for daily data."""
        return cycle_steps(self.step)

    @cached_property
    def week(self) -> int:
        """A week, or one step if that is longer."""
        return max(1, round(7 * DAY / self.step))

    @cached_property
    def stride(self) -> int:
        """The distance between the leads of a block."""
        return max(1, min(self.hour, self.horizon // BLOCK))

    @cached_property
    def blocks(self) -> Rows:
        """`(blocks, leads)` that hold each lead of the horizon once, and perhaps some beyond it."""
        places = ceil(self.horizon / self.stride)
        groups = ceil(places / BLOCK)
        leads = np.arange(groups * ceil(places / groups) * self.stride).reshape(groups, -1, self.stride)
        return leads.transpose(0, 2, 1).reshape(groups * self.stride, -1)

    @cached_property
    def edges(self) -> Rows:
        """How far before the origin the parts of the look-back begin and end: single steps last, whole days first."""
        recent = np.rint(np.linspace(0, max(self.cycle, 14), 25))
        cycles = max(1, ceil(self.lookback / self.cycle / CYCLES)) * self.cycle * np.arange(CYCLES + 1)
        edges = np.concatenate([np.arange(5), recent, cycles]).astype(np.int64)
        return np.unique(np.minimum(edges, self.lookback))[::-1]


def cycle_steps(step: int) -> int:
    """Return the steps in a day, or in a week if a day has fewer than two."""
    return max(1, round((DAY if 2 * step <= DAY else 7 * DAY) / step))


class Samples(NamedTuple):
    """The network's inputs, and what its output is added to."""

    past: Floats  # (samples, parts of the look-back, channels)
    history: Floats  # (samples, leads, features) of earlier days, and the day's type; first the usual value
    present: Floats  # (samples, leads, features) of the lead's own time, and the last value
    known: Floats  # (samples, leads + 2 * REACH, known channels)
    drift: Floats  # (samples, 1) the part of the look-back's mean that the network is not shown

    @property
    def inputs(self) -> list[Floats]:
        """The arrays that the network takes."""
        return [self.past, self.history, self.present, *([self.known] if self.known.shape[-1] else [])]


class Features:
    """Makes samples from a grid's scaled channels, of which the last `known` are known ahead.

    `local` is the wall-clock time of each row, and `levels` the range of look-back means that networks may be shown.
    """

    def __init__(
        self, grid: Grid, channels: Floats, known: int, local: Ticks, layout: Layout, calendar: Calendar, levels: Floats
    ) -> None:
        self.grid, self.layout, self.calendar, self._local, self._levels = grid, layout, calendar, local, levels
        split = channels.shape[1] - known
        self.target = Windows(channels[:, :1])
        self._past, self._known = Windows(channels[:, 1:split]), Windows(channels[:, split:])
        self._daily = calendar.daily and layout.step < DAY
        self._first_day = int(local.min() // DAY)
        days = np.arange(self._first_day, local.max() // DAY + 1)
        self._seasons, self._day_types = calendar.seasons(days), calendar.day_types(days)
        # What explains earlier targets shares their gaps, so that the means of both are over the same rows.
        causes = np.column_stack([channels[:, split:], self._day_types[local // DAY - self._first_day, -1]])
        causes[np.isnan(channels[:, 0])] = np.nan
        self._causes = Windows(causes)
        self._clock_changes = layout.step <= HOUR and local is not grid.ticks and bool(np.ptp(local - grid.ticks))

    def samples(
        self, origins: Rows, leads: Rows, lookbacks: Rows | None = None, shifts: Floats | None = None
    ) -> Samples:
        """Return the samples for `origins` `(samples,)` and their `leads` `(samples, leads)`.

        For training, `lookbacks` `(samples,)` shortens the history, and `shifts` `(samples, 1)` raises the target.
        """
        layout, origin = self.layout, origins[:, None]
        start = self._window_start(origins, lookbacks)
        leads = np.minimum(leads, layout.horizon - 1)
        rows = origin + leads
        mean = _filled(self.target.means(start, origin)[..., 0], 0)
        level = self._shown(mean) + (0 if shifts is None else shifts)
        past = self._recent(origin, start, mean)
        # The step before the origin goes first: how it differed from earlier days says how the next ones will.
        with_last = np.concatenate([origin - 1, rows], axis=1)
        daily = self.same_time(with_last, origin, layout.cycle, CYCLES)
        weekly = self.same_time(with_last, origin, layout.week, WEEKS)
        profiles = _profiles(*(self.target.at(each, start, origin)[..., 0] - mean for each in (daily, weekly)))
        yesterday, last_week = daily[0, :, 1:], weekly[0, :, 1:]

        last, hours = past[:, -1:, 0], (leads / layout.hour).astype(np.float32)
        fast, slow, slowest = (np.exp(-hours / each) for each in (2, 12, 72))
        today = _filled(self.target.means(np.maximum(origin - layout.cycle, start), origin)[..., 0] - mean, 0)
        causes = _filled(self._causes.means(start, origin), 0)
        history = [
            *(each[:, 1:] + level for each in profiles),
            level,
            today,
            slowest * today,
            *(fade * (last - each[:, :1]) for fade in (fast, slow) for each in profiles),
            *(fast * (last - earlier[:, None]) for earlier in past[:, -4:-1, 0].T),
            causes,
            *(_filled(self._causes.at(each, start, origin), causes) for each in (yesterday, last_week)),
            *(self._trailing(rows, start, each) for each in (24, 72)),
            self._day_types[self._day(rows)],
        ]
        present = [
            *(each for fade in (fast, slow) for each in (fade, fade * (last + level))),
            slowest,
            (leads / layout.horizon).astype(np.float32),
            ((origin - start) / layout.lookback - 1).astype(np.float32),
            self._known.values.take(rows, axis=0),
            self._trailing(rows, start, 8),
            *self._time_of_day(rows, origin),
            self._seasons[self._day(rows)],
        ]
        around = rows[:, :1] + layout.stride * np.arange(-REACH, leads.shape[1] + REACH)
        known = self._known.values.take(around.clip(start, origin + layout.horizon - 1), axis=0)
        return Samples(
            past, _side_by_side(history, leads.shape), _side_by_side(present, leads.shape), known, mean - level
        )

    def pinned(self, origins: Rows, rows: Rows, limits: tuple[float, float]) -> NDArray[np.float64]:
        """Return the bound, or zero, at which the target sat at the time of `rows` on all recent days, or else NaN."""
        earlier = self.same_time(rows, origins[:, None], self.layout.cycle, CYCLES)
        days = np.where(earlier >= self._window_start(origins), self.grid.values[:, 0][earlier.clip(0)], np.nan)
        least, greatest = (extreme.reduce(days).clip(*limits) for extreme in (np.fmin, np.fmax))
        steady = (least == greatest) & ((~np.isnan(days)).sum(axis=0) >= PINNED_FROM_DAYS)
        return np.where(steady & ((least == limits[0]) | (least == limits[1]) | (least == 0)), least, np.nan)

    def same_time(self, rows: Rows, origin: Rows, period: int, count: int) -> Rows:
        """Return `(count, *rows.shape)`: the latest rows before `origin` that lie whole periods before `rows`."""
        count = max(1, min(count, ceil(self.layout.lookback / period)))
        latest = rows - period * (np.maximum(rows - origin, 0) // period + 1)
        earlier: Rows = latest - period * np.arange(count)[:, None, None]
        if self._clock_changes:  # people keep to the wall clock
            inside = np.maximum(earlier, self.grid.starts[self.grid.series_at(origin)])
            shift = self._local[rows] - self._local[inside] - (rows - inside) * self.layout.step
            earlier = np.minimum(earlier + shift // self.layout.step, origin - 1)
        return earlier

    def _shown(self, mean: Floats) -> Floats:
        """Return the level that networks see. One that is new to them gives way to a usual one, and is added later."""
        low, high = self._levels
        middle, reach = (low + high) / 2, (high - low) / 2
        shown: Floats = middle + np.sign(mean - middle) * np.maximum(reach - abs(abs(mean - middle) - reach), 0)
        return shown

    def _window_start(self, origins: Rows, lookbacks: Rows | None = None) -> Rows:
        """Return the first row that each origin may see, `(samples, 1)`."""
        earliest = origins - (self.layout.lookback if lookbacks is None else lookbacks)
        start: Rows = np.maximum(earliest, self.grid.starts[self.grid.series_at(origins)])
        return start[:, None]

    def _recent(self, origin: Rows, start: Rows, mean: Floats) -> Floats:
        edges = np.maximum(origin - self.layout.edges, start)
        target, *covariates = (
            each.means(edges[:, :-1], edges[:, 1:]) for each in (self.target, self._past, self._known)
        )
        parts = np.concatenate([target - mean[..., None], *covariates], axis=2)
        gappy = np.flatnonzero(np.isnan(parts).any(axis=(1, 2)))  # there, an empty part repeats the one before it
        places = np.where(np.isnan(parts[gappy]), 0, np.arange(parts.shape[1])[:, None])
        parts[gappy] = _filled(np.take_along_axis(parts[gappy], np.maximum.accumulate(places, axis=1), axis=1), 0)
        return parts

    def _trailing(self, rows: Rows, start: Rows, hours: int) -> Floats:
        return self._known.means(np.maximum(rows + 1 - hours * self.layout.hour, start), rows + 1)

    def _time_of_day(self, rows: Rows, origin: Rows) -> Iterator[Floats]:
        if self._daily:
            for each, harmonics in ((rows, (1, 2, 3, 4)), (origin, (1,))):
                angle = (self._local[each] % DAY * (2 * np.pi / DAY)).astype(np.float32)
                yield from (wave(harmonic * angle) for harmonic in harmonics for wave in (np.sin, np.cos))

    def _day(self, rows: Rows) -> Rows:
        return self._local[rows] // DAY - self._first_day


def _profiles(days: Floats, weeks: Floats) -> list[Floats]:
    """Return the mean, highest and latest of earlier days, then the mean and latest of weeks; gaps take the mean.

    For solar output, the highest is about what a clear sky gives.
    """
    usual = _mean(days, 0)
    usual_week = _mean(weeks, usual)
    highest = _filled(np.fmax.reduce(days), usual)
    return [usual, highest, _filled(days[0], usual), usual_week, _filled(weeks[0], usual_week)]


def _filled(values: Floats, fallback: Floats | float) -> Floats:
    np.copyto(values, fallback, where=np.isnan(values))
    return values


def _mean(values: Floats, fallback: Floats | float) -> Floats:
    """Return the mean along the first axis of what is there, or else `fallback`."""
    present = ~np.isnan(values)
    with np.errstate(invalid="ignore"):
        return _filled(np.where(present, values, 0).sum(axis=0) / present.sum(axis=0, dtype=np.float32), fallback)


def _side_by_side(features: list[Floats], shape: tuple[int, ...]) -> Floats:
    """Join features `(samples, leads or 1)` and `(samples, leads or 1, channels)` along a last axis."""
    parts = [each if each.ndim == 3 else each[..., None] for each in features]
    joined = np.empty((*shape, sum(each.shape[2] for each in parts)), np.float32)
    at = 0
    for each in parts:
        joined[..., at : at + each.shape[2]] = each
        at += each.shape[2]
    return joined
