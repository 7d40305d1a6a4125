"""Logarithms and inverse hyperbolic functions.

With x = 2**k * (1 + f) and s = f / (2 + f), log(x) = k * ln(2) + 2 * atanh(s).
"""

import math
from fractions import Fraction

from ..values import Limited, Real, select
from .exponentials import exp, exp2
from .polynomials import Series
from .tools import LN2, LN10, bias, exact_product, exact_sum, parts, short_parts

# 2 * atanh(s) = 2 * s + s**3 * series(s**2)
_ATANH = Series(lambda n: 2 / (2 * n + 3), (0, (3 - math.sqrt(8)) ** 2), {32: 3, 64: 7})
_PRECISE_ATANH = Series(_ATANH.source, _ATANH.interval, {32: 4, 64: 8})


def log(x: Real) -> Real:
    return _with_special_values(x, _log_plus(x, x.like(-0.0)))


def log1p(x: Real) -> Real:
    rounded = x + 1
    return _with_special_values(rounded, _log_plus(rounded, (x - (rounded - 1)) / rounded)).copysign(x)


def log2(x: Real) -> Real:
    return _log_times(x, 1 / LN2)


def log10(x: Real) -> Real:
    return _log_times(x, 1 / LN10)


def logaddexp(x: Real, y: Real) -> Real:
    return select(x > y, x, y) + log1p(exp(_negative_distance(x, y)))


def logaddexp2(x: Real, y: Real) -> Real:
    return select(x > y, x, y) + log1p(exp2(_negative_distance(x, y))) * float(1 / LN2)


def log_hypot(x: Real, y: Real) -> Limited[Real]:
    """The squares are summed exactly, since near the unit circle only their last digits count."""
    is_wide = abs(x) > abs(y)
    (larger, larger_lost), (smaller, smaller_lost) = (
        exact_product(leg, leg) for leg in (select(is_wide, x, y), select(is_wide, y, x))
    )
    total, lost = exact_sum(larger, smaller)
    result = _log_plus(total, (lost + larger_lost + smaller_lost) / total) * 0.5
    is_zero, is_moderate = (
        (x == 0) & (y == 0),
        (total > float(x.format.tiny / x.format.eps)) & (total < math.inf),
    )
    return Limited(select(is_zero, x.like(-math.inf), result), is_zero | is_moderate)


def arcsinh(x: Real) -> Limited[Real]:
    square = x * x
    return Limited(log1p(abs(x) + square / ((square + 1).sqrt() + 1)).copysign(x), square < math.inf)


def arccosh(x: Real) -> Limited[Real]:
    excess = x - 1
    square = excess.multiply_add(excess, excess + excess)
    return Limited(log1p(excess + square.sqrt()), (x >= 0) & (square < math.inf))


def arctanh(x: Real) -> Real:
    return (log1p(abs(x + x) / (1 - abs(x))) * 0.5).copysign(x)


def log_in_parts(x: Real) -> tuple[Real, Real, Real]:
    """log(x) as a sum of two, for a positive, finite x; and the one term of it that has rounding errors."""
    k, f = split_exponent(x)
    s = f / (f + 2)
    square = s * s
    tail = s * square * _PRECISE_ATANH(square)
    # What the division left over changes the logarithm by about this, over 1 + s.
    left_over = (-s).fused_multiply_add(f, f - (s + s))
    ln2_high, ln2_low = short_parts(LN2, x)
    head, lost = exact_sum(k * ln2_high, s + s)
    small = left_over.multiply_add(square - s + 1, k.multiply_add(ln2_low, lost))
    return *exact_sum(head, tail + small), tail


def split_exponent(x: Real) -> tuple[Real, Real]:
    """k and f with x = 2**k * (1 + f) and sqrt(1/2) <= 1 + f < sqrt(2), for a positive, finite x."""
    places, least = x.format.nmant, x.like(math.sqrt(0.5)).view_int()
    subnormal = x < float(x.format.smallest_normal)
    bits = select(subnormal, x * 2**places, x).view_int() + (x.like(1).view_int() - least)
    # Before AVX-512, x86 cannot convert vectors of int64. So put the exponent in the last places of a real.
    anchor = 2.0**places
    anchored = ((bits.unsigned() >> places) | x.like(anchor).view_int()).view_real()
    k = anchored - select(subnormal, x.like(anchor + bias(x) + places), anchor + bias(x))
    return k, ((bits & (2**places - 1)) + least).view_real() - 1


def _log_plus(x: Real, small: Real) -> Real:
    k, f = split_exponent(x)
    s = f / (f + 2)
    square = s * s
    high, low = short_parts(LN2, x)
    # 2 * s = f - s * f. Since f is exact, rounding errors enter only through the correction to it.
    correction = s.multiply_add(square.multiply_add(_ATANH(square), -f), k.multiply_add(low, small))
    return k.multiply_add(high, f + correction)


def _log_times(x: Real, factor: Fraction) -> Real:
    """In effect rounded only once, so that the logarithm of a power of the base is an integer."""
    (high, low, _), (factor_high, factor_low) = log_in_parts(x), parts(factor, x)
    small = high.multiply_add(factor_low, low * factor_high)
    return _with_special_values(x, high.fused_multiply_add(factor_high, small))


def _with_special_values(x: Real, logarithm: Real) -> Real:
    not_positive = select(x == 0, x.like(-math.inf), math.nan)
    return select(x > 0, select(x < math.inf, logarithm, x), not_positive)


def _negative_distance(x: Real, y: Real) -> Real:
    """Equal infinities are no distance apart."""
    return select(x != y, -abs(x - y), 0)
