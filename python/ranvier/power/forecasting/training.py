"""Training an ensemble whose members each hold out other times, and calibrating it on those times."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import cycle, product
from math import ceil
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import ranvier as rv
from ranvier.fitting import Ensemble, member_seeds
from ranvier.power.forecasting.examples import Examples, Source
from ranvier.power.forecasting.features import Floats
from ranvier.power.forecasting.linear import fit_ridge
from ranvier.power.forecasting.networks import Design, Network, build, designs
from ranvier.power.forecasting.predictor import Predictor

VISITS = 6  # how many of a network's examples hold each target, each time at another lead
MIN_EXAMPLES, MAX_EXAMPLES, MAX_EXAMPLE_BYTES = 512, 16_000, 48 * 2**20
EPOCHS, MIN_UPDATES = 8, 500
BATCH_SIZE, DECAY = 32, 0.2
SHORTENED = 0.03  # of the examples see only part of the look-back, as a forecast from a short history will
RIDGE_SHORTENED = 0.2  # a ridge needs more of them, or its penalty outweighs what they teach
PILOTS = 2  # members that try each design
MARGIN = 0.03  # a design this near the best adds more in variety than it loses
LINEAR_SHARES = np.linspace(0, 1, 11)


class Trained(NamedTuple):
    """A predictor, and how it forecast the examples that were held out."""

    predictor: Predictor
    network: str
    examples: Examples
    held_out: NDArray[np.bool_]  # (samples, leads)
    errors: Floats  # of the median, for each target held out


def train(
    source: Source,
    network: Network,
    levels: Sequence[float],
    *,
    limits: tuple[float, float],
    members: int,
    folds: int,
    epochs: int | None,
    seed: int | None,
    verbose: bool,
) -> Trained:
    """Train `members` networks, of which number `i` holds out fold `i % folds`."""
    shared_seed, *seeds = member_seeds(seed, members + 1)
    most = min(MAX_EXAMPLES, MAX_EXAMPLE_BYTES // sum(each.nbytes for each in source.probe))
    count = max(MIN_EXAMPLES, min(most, VISITS * len(source.rows) // source.probe.present.shape[1]))
    examples = source.draw(count, shared_seed)
    learnt = examples.targets[examples.valid & (examples.folds != 0)]
    scale = float(np.sqrt(np.square(learnt).sum(dtype=float) / max(1, len(learnt))))
    epochs = epochs or max(EPOCHS, ceil(MIN_UPDATES * BATCH_SIZE / count))
    school = _School(source, examples, levels, scale, folds, seeds, epochs, verbose)
    name, ensemble = school.teach(designs(network, source.probe, source.features.calendar.region is not None))

    held_out = examples.valid & (examples.folds >= 0) & (examples.folds < folds)
    networks, targets = school.held_out_forecasts(ensemble)[held_out], examples.targets[held_out]
    short = source.draw(ceil(RIDGE_SHORTENED * count), shared_seed, shortened=1.0)
    weights, linear = fit_ridge(examples, short, folds)
    linear, share = linear[held_out], 0.0
    if network == "auto":
        median = np.sort(networks)[:, list(levels).index(0.5)]
        share = float(min(LINEAR_SHARES, key=lambda share: abs(median + share * (linear - median) - targets).sum()))
    predictor = Predictor(ensemble, levels, scale, weights, share, np.ones(len(levels), np.float32))
    quantiles = predictor.combine(networks, linear)
    free = np.isnan(source.features.pinned(examples.origins, examples.rows, limits))[held_out]
    predictor = replace(predictor, widths=_widths(quantiles[free], targets[free], levels))
    name = f"{1 - share:.0%} {name}, {share:.0%} linear" if share else name
    return Trained(predictor, name, examples, held_out, (quantiles[:, predictor.median] - targets) * free)


@dataclass(frozen=True)
class _School:
    """Trains members on examples of their own, and validates them on the shared `examples`."""

    source: Source
    examples: Examples
    levels: Sequence[float]
    scale: float
    folds: int
    seeds: Sequence[int]
    epochs: int
    verbose: bool

    def teach(self, candidates: Sequence[Design]) -> tuple[str, Ensemble]:
        """Let the first members try each design. Those that validate best take turns; their names are returned."""
        numbers, done = range(len(self.seeds)), {}
        chosen = [0]
        if len(candidates) > 1:
            pilots = list(product(range(len(candidates)), numbers[:PILOTS]))
            models, losses = self._train([(candidates[design], number) for design, number in pilots])
            totals, done = np.reshape(losses, (len(candidates), -1)).sum(axis=1), dict(zip(pilots, models, strict=True))
            ranked = np.argsort(totals, kind="stable")[: len(numbers)].tolist()
            chosen = [design for design in ranked if totals[design] <= (1 + MARGIN) * totals.min()]
        members = list(zip(cycle(chosen), numbers))
        if rest := [each for each in members if each not in done]:
            models, _ = self._train([(candidates[design], number) for design, number in rest])
            done.update(zip(rest, models, strict=True))
        return " and ".join(candidates[design].name for design in chosen), Ensemble(done[each] for each in members)

    def held_out_forecasts(self, ensemble: Ensemble) -> Floats:
        """Return `(samples, leads, levels)`, each from the members that did not train on it."""
        forecasts = np.zeros((*self.examples.targets.shape, len(self.levels)), np.float32)
        for fold in range(self.folds):
            chosen = self.examples.folds == fold
            if len(rows := np.flatnonzero(chosen.any(axis=1))):
                strangers = Ensemble(ensemble.members[fold :: self.folds])
                forecasts[chosen] = strangers.predict(self.examples.samples.inputs, rows=rows)[chosen[rows]]
        return forecasts * np.float32(self.scale)

    def _train(self, jobs: Sequence[tuple[Design, int]]) -> tuple[list[rv.Model], list[float]]:
        """Return a model and its validation loss for each design and member's number."""

        def data(job: int) -> dict[str, Any]:
            design, number = jobs[job]
            own = self.source.draw(len(self.examples.origins), self.seeds[number], SHORTENED, design.shift)
            arguments = own.where(own.folds != number % self.folds, self.scale)
            arguments["optimizer"] = rv.AdamW(
                rv.Cosine(design.rate, warmup=0.05), weight_decay=DECAY, decay_biases=False
            )
            held_out = self.examples.where(self.examples.folds == number % self.folds, self.scale)
            if len(held_out["rows"]):
                arguments |= {"validation": held_out, "patience": max(3, self.epochs // 3)}
            return arguments

        ensemble = Ensemble(
            build(design, self.source.probe, len(self.levels), self.seeds[number]) for design, number in jobs
        )
        histories = ensemble.fit(
            each=data,
            loss=rv.Quantile(self.levels),
            epochs=self.epochs,
            batch_size=BATCH_SIZE,
            average=1 - 1 / max(2, self.epochs * len(self.examples.origins) / BATCH_SIZE / 20),
            verbose=self.verbose,
        )
        return ensemble.members, [min(history.validation_loss, default=0.0) for history in histories]


def _widths(quantiles: Floats, targets: Floats, levels: Sequence[float]) -> Floats:
    """Return the stretch of each quantile's distance from the median that leaves its share of the targets below it."""
    median = quantiles[:, list(levels).index(0.5)]
    widths = np.ones(len(levels), np.float32)
    for place, level in enumerate(levels):
        distance = quantiles[:, place] - median
        apart = abs(distance) > 1e-9
        if apart.any():
            widths[place] = max(0, np.quantile((targets - median)[apart] / distance[apart], max(level, 1 - level)))
    return widths
