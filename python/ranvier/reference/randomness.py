"""The core's random bits, so that the reference shuffles the same rows and drops the same values.

Bits are a function of a key and a position. Nothing has a state, so no order of work can change them.
"""

import math

import numpy as np

from ranvier.reference.rules import Array


def subkey(key: int, n: int) -> int:
    """Return the key of the n-th thing under `key`: the n-th output of SplitMix64."""
    z = (key + (n + 1) * 0x9E3779B97F4A7C15) % 2**64
    z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9 % 2**64
    z = (z ^ (z >> 27)) * 0x94D049BB133111EB % 2**64
    return z ^ (z >> 31)


def random_bits(keys: list[int], positions: Array) -> Array:
    """Return 32 bits for each key and position, `(keys, positions)`, from MurmurHash3's finalizer."""
    high, low = (half.astype(np.uint32) for half in np.divmod(np.array(keys, np.uint64)[:, None], np.uint64(2**32)))
    z = positions.astype(np.uint32) + low
    z = (z ^ (z >> 16)) * np.uint32(0x85EBCA6B) + high
    z = (z ^ (z >> 13)) * np.uint32(0xC2B2AE35)
    bits: Array = z ^ (z >> 16)
    return bits


def permutation(count: int, key: int) -> Array:
    """Return the numbers below `count` in a random order.

    A Feistel network shuffles the cells of an almost square grid: each round shifts one coordinate by a random function
    of the other, which can be undone, so no two cells collide. Whatever lands beyond `count` goes through again.
    """
    height = math.isqrt(count - 1) + 1
    width = -(-count // height)

    def shift(turn: int, by: Array, size: int) -> Array:
        amounts: Array = random_bits([subkey(key, turn)], by)[0].astype(np.int64) * size >> 32
        return amounts

    order, pending = np.arange(count, dtype=np.int64), np.ones(count, bool)
    while pending.any():
        row, column = np.divmod(order[pending], width)
        for turn in (0, 2, 4):
            row = (row + shift(turn, column, height)) % height
            column = (column + shift(turn + 1, row, width)) % width
        order[pending] = row * width + column
        pending = order >= count
    return order
