"""Sliding windows over time, which convolution and pooling share."""

import numpy as np

from ranvier.layers.linear import Padding
from ranvier.reference.rules import Array


class Windows:
    """Windows of `taps` steps that lie `dilation` apart, starting every `stride` steps of a padded signal."""

    def __init__(self, time: int, taps: int, stride: int, dilation: int, padding: Padding) -> None:
        span = (taps - 1) * dilation + 1
        same = max((time - 1) // stride * stride + span - time, 0)
        if isinstance(padding, str):
            padding = {"valid": (0, 0), "causal": (span - 1, 0), "same": (same // 2, same - same // 2)}[padding]
        self.before, after = (padding, padding) if isinstance(padding, int) else padding
        self.time, self.padded_time = time, self.before + time + after
        if self.padded_time < span:
            raise ValueError(f"{time} steps are too few for a window that spans {span}")
        self.starts = np.arange(0, self.padded_time - span + 1, stride)
        self.offsets = np.arange(taps) * dilation
        self.stride = stride

    def gather(self, x: Array, fill: float = 0.0) -> Array:
        """`(rows, time, channels)` → `(rows, windows, taps, channels)`, with `fill` as the padding."""
        padded = np.full((len(x), self.padded_time, x.shape[2]), fill, x.dtype)
        padded[:, self.before : self.before + self.time] = x
        return padded.take(self.starts[:, None] + self.offsets, axis=1)

    def scatter(self, dwindows: Array) -> Array:
        """The backward pass of `gather`: each step gets the sum of the gradients of its copies."""
        rows, count, _, channels = dwindows.shape
        dpadded = np.zeros((rows, self.padded_time, channels), dwindows.dtype)
        for tap, offset in enumerate(self.offsets):
            dpadded[:, offset :: self.stride][:, :count] += dwindows[:, :, tap]
        return dpadded[:, self.before : self.before + self.time]
