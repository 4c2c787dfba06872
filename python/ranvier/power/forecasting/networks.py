"""The forecasting networks. In each, one head serves all leads; they differ in what feeds it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

import ranvier as rv
from ranvier.layers import Layer, Tensor
from ranvier.power._columns import suggestion
from ranvier.power.forecasting.features import REACH, Samples

Summary = Sequence[Layer] | Callable[[Tensor], Tensor]
Network = str | Summary

SUMMARIES: dict[str, Sequence[Layer]] = {
    "mlp": [rv.Flatten(), rv.Dense(16, activation="relu")],
    "tcn": [
        *(rv.Conv1D(16, 3, dilation=3**depth, padding="causal", activation="relu") for depth in range(3)),
        rv.Slice(at=-1),
    ],
    "gru": [rv.GRU(16)],
    "lstm": [rv.LSTM(16)],
}
DERIVED, NEARBY, HEAD = 16, 32, (128, 64, 64)  # units
DROPOUT = 0.15
SHIFT = 0.1
INITIAL_GAIN = 0.4  # little data cannot overwrite a large random start


class Design(NamedTuple):
    """What a network reads besides the known columns, the time and the last value."""

    name: str
    history: bool  # earlier days, and the type of day
    summary: Summary | None  # of the look-back

    @property
    def shift(self) -> float:
        """How far its examples are raised and lowered, so that it learns to follow a changing level."""
        return SHIFT if self.history else 0.0


def check_network(network: Network) -> None:
    """Raise `ValueError` unless `network` is a known name, a list of layers or a function."""
    choices = ["auto", *SUMMARIES]
    layers = isinstance(network, (list, tuple)) and all(isinstance(each, Layer) for each in network)
    if isinstance(network, str):
        if network not in choices:
            raise ValueError(f"there is no network {network!r}; {suggestion(network, choices)}")
    elif isinstance(network, Layer) or not (layers or callable(network)):
        raise ValueError(f"network must be one of {choices}, a list of layers or a function of a tensor")


def designs(network: Network, samples: Samples) -> list[Design]:
    """Return the designs to choose from, the safest first."""
    if network != "auto":
        return [
            Design(network, True, SUMMARIES[network]) if isinstance(network, str) else Design("custom", True, network)
        ]
    if not samples.known.shape[-1]:
        return designs("mlp", samples)
    # Where the weather drives a series, earlier days only let a network recognise the date and learn it by heart.
    has_past_columns = samples.past.shape[-1] > 1 + samples.known.shape[-1]
    seasonal = designs("mlp", samples)[0] if has_past_columns else Design("seasonal", True, None)
    return [seasonal, Design("weather", False, None)]


def build(design: Design, samples: Samples, outputs: int, seed: int) -> rv.Model:
    """Return a model from `samples.inputs` to `(leads, outputs)`."""
    inputs = [rv.Input(each.shape[1:]) for each in samples.inputs]
    past, history, present, *known = inputs
    parts: list[Tensor] = [history, present] if design.history else [present]
    if design.summary is not None:
        parts.append(rv.Repeat(samples.present.shape[1])(_summarised(design.summary, past)))
    for each in known:
        # The first layer makes quantities such as a wind speed out of its components, alike for every hour.
        derived = rv.Dense(DERIVED, activation="relu", name="forecast_derived")(each)
        parts.append(rv.Conv1D(NEARBY, 2 * REACH + 1, activation="relu", name="forecast_nearby")(derived))
    hidden = rv.Concatenate()(parts)
    for depth, units in enumerate(HEAD):
        hidden = rv.Dense(units, activation="relu", name=f"forecast_head_{depth}")(hidden)
        hidden = hidden if depth else rv.Dropout(DROPOUT)(hidden)
    model = rv.Model(inputs, rv.Dense(outputs, name="forecast_output")(hidden), seed=seed)

    weights = {name: INITIAL_GAIN * each for name, each in model.weights.items() if name.startswith("forecast_")}
    if known:  # spread the bends over the columns' range, rather than put all at its middle
        slopes = np.linalg.norm(weights["forecast_derived.kernel"], axis=0)
        weights["forecast_derived.bias"] = slopes * np.random.default_rng(seed).uniform(-1.5, 1.5, DERIVED)
    model.set_weights(weights)
    return model


def _summarised(summary: Summary, past: Tensor) -> Tensor:
    for layer in [summary] if callable(summary) else summary:
        past = layer(past)
        if not isinstance(past, Tensor):
            raise ValueError(f"network must turn the look-back into one tensor, but gave {past!r}")
    flat: Tensor = past if len(past.shape) == 1 else rv.Flatten()(past)
    return flat
