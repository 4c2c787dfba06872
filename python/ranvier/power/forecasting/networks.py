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
INITIAL_GAIN = 0.4  # little data cannot overwrite a large random start


class Design(NamedTuple):
    """What a network reads, its sizes, and how it is trained."""

    name: str
    summary: Summary | None = None  # of the look-back
    history: int | None = None  # how many of the history features it reads; None for all
    reach: int = 4  # known values on either side of a lead
    derived: int = 16  # units made of the known columns at one time
    head: tuple[int, ...] = (128, 64, 64)
    activation: str = "relu"
    dropouts: tuple[float, float, float] = (0.0, 0.0, 0.15)  # after those units, their convolution, the head's first
    rate: float = 3e-3
    shift: float = 0.1  # how far its examples are raised and lowered, so that it learns to follow a changing level


# Where the weather drives a series, earlier days only let a network recognise the date and learn it by heart.
SEASONAL = Design("seasonal")
WEATHER = Design(
    "weather", history=2, reach=2, derived=32, activation="silu", dropouts=(0.1, 0.4, 0.1), rate=8e-3, shift=0.0
)
SMOOTH = WEATHER._replace(name="smooth", history=0, reach=REACH, head=(64, 32), dropouts=(0.2, 0.0, 0.4), rate=6e-3)


def check_network(network: Network) -> None:
    """Raise `ValueError` unless `network` is a known name, a list of layers or a function."""
    choices = ["auto", *SUMMARIES]
    layers = isinstance(network, (list, tuple)) and all(isinstance(each, Layer) for each in network)
    if isinstance(network, str):
        if network not in choices:
            raise ValueError(f"there is no network {network!r}; {suggestion(network, choices)}")
    elif isinstance(network, Layer) or not (layers or callable(network)):
        raise ValueError(f"network must be one of {choices}, a list of layers or a function of a tensor")


def designs(network: Network, samples: Samples, holidays: bool) -> list[Design]:
    """Return the designs to choose from. Holidays are too rare to win a trial, so they rule out designs without."""
    if not isinstance(network, str):
        return [Design("custom", network)]
    if network != "auto":
        return [Design(network, SUMMARIES[network])]
    known, mlp = samples.known.shape[-1], Design("mlp", SUMMARIES["mlp"])
    has_past_columns = samples.past.shape[-1] > 1 + known
    first = SEASONAL if known and not has_past_columns else mlp
    return [first, WEATHER, SMOOTH] if known and not holidays else [first]


def build(design: Design, samples: Samples, outputs: int, seed: int) -> rv.Model:
    """Return a model from `samples.inputs` to `(leads, outputs)`."""
    inputs = [rv.Input(each.shape[1:]) for each in samples.inputs]
    past, history, present, *known = inputs
    parts: list[Tensor] = [present]
    if design.history != 0:
        parts.append(history if design.history is None else rv.Slice(0, design.history, axis=-1)(history))
    if design.summary is not None:
        parts.append(rv.Repeat(samples.present.shape[1])(_summarised(design.summary, past)))
    for each in known:
        near = rv.Slice(REACH - design.reach, REACH + samples.present.shape[1] + design.reach)(each)
        derived = rv.Dense(design.derived, activation=design.activation, name="forecast_derived")(near)
        convolution = rv.Conv1D(32, 2 * design.reach + 1, activation=design.activation, name="forecast_nearby")
        parts.append(_dropped(convolution(_dropped(derived, design.dropouts[0])), design.dropouts[1]))
    hidden = rv.Concatenate()(parts)
    for depth, units in enumerate(design.head):
        hidden = rv.Dense(units, activation=design.activation, name=f"forecast_head_{depth}")(hidden)
        hidden = _dropped(hidden, 0 if depth else design.dropouts[2])
    model = rv.Model(inputs, rv.Dense(outputs, name="forecast_output")(hidden), seed=seed)

    weights = {name: INITIAL_GAIN * each for name, each in model.weights.items() if name.startswith("forecast_")}
    if known:  # spread the bends over the columns' range, rather than put all at its middle
        slopes = np.linalg.norm(weights["forecast_derived.kernel"], axis=0)
        weights["forecast_derived.bias"] = slopes * np.random.default_rng(seed).uniform(-1.5, 1.5, design.derived)
    model.set_weights(weights)
    return model


def _dropped(tensor: Tensor, rate: float) -> Tensor:
    return rv.Dropout(rate)(tensor) if rate else tensor


def _summarised(summary: Summary, past: Tensor) -> Tensor:
    for layer in [summary] if callable(summary) else summary:
        past = layer(past)
        if not isinstance(past, Tensor):
            raise ValueError(f"network must turn the look-back into one tensor, but gave {past!r}")
    flat: Tensor = past if len(past.shape) == 1 else rv.Flatten()(past)
    return flat
