"""Seeded random shapes, axes, attributes and arrays for one call of an operator."""

import random
import zlib
from typing import NamedTuple

import numpy as np

FLOATS = ("float64", "float32")
INTEGERS = ("int64", "int32", "uint8")

# "plain" values are continuous, and so are "large" ones, whose sizes reach the blocked kernels.
# "whole" ones make ties and zeros, and land on kinks. "extreme" ones include NaN and infinities, or
# an integer type's limits, and have no gradients to compare.
FINITE = ("plain", "large", "whole")
KINDS = (*FINITE, "extreme")
EXTREMES = (np.nan, np.inf, -np.inf, 0.0, -0.0, 1.0, -1.0, 1e-20, -1e-20, 50.0, -50.0, 1e3, -1e3)


class Call(NamedTuple):
    """Each input is an array, a list of arrays or None."""

    inputs: tuple
    attrs: dict


def call(*inputs, **attrs):
    return Call(inputs, attrs)


class Draw(random.Random):
    def __init__(self, name, dtype, kind, seed, least=0):
        key = zlib.crc32(f"{name} {dtype} {kind} {seed}".encode())
        super().__init__(key)
        self.numpy = np.random.default_rng(key)
        self.dtype, self.kind, self.least = np.dtype(dtype), kind, least
        self.room = 2000 if kind == "large" else 0  # Bounds the product of the sizes drawn.

    def pick(self, *choices):
        return self.choice(choices)

    def flag(self):
        return self.pick(False, True)

    def maybe(self, value):
        return self.pick(None, value, value)

    def size(self, least=0):
        """Mostly small, and sometimes longer than a vector register."""
        if self.room > 4:
            size = self.pick(2, 16, 33, 64, 70, 131)
            self.room //= size
            return max(least, size)
        if self.kind == "large":
            return max(least, self.randint(1, 3))
        return max(least, self.least, self.pick(0, 1, 1, 2, 2, 2, 3, 3, 3, 4, 4, 5, 7, 19))

    def sizes(self, count, least=0):
        return [self.size(least) for _ in range(count)]

    def shape(self, min_rank=0, max_rank=4, least=0):
        return self.sizes(self.randint(min_rank, max_rank), least)

    def narrowed(self, shape, keep_rank=False):
        """A shape that broadcasts to `shape`."""
        start = 0 if keep_rank or self.flag() else self.randint(0, len(shape))
        return [self.pick(1, size, size) for size in shape[start:]]

    def axis(self, rank):
        return self.randrange(-rank, rank)

    def axes(self, rank, count=None):
        count = self.randint(0, rank) if count is None else count
        return [axis - self.pick(0, rank) for axis in self.sample(range(rank), count)]

    def mask(self, shape):
        return np.asarray(self.numpy.random(shape) < 0.6)

    def integers(self, shape, low, high, dtype="int64"):
        """From low up to, and without, high."""
        return np.asarray(self.numpy.integers(low, high, shape)).astype(dtype)

    def plain(self, shape, low=-3.0, high=3.0):
        return np.asarray(self.numpy.uniform(low, high, shape), self.dtype)

    def array(self, shape, low=-4.0, high=4.0):
        """Values of this draw's dtype and kind. Extreme ones ignore the bounds."""
        if self.dtype == bool:
            return self.mask(shape)
        if self.dtype.kind != "f":
            limits = np.iinfo(self.dtype)
            values = self.integers(shape, max(np.ceil(low), limits.min), high + 1, self.dtype)
            return self._mixed_with(values, (limits.min, limits.max, limits.max - 1))
        values = self.plain(shape, low, high)
        if self.kind == "whole":
            values = np.asarray(np.clip(np.round(values), low, high), self.dtype)
        return self._mixed_with(values, EXTREMES)

    def finite(self, shape):
        return self.plain(shape) if self.kind == "extreme" else self.array(shape)

    def any_array(self, min_rank=0, max_rank=4, least=0):
        return self.array(self.shape(min_rank, max_rank, least))

    def broadcasting(self, count):
        shape = self.shape()
        return [self.array(self.narrowed(shape)) for _ in range(count)]

    def _mixed_with(self, values, extremes):
        if self.kind != "extreme":
            return values
        chosen = self.numpy.random(values.shape) < self.pick(0.05, 0.5)
        others = self.numpy.choice(np.array(extremes, self.dtype), values.shape)
        return np.where(chosen, others, values)
