"""Several unlike predictors of one target, weighted by how well they do on records that they have not seen."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np
from scipy.optimize import minimize

import ranvier as rv
from ranvier.fitting.ensemble import Ensemble
from ranvier.fitting.records import nest, part
from ranvier.fitting.scaling import Scaler
from ranvier.fitting.sequences.batches import Array, Sequences, predict
from ranvier.fitting.sequences.compression import Compressor
from ranvier.fitting.sequences.filters import draw_filters, responses
from ranvier.fitting.sequences.heads import Head, Steps, fit_head
from ranvier.fitting.sequences.networks import Training, train_networks
from ranvier.fitting.sequences.summaries import SUMMARIES, summarize
from ranvier.fitting.sequences.targets import Classes, Targets
from ranvier.storage import Record

FILTERS, NETWORKS = "filters", "networks"
MANY_CHANNELS = 48  # beyond this, the largest summaries are left out
LARGEST_SYSTEM = 3000  # a summary with more features than this, of more records than this, is left out
CAUTION = 8.0  # pulls the weights towards what each member earns alone, in units of log likelihood
LEAST_WEIGHT = 0.02  # of the largest; a member below it is not worth its time
FARTHEST_INPUT = 1e6  # standard deviations


@dataclass(eq=False)
class Blend:
    """Scores for records: a weighted sum over random filters, summaries and trained networks, by their names."""

    scaler: Scaler
    compressor: Compressor
    usual_length: int
    weights: dict[str, float] = field(default_factory=dict)
    heads: dict[str, Head] = field(default_factory=dict)
    filters: rv.Model | None = None
    networks: Ensemble | None = None
    network_factor: float = 1.0  # calibrates the networks' logits

    @classmethod
    def fit(
        cls, records: Sequences, targets: Targets, *, filters: int, training: Training | None, seed: int
    ) -> tuple[Blend, Array | None]:
        """Return the blend, and its held-out scores if it has any. Without `filters` it has no summaries either."""
        scaler = Scaler.fit(records.steps)
        sequences = _scaled(scaler, records)
        blend = cls(scaler, Compressor.fit(sequences), records.usual_length)
        views = blend.compressor.views(sequences)
        held_out: dict[str, Array] = {}
        if filters:
            random = np.random.default_rng(seed)
            blend.filters = draw_filters(views, filters, random)
            for name in (FILTERS, *(SUMMARIES if targets.judged.any() else ())):
                if name in ("coupling", "quantiles") and sequences.channels > MANY_CHANNELS:
                    continue
                features = blend._features(name, sequences, views)
                steps = Steps.draw(features, 3 * filters, random) if name == "quantiles" else None
                if steps or name == FILTERS or min(features.shape) <= LARGEST_SYSTEM:
                    head, held_out[name] = fit_head(
                        steps.outputs(features) if steps else features,
                        targets,
                        one_unit=name not in (FILTERS, "spectrum"),
                        discriminant=name not in (FILTERS, "quantiles"),
                    )
                    blend.heads[name] = head._replace(steps=steps)
        if training and (targets.judged.any() or not filters):
            inputs = views if isinstance(training.network, str) else [sequences]
            blend.networks, scores = train_networks(inputs, targets, training, seed)
            if scores is None:
                blend.weights = {NETWORKS: 1.0}
                return blend, None
            blend.network_factor = targets.calibrate(scores)[1]
            held_out[NETWORKS] = scores * blend.network_factor
        blend._keep(_weigh(held_out, targets))
        return blend, np.sum([weight * held_out[name] for name, weight in blend.weights.items()], axis=0)

    def _keep(self, weights: dict[str, float]) -> None:
        self.weights = weights
        self.heads = {name: head for name, head in self.heads.items() if name in weights}
        self.filters = self.filters if FILTERS in weights else None
        self.networks = self.networks if NETWORKS in weights else None

    def scores(self, records: Sequences) -> Array:
        """Return `(records, outputs)`: logits, or standardised values."""
        if records.channels != len(self.scaler.center):
            found = (int(records.lengths[0]), records.channels)
            raise ValueError(f"record 0 has shape {found}, but the model takes (time, {len(self.scaler.center)})")
        sequences = _scaled(self.scaler, records)
        views = self.compressor.views(sequences)
        terms = [
            self.weights[name] * head.scores(self._features(name, sequences, views))
            for name, head in self.heads.items()
        ]
        if self.networks:
            inputs = views if len(self.networks.members[0].input_shapes) == 2 else [sequences]
            terms.append(self.weights[NETWORKS] * self.network_factor * predict(self.networks, inputs))
        return np.asarray(np.sum(terms, axis=0), np.float64)

    def _features(self, name: str, sequences: Sequences, views: list[Sequences]) -> Array:
        if name == FILTERS and self.filters:
            return responses(self.filters, views)
        return summarize(name, sequences, self.usual_length)

    def to_record(self) -> Record:
        """Return the blend as plain data."""
        parts = {"scaler": self.scaler.to_record(), "compressor": self.compressor.to_record()}
        parts |= {f"{name}_head": h.to_record() for name, h in self.heads.items()}
        if self.filters:
            parts[FILTERS] = self.filters.to_record(optimizer_state=False)
        if self.networks:
            parts[NETWORKS] = self.networks.to_record()
        weights = list(self.weights.items())  # in order, so that the sum keeps its bits
        return nest({"usual_length": self.usual_length, "weights": weights, "factor": self.network_factor}, parts)

    @classmethod
    def from_record(cls, record: Record) -> Blend:
        """Rebuild a blend from what `to_record` gave."""
        description = record.description
        weights = {name: float(weight) for name, weight in description["weights"]}
        if not weights or not weights.keys() <= {FILTERS, NETWORKS, *SUMMARIES}:
            raise ValueError(f"its members are {list(weights)}, which this ranvier does not all know")
        factors = np.array([*weights.values(), description["factor"]], float)
        if not all(np.isfinite(numbers).all() for numbers in (*record.arrays.values(), factors)):
            raise ValueError("it holds NaN or infinity")
        heads = {name: Head.from_record(part(record, f"{name}_head")) for name in weights if name != NETWORKS}
        return cls(
            Scaler.from_record(part(record, "scaler")),
            Compressor.from_record(part(record, "compressor")),
            int(description["usual_length"]),
            weights,
            heads,
            rv.Model.from_record(part(record, FILTERS)) if FILTERS in weights else None,
            Ensemble.from_record(part(record, NETWORKS)) if NETWORKS in weights else None,
            float(description["factor"]),
        )

    @property
    def output_counts(self) -> set[int | None]:
        """The numbers of outputs that the members have; one number, unless a file is damaged."""
        counts: set[int | None] = {
            size for head in self.heads.values() for size in (head.kernel.shape[1], len(head.bias))
        }
        return counts | {member.output_shapes[0][-1] for member in (self.networks.members if self.networks else ())}


def _scaled(scaler: Scaler, records: Sequences) -> Sequences:
    with np.errstate(over="ignore"):
        steps = scaler.transform(records.steps)
    return Sequences(np.clip(steps, -FARTHEST_INPUT, FARTHEST_INPUT, out=steps), records.lengths)


def _weigh(held_out: dict[str, Array], targets: Targets) -> dict[str, float]:
    """Return the non-negative weights whose sum of held-out scores is likeliest."""
    scores, rows = np.stack(list(held_out.values())), max(1, int(targets.judged.sum()))
    alone = np.array([targets.misfit(member)[0] for member in scores])
    earned = np.exp((alone.min() - alone) * np.sqrt(rows))
    earned /= earned.sum()

    def objective(weights: Array) -> tuple[float, Array]:
        misfit, gradient = targets.misfit(np.tensordot(weights, scores, 1))
        shift = weights - earned
        return rows * misfit + CAUTION * shift @ shift, rows * np.tensordot(scores, gradient) + 2 * CAUTION * shift

    weights = minimize(objective, earned, jac=True, method="L-BFGS-B", bounds=[(0.05 * w, None) for w in earned]).x
    least = LEAST_WEIGHT * weights.max() if isinstance(targets, Classes) else 1e-4
    return {name: float(weight) for name, weight in zip(held_out, weights, strict=True) if weight >= least}
