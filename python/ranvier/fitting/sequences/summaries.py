"""Classical summaries of scaled records. Each takes `(rows, time, channels)` and gives `(rows, features)`.

Saved models hold weights for these features by the summary's name, so a definition never changes under its name.
"""

from __future__ import annotations

import numpy as np

from ranvier.fitting.sequences.batches import Array, Sequences


def coupling(x: Array, usual_length: int) -> Array:
    """Return the means, and the matrix logarithm of the covariance of the channels' analytic signals.

    For sinusoids that covariance holds the phasors' sizes and the angles between them, wherever the record starts. Its
    logarithm brings out weak combinations of channels, such as the zero sequence.
    """
    steps, channels = x.shape[1:]
    spectrum = np.fft.rfft(x, axis=1)[:, 1:] * (2 / steps)
    powers, directions = np.linalg.eigh(spectrum.transpose(0, 2, 1) @ spectrum.conj())
    logarithm = (directions * np.log(powers.clip(0) + 1e-4)[:, None]) @ directions.conj().transpose(0, 2, 1)
    above = np.sqrt(2) * logarithm[:, np.triu(np.ones((channels, channels), bool), 1)]
    return np.hstack([x.mean(axis=1), logarithm.diagonal(axis1=1, axis2=2).real, above.real, above.imag])


def spectrum(x: Array, usual_length: int) -> Array:
    """Return the log power in 32 even bands, and in 32 that are narrower at low frequencies."""
    steps = x.shape[1]
    tapered = (x - x.mean(axis=1, keepdims=True)) * np.hanning(steps + 2)[1:-1, None]
    power = np.abs(np.fft.rfft(tapered, 2 * max(steps, 64), axis=1)) ** 2 / steps
    bands = np.hstack([_means(power, np.linspace(0, 1, 33) ** warp) for warp in (1, 2.5)])
    return np.asarray(np.log(bands.clip(0) + 1e-8))


def outline(x: Array, usual_length: int) -> Array:
    """Return the record itself, averaged down to at most 64 steps."""
    return _means(x, np.linspace(0, 1, min(usual_length, 64) + 1))


def quantiles(x: Array, usual_length: int) -> Array:
    """Return quantiles of the record, its first two differences and its spectrum, in intervals down to an eighth.

    These are the features of QUANT (Dempster, Schmidt and Webb). Every other one is taken from its interval's mean.
    """
    signal = np.ascontiguousarray(x.transpose(0, 2, 1), np.float32)
    slopes = np.diff(signal, prepend=signal[..., :1])
    amplitudes = (np.abs(np.fft.rfft(signal.astype(np.float64))) / np.sqrt(x.shape[1])).astype(np.float32)
    features = []
    for view in (np.hstack([signal, slopes, np.diff(slopes, prepend=slopes[..., :1])]), amplitudes):
        for parts in (1, 2, 4, 8):
            shares = np.linspace(0, 1, 32 // parts)
            for half in range(2 * parts - 1):  # the intervals overlap by half
                start, end = (edge * view.shape[-1] // (2 * parts) for edge in (half, half + 2))
                ordered = np.sort(view[..., start : max(end, start + 1)])
                chosen = ordered[..., np.rint(shares * (ordered.shape[-1] - 1)).astype(int)]
                chosen[..., 1::2] -= ordered.mean(axis=-1, keepdims=True)
                features.append(chosen.reshape(len(x), -1))
    return np.hstack(features)


def _means(values: Array, edges: Array) -> Array:
    """Return the means between `edges`, which are shares of the second axis and may cut through a step."""
    places = edges * values.shape[1]
    steps = np.minimum(places.astype(int), values.shape[1] - 1)
    areas = np.cumsum(values, axis=1)[:, steps] - values[:, steps] * (steps + 1 - places)[:, None]
    means: Array = np.diff(areas, axis=1) / np.diff(places)[:, None]
    return means.reshape(len(values), -1)


SUMMARIES = {function.__name__: function for function in (coupling, spectrum, outline, quantiles)}


def summarize(name: str, sequences: Sequences, usual_length: int) -> Array:
    """Return one summary of every record; `usual_length` is that of the training records."""
    return sequences.map(lambda rows: SUMMARIES[name](sequences.padded(rows)[0].astype(np.float64), usual_length))
