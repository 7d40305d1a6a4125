"""Functions that the derivatives of `scipy.special` need, and that SciPy lacks.

Each stands for a textbook formula that subtracts nearly equal numbers. They take and give arrays in double
precision. Where one takes an order `n`, its own derivative is made from the next order.
"""

from __future__ import annotations

import math
from typing import Any, TypeAlias

import numpy as np

from ssagraph.support import forks

Array: TypeAlias = Any

# B(2), B(4), ...: enough for the expansions of the gamma function to be exact from `_LARGE` on.
_BERNOULLI = 1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730, 7 / 6
_LARGE = 16
_LONGEST_RECURRENCE = 200
# `exp(-NEGLIGIBLE)` is lost beside 1.
NEGLIGIBLE = 42
_FRACTION_DEPTH = 72
_HANKEL_TERMS = 40


def _scipy(name: str, *args: Any) -> Array:
    return getattr(forks.import_module("scipy.special"), name)(*args)


def erfcx_ratio(n: int, x: Array) -> Array:
    """The `n`th derivative of `erfcx` over the one before it.

    These obey `ratio(n + 1) = 2 x + 2 n / ratio(n)`, which cancels where `erfcx` falls like `1 / x`. There it
    is run backward, as a continued fraction.
    """
    ratio = np.array(2 * x - 2 / math.sqrt(math.pi) / _scipy("erfcx", x))
    for k in range(1, n):
        ratio[...] = 2 * x + 2 * k / ratio
    re, im = np.real(x), np.imag(x)
    falls = (re > 2) | ((im - re) * (im + re) > NEGLIGIBLE)
    far, tail = x[falls], 0
    for k in range(n + _FRACTION_DEPTH, n - 1, -1):
        tail = k / (tail / 2 - far)
    ratio[falls] = tail
    return ratio


def inverse_mills_ratio(x: Array) -> Array:
    """The density of the normal distribution over `ndtr`."""
    return math.sqrt(2 / math.pi) / _scipy("erfcx", x * -math.sqrt(0.5))


def polygamma_step(n: int, x: Array, step: Array) -> Array:
    """`polygamma(n, x + step) - polygamma(n, x)`."""
    x, step = np.broadcast_arrays(x, step)
    start, end = (_scipy("polygamma", n, at) if n else _scipy("psi", at) for at in (x, x + step))
    difference = np.array(end - start)
    # Near its root, `psi` is itself a difference of numbers of about 1.
    cancels = abs(difference) * 4 < np.maximum(abs(start), n == 0)
    meets_no_pole = np.where(x > 0, step > -x / 2, np.floor(x) == np.floor(x + step))
    chosen = cancels & meets_no_pole & (x > -_LONGEST_RECURRENCE)
    difference[chosen] = _polygamma_step_by_terms(n, x[chosen], step[chosen])
    return difference


def _polygamma_step_by_terms(n: int, x: Array, step: Array) -> Array:
    """The recurrence takes `x` to where the asymptotic series holds. Every term of both is a power."""

    def change(at: Array, power: int) -> Array:
        return np.expm1(-power * np.log1p(step / at)) * at**-power

    total = np.zeros_like(x)
    while (is_small := x < _LARGE + n).any():
        total += np.where(is_small, math.factorial(n) * change(x, n + 1), 0)
        x = x + is_small
    total += math.factorial(n - 1) * change(x, n) if n else -np.log1p(step / x)
    total += math.factorial(n) / 2 * change(x, n + 1)
    for k, bernoulli in enumerate(_BERNOULLI, 1):
        total += bernoulli * math.factorial(2 * k + n - 1) / math.factorial(2 * k) * change(x, 2 * k + n)
    return total if n % 2 else -total


def gamma_density(a: Array, x: Array) -> Array:
    """`x**(a - 1) * exp(-x) / gamma(a)`. For a large `a`, Stirling's series cancels the large terms."""
    direct = np.exp(_scipy("xlogy", a - 1, x) - x - _scipy("gammaln", a))
    excess = (x - a) / a
    log_ratio = np.where(excess > -0.5, np.log1p(excess), np.log(x / a))
    stirling = sum(b / (2 * k * (2 * k - 1)) * a ** (1 - 2 * k) for k, b in enumerate(_BERNOULLI, 1))
    saddle = np.exp((a - 1) * log_ratio - (x - a) - stirling) / np.sqrt(math.tau * a)
    return np.where(x == np.inf, 0, np.where(a < _LARGE, direct, saddle))


def hankel_series(n: int, v: Array, t: Array) -> Array:
    """The `n`th derivative of the series `P`, where `kve(v, x)` tends to `sqrt(pi / (2 x)) * P(1 / x)`."""
    term = np.ones(np.broadcast(v, t).shape, np.result_type(v, t))
    for k in range(1, n + 1):
        term = term * (2 * v - (2 * k - 1)) * (2 * v + (2 * k - 1)) / 8
    total = term
    for k in range(n + 1, _HANKEL_TERMS):
        term = term * t * ((2 * v - (2 * k - 1)) * (2 * v + (2 * k - 1)) / (8 * (k - n)))
        total = total + term
    return total
