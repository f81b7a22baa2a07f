#!/usr/bin/env python3
"""Prints the polynomials of framework/kernel/float_math-inl.h. Needs NumPy."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import numpy.typing as npt

Array = npt.NDArray[Any]
Curve = Callable[[Array], Array]


def minimax(basis: Array, target: Array) -> Any:
    """Minimises max |basis @ c - target| by Lawson's reweighted least squares."""
    weights = np.ones_like(target)
    for _ in range(500):
        root = np.sqrt(weights)
        c = np.linalg.lstsq(basis * root[:, None], target * root, rcond=None)[0]
        weights *= np.abs(basis @ c - target)
        weights /= weights.sum()
    return c


def fit(name: str, low: float, high: float, terms: int, wanted: Curve, effect: Curve) -> None:
    """Fits P to wanted(x). An error in P changes the result, relatively, effect(x) times as much.

    Coefficients are rounded to float32 one at a time, so that later ones make up for earlier ones.
    """
    x = low + (high - low) * (1 - np.cos(np.pi * (np.arange(2000) + 0.5) / 2000)) / 2
    basis = np.vander(x, terms, increasing=True) * effect(x)[:, None]
    rest = wanted(x) * effect(x)
    coefficients = []
    for k in range(terms):
        coefficients.append(np.float32(minimax(basis[:, k:], rest)[0]))
        rest = rest - basis[:, k] * float(coefficients[-1])
    print(f"{name}: relative error {np.abs(rest).max():.1e}")
    print(", ".join(str(c) + "F" for c in coefficients))


def log1p_rest(x: Array) -> Any:
    return (np.log1p(x) - x) / x**2


def log1p_effect(x: Array) -> Any:
    return x**2 / np.log1p(x)


erf, erfc = np.vectorize(math.erf), np.vectorize(math.erfc)

fit("Exp", -0.347, 0.347, 5, lambda r: np.expm1(r) / r, lambda r: r / np.exp(r))
fit("Expm1", -0.347, 0.347, 5, lambda r: (np.expm1(r) - r) / r**2, lambda r: r**2 / np.expm1(r))
fit("Log", -0.293, 0.415, 8, log1p_rest, log1p_effect)
fit("Softplus", 0, 1, 8, log1p_rest, log1p_effect)
fit("Erf", 0, 4, 8, lambda a: np.log(erfc(a)) / a + 1, lambda a: a * erfc(a) / erf(a))
