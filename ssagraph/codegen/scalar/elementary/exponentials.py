"""Exponentials and hyperbolic functions. With x = k * ln(2) + r, exp(x) = 2**k * (1 + expm1(r))."""

import math
from fractions import Fraction

from ..values import Int, Limited, Real, select
from .polynomials import Series
from .tools import (
    LN2,
    at_least,
    at_most,
    bias,
    exact_sum,
    nearest_multiple,
    parts,
    short_parts,
    with_exponent,
)

_REACH = math.log(2) / 2
# expm1(r) = r + r**2 * series(r). Where 1 is not added to it, an error counts for more.
_EXP = Series(lambda n: 1 / math.factorial(n + 2), (-_REACH, _REACH), {32: 5, 64: 10})
_EXPM1 = Series(_EXP.source, _EXP.interval, {32: 6, 64: 11})
# 2**r = 1 + r * series(r)
_EXP2 = Series(lambda n: math.log(2) ** (n + 1) / math.factorial(n + 1), (-0.5, 0.5), {32: 6, 64: 11})

# By width in bits: the magnitudes up to which exp is a normal number, from which it rounds to 0 or
# infinity, and from which tanh rounds to -1 or 1.
NORMAL_LIMIT = {32: 87, 64: 708}
_ROUNDING_LIMIT = {32: 105, 64: 746}
_TANH_LIMIT = {32: 10, 64: 20}


def exp(x: Real) -> Real:
    r, exponent = _reduce(_clamp(x, _ROUNDING_LIMIT[x.width]), 2 * bias(x))
    return _scale_in_halves((r * r).multiply_add(_EXP(r), r), exponent)


def exp2(x: Real) -> Real:
    x = _clamp(x, _ROUNDING_LIMIT[x.width] / math.log(2))
    k, exponent = nearest_multiple(x, Fraction(1), 2 * bias(x))
    r = x - k
    return _scale_in_halves(r * _EXP2(r), exponent)


def exp_of_sum(high: Real, low: Real) -> Real:
    """exp(high + low) with little more than the error of one rounding, within the normal limit."""
    k, exponent = nearest_multiple(high, LN2, bias(high))
    ln2_high, ln2_low = parts(LN2, high)
    r, r_low = k.fused_multiply_add(-ln2_high, high), k.multiply_add(-ln2_low, low)
    linear, lost = exact_sum(r.like(1), r)
    rest = (r * r).multiply_add(_EXPM1(r), lost)
    return (linear + r_low.multiply_add(linear + rest, rest)) * with_exponent(exponent, high)


def expm1(x: Real) -> Real:
    # Halved, since 2**k overflows a little before the result does.
    clamped = at_most(at_least(x, -2 * _TANH_LIMIT[x.width]), (x.format.maxexp + 0.25) * math.log(2))
    return select(abs(x) < float(x.format.eps) / 4, x, _scaled_expm1(clamped, -1) * 2)


def sinh(x: Real) -> Limited[Real]:
    e = _scaled_expm1(abs(x), 0)
    return Limited(((e + e / (e + 1)) * 0.5).copysign(x), abs(x) < NORMAL_LIMIT[x.width])


def cosh(x: Real) -> Real:
    # With exp(|x|) / 2 made in one step, nothing overflows before the result does.
    r, exponent = _reduce(at_most(abs(x), _ROUNDING_LIMIT[x.width]), 2 * bias(x) - 1)
    half = _scale_in_halves((r * r).multiply_add(_EXP(r), r), exponent)
    return half + 0.25 / half


def tanh(x: Real) -> Real:
    """e / (e + 2), where e = expm1(2|x|).

    Recurrent networks wait for each result, so all that can be is computed beside the series.
    """
    doubled = at_most(abs(x + x), 2 * _TANH_LIMIT[x.width])
    k, exponent = nearest_multiple(doubled, LN2, bias(x))
    # One part of ln(2) is enough: tanh flattens faster than the error grows with k.
    r = k.multiply_add(-float(LN2), doubled)
    scale = with_exponent(exponent, x)
    e = _EXPM1(r).multiply_add(r * r * scale, r.multiply_add(scale, scale - 1))
    return (e / (e + 2)).copysign(x)


def _clamp(x: Real, limit: float) -> Real:
    return at_most(at_least(x, -limit), limit)


def _reduce(x: Real, offset: int) -> tuple[Real, Int]:
    """r, and bits that end in k + offset."""
    k, exponent = nearest_multiple(x, LN2, offset)
    high, low = short_parts(LN2, x)
    return k.multiply_add(-low, k.multiply_add(-high, x)), exponent


def _scale_in_halves(excess: Real, exponent: Int) -> Real:
    """(1 + excess) * 2**k, given k with twice the bias. 2**k itself need not be finite or normal."""
    half = exponent >> 1
    first = with_exponent(half, excess)
    return excess.multiply_add(first, first) * with_exponent(exponent - half, excess)


def _scaled_expm1(x: Real, power: int) -> Real:
    """expm1(x) * 2**power, if 2**(k + power) is a normal number."""
    r, exponent = _reduce(x, bias(x) + power)
    scale = with_exponent(exponent, x)
    return _EXPM1(r).multiply_add(r * r * scale, r.multiply_add(scale, scale - 2.0**power))
