#!/usr/bin/env python3
"""Prints the polynomials of framework/kernel/polynomials.h. Needs NumPy."""

from collections.abc import Callable
from decimal import Decimal, getcontext
from functools import cache
from typing import Any

import numpy as np
import numpy.typing as npt

Array = npt.NDArray[Any]
Curve = Callable[[Decimal], Decimal]

getcontext().prec = 80
PI = Decimal("3.14159265358979323846264338327950288419716939937510582097494459230781640628620899")


def minimax(basis: Array, target: Array) -> Any:
    """Minimises max |basis @ c - target| by Lawson's reweighted least squares."""
    weights = np.ones_like(target)
    for _ in range(500):
        c = np.linalg.solve(basis.T * weights @ basis, basis.T * weights @ target)
        weights *= np.abs(basis @ c - target)
        weights = weights / weights.sum() + 1e-18
    return c


def fit(
    name: str, dtype: Any, span: tuple[float, float], terms: int, wanted: Curve, effect: Curve
) -> None:
    """Fits P to wanted(x). An error in P changes the result, relatively, effect(x) times as much.

    Coefficients are rounded one at a time, so that later ones make up for earlier ones. The powers
    are made orthonormal in many digits, which leaves float64 only a small correction to find.
    """
    nodes = (1 - np.cos(np.pi * (np.arange(2000) + 0.5) / 2000)) / 2
    x = [Decimal(span[0] + (span[1] - span[0]) * node) for node in nodes]
    effects = np.array([effect(each) for each in x])
    powers = [effects * np.array(x) ** k for k in range(terms)]
    units: list[Array] = []  # The highest power's first.
    for power in reversed(powers):
        for unit in units:
            power = power - unit * (unit @ power)
        units.append(power / (power @ power).sqrt())
    rest = np.array([wanted(each) for each in x]) * effects
    coefficients = []
    for power in powers:
        basis = np.array(units).T
        nearest = rest @ basis
        correction = minimax(basis.astype(float), (rest - basis @ nearest).astype(float))
        coefficients.append(dtype((nearest[-1] + Decimal(correction[-1])) / (units.pop() @ power)))
        rest = rest - power * Decimal(float(coefficients[-1]))
    print(f"{name}, {dtype.__name__}: relative error {np.abs(rest).max():.1e}")
    print(", ".join(str(c) + "F" * (dtype is np.float32) for c in coefficients))


@cache
def erfc(x: Decimal) -> Decimal:
    total, term, n = Decimal(0), x, 1
    while term > total / 10**75:
        total += term
        n += 2
        term *= 2 * x * x / n
    return 1 - 2 * total * (-x * x).exp() / PI.sqrt()


def expm1(x: Decimal) -> Decimal:
    return x.exp() - 1


def log1p_rest(x: Decimal) -> Decimal:
    return ((1 + x).ln() - x) / x**2


def log1p_effect(x: Decimal) -> Decimal:
    return x**2 / (1 + x).ln()


def tail(a: Decimal) -> Decimal:
    return erfc(a / Decimal(2).sqrt()) / 2


def fit_all(dtype: Any, terms: list[int], erf_end: float, tail_end: float) -> None:
    """Where erfc is too small to matter, `least` still keeps its logarithm roughly right."""
    ln2, least = Decimal(2).ln(), Decimal(float(np.finfo(dtype).eps)) * 100
    reduced = (-0.347, 0.347)
    curves: dict[str, tuple[tuple[float, float], Curve, Curve]] = {
        "Exp": (reduced, lambda r: expm1(r) / r, lambda r: r / r.exp()),
        "Exp2": ((-0.5, 0.5), lambda r: expm1(r * ln2) / r, lambda r: r / 2**r),
        "Expm1": (reduced, lambda r: (expm1(r) - r) / r**2, lambda r: r**2 / expm1(r)),
        "Log": ((-0.293, 0.415), log1p_rest, log1p_effect),
        "Softplus": ((0, 1), log1p_rest, log1p_effect),
        "Erf": (
            (0, erf_end),
            lambda a: erfc(a).ln() / a + 1,
            lambda a: a * (erfc(a) / (1 - erfc(a)) + least * (dtype is np.float64)),
        ),
        "NormalTail": (
            (0, tail_end),
            lambda a: (tail(a).ln() / ln2 + 1) / a,
            lambda a: a * ln2 * (2 * tail(a) + least),
        ),
    }
    for (name, (span, wanted, effect)), count in zip(curves.items(), terms, strict=True):
        fit(name, dtype, span, count, wanted, effect)


def scaled_erfc(t: Decimal) -> Decimal:
    a = 2 / t - 2
    return erfc(a) * (a * a).exp() / t


fit_all(np.float32, [5, 5, 5, 8, 8, 8, 7], 4, 6)
fit_all(np.float64, [11, 11, 10, 19, 19, 23, 22], 6, 8.5)
fit("Erfc", np.float64, (2 / 12.2, 1), 10, scaled_erfc, lambda t: 1 / scaled_erfc(t))
