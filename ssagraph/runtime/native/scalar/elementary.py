"""exp, log and tanh without branches or tables, so that they fuse into vector loops.

Each reduces its argument to a short interval and sums a Taylor series there. The series end where the
first term left out is worth under a quarter of a unit in the last place.
"""

import math
from collections.abc import Sequence
from decimal import Context
from fractions import Fraction

from .values import Int, Real, select

# By width in bits. For |r| <= ln(2) / 2:  expm1(r) = r + r**2 * (1/2! + r/3! + ...).
_EXPM1_SERIES = {
    width: [1 / math.factorial(n) for n in range(2, degree + 1)] for width, degree in ((32, 7), (64, 13))
}
# For |s| <= 0.172:  2 * atanh(s) = 2 * s + s**3 * (2/3 + 2/5 * s**2 + ...).
_ATANH_SERIES = {width: [2 / n for n in range(3, degree + 1, 2)] for width, degree in ((32, 9), (64, 21))}

# Beyond these magnitudes exp rounds to 0 or infinity, and tanh to -1 or 1.
_EXP_LIMIT = {32: 105, 64: 746}
_TANH_LIMIT = {32: 10, 64: 20}

_LN2 = Fraction(Context(prec=40).ln(2))


def exp(x: Real) -> Real:
    """2**k * exp(r), where x = k * ln(2) + r."""
    x = _at_most(_at_least(x, -_EXP_LIMIT[x.width]), _EXP_LIMIT[x.width])
    k, exponent = _nearest_multiple(x, _LN2)
    high, low = _split_ln2(x)
    r = k.multiply_add(-low, k.multiply_add(-high, x))
    expm1 = (r * r).multiply_add(_polynomial(r, _EXPM1_SERIES[x.width]), r)
    # 2**k need not be finite or normal, so apply it in halves. Only the second product can round.
    half = exponent >> 1
    return (expm1 + 1) * _power_of_two(half, x) * _power_of_two(exponent - half, x)


def tanh(x: Real) -> Real:
    """e / (e + 2), where e = expm1(2|x|) = 2**k * expm1(2r) + 2**k - 1 and |x| = k * ln(2) / 2 + r.

    Recurrent networks wait for each result, so the chain of dependent operations is kept short: the
    doubling is folded into the coefficients, and all that can be is computed beside the series.
    """
    magnitude = _at_most(abs(x), _TANH_LIMIT[x.width])
    k, exponent = _nearest_multiple(magnitude, _LN2 / 2)
    # One part of ln(2) is enough: tanh flattens faster than the error grows with k.
    r = k.multiply_add(-float(_LN2 / 2), magnitude)
    scale = _power_of_two(exponent, x)
    series = _polynomial(r, [c * 2**n for n, c in enumerate(_EXPM1_SERIES[x.width], start=2)])
    e = series.multiply_add(r * r * scale, r.multiply_add(scale * 2, scale - 1))
    return (e / (e + 2)).copysign(x)


def log(x: Real) -> Real:
    k, m = _split_exponent(x)
    # With f = m - 1 and s = f / (2 + f), log(m) = 2 * atanh(s) and 2 * s = f - s * f. Since f is exact,
    # rounding errors enter only through the correction to it.
    f = m - 1
    s = f / (f + 2)
    square = s * s
    correction = s * square.multiply_add(_polynomial(square, _ATANH_SERIES[x.width]), -f)
    high, low = _split_ln2(x)
    result = k.multiply_add(high, f + k.multiply_add(low, correction))

    special = select(x == 0, x.like(-math.inf), select(x < 0, x.like(math.nan), x))
    return select((x > 0) & (x < math.inf), result, special)


def _nearest_multiple(x: Real, step: Fraction) -> tuple[Real, Int]:
    """The integer nearest to x / step, as a real and as an integer."""
    # The last place of this number is worth 1. Adding it rounds, and leaves the integer in the low bits,
    # so nothing waits for a conversion to an integer and back.
    anchor = x.like(1.5 * 2**x.format.nmant)
    anchored = x.multiply_add(float(1 / step), anchor)
    return anchored - anchor, anchored.view_int() - anchor.view_int()


def _split_exponent(x: Real) -> tuple[Real, Real]:
    """k and m with x = 2**k * m and sqrt(1/2) <= m < sqrt(2), for a positive, finite x."""
    fraction_bits = x.format.nmant
    subnormal = x < float(x.format.smallest_normal)
    bits = select(subnormal, x * 2**fraction_bits, x).view_int()
    k = (bits - x.like(math.sqrt(0.5)).view_int()) >> fraction_bits
    m = (bits - (k << fraction_bits)).view_real()
    # Before AVX-512, x86 converts vectors of int32 only.
    return select(subnormal, k - fraction_bits, k).resize(32).to_real(x.width), m


def _split_ln2(like: Real) -> tuple[float, float]:
    """ln(2) in two parts, the first so short that its product with any exponent is exact without FMA."""
    unit = Fraction(1, 2 ** (like.format.nmant - like.format.nexp))
    high = round(_LN2 / unit) * unit
    return float(high), float(_LN2 - high)


def _power_of_two(k: Int, like: Real) -> Real:
    return ((k << like.format.nmant) + like.like(1).view_int()).view_real()


def _polynomial(x: Real, coefficients: Sequence[float]) -> Real:
    """Estrin's scheme, lowest power first: its latency grows as the logarithm of the degree."""
    terms = [x.like(coefficient) for coefficient in coefficients]
    while len(terms) > 1:
        paired = [odd.multiply_add(x, even) for even, odd in zip(terms[::2], terms[1::2], strict=False)]
        terms, x = paired + terms[2 * len(paired) :], x * x
    return terms[0]


# Both keep a NaN, and are one instruction on x86.
def _at_most(x: Real, limit: float) -> Real:
    return select(x > limit, x.like(limit), x)


def _at_least(x: Real, limit: float) -> Real:
    return select(x < limit, x.like(limit), x)
