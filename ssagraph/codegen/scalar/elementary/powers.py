"""Powers and roots. A result that the format can hold, such as 10.0**3 or cbrt(27.0), comes out exactly."""

import math
from fractions import Fraction

from ..fallbacks import unless_rare
from ..values import Bit, Limited, Real, select
from .exponentials import NORMAL_LIMIT, exp_of_sum
from .logarithms import log_in_parts, split_exponent
from .polynomials import Series
from .tools import at_least, at_most, bias, exact_product, nearest_multiple, with_exponent

# Each product adds a rounding error, so larger constant exponents go the general way.
_MOST_FACTORS = 12
# cbrt(1 + f), to a third of the precision.
_CBRT = Series(
    lambda n: math.prod((1 / 3 - i) / (i + 1) for i in range(n)),
    (math.sqrt(0.5) - 1, math.sqrt(2) - 1),
    {32: 3, 64: 7},
)


def power(x: Real, y: Real) -> Real | Limited[Real]:
    n = y.constant
    if n is not None and 0 < abs(n) <= _MOST_FACTORS and (2 * n).is_integer():
        return _whole_power(x, int(n)) if n.is_integer() else _half_power(x, n)
    high, low, inexact = log_in_parts(abs(x))
    exponent, lost = exact_product(y, high)
    of_zero = select(y > 0, x.like(0), select(y < 0, x.like(math.inf), y + 1))
    magnitude = select(x != 0, exp_of_sum(exponent, y.multiply_add(low, lost)), of_zero)
    is_odd = _is_whole(y) & ~_is_whole(y * 0.5)
    is_real = (abs(x) < math.inf) & ((x > 0) | _is_whole(y))
    is_accurate = (abs(exponent) < NORMAL_LIMIT[x.width]) & (abs(y * inexact) < 1 / 16)
    return Limited(select(is_odd, magnitude.copysign(x), magnitude), (x == 0) | (is_real & is_accurate))


def _is_whole(x: Real) -> Bit:
    return x.intrinsic("rint") == x


def _whole_power(x: Real, n: int) -> Real:
    if n > 0:
        return _product(x, n)
    # Scaled towards 1, so that the product stays normal whenever its reciprocal is finite and not 0.
    shift, is_large = math.ceil(x.width / -n), abs(x) > 1
    scale = select(is_large, x.like(2.0**-shift), 2.0**shift)
    return select(is_large, x.like(2.0 ** (shift * n)), 2.0 ** (shift * -n)) / _product(x * scale, -n)


def _half_power(x: Real, n: float) -> Real:
    # Unlike a square root, a power takes -0.0 and -inf for positive.
    x = select(x == -math.inf, x.like(math.inf), x + 0.0)
    if abs(n) == 0.5:
        return x.sqrt() if n > 0 else 1 / x.sqrt()
    base = x if n > 0 else 1 / x
    return _product(base, int(abs(n))) * base.sqrt()


def _product(x: Real, count: int) -> Real:
    if count == 1:
        return x
    half = _product(x, count // 2)
    return half * half * x if count % 2 else half * half


def cbrt(x: Real) -> Real:
    """With |x| = 8**q * a, an estimate of cbrt(a) and one step of Halley's method."""
    k, f = split_exponent(abs(x))
    q, exponent = nearest_multiple(k, Fraction(3), bias(x))
    left = q.multiply_add(-3, k)

    def root_of_left(degree: int) -> Real:
        return select(left > 0, x.like(2 ** (1 / degree)), select(left < 0, x.like(0.5 ** (1 / degree)), 1))

    a, root = (f + 1) * root_of_left(1), _CBRT(f) * root_of_left(3)
    square, lost = exact_product(root, root)
    excess = lost.multiply_add(root, square.fused_multiply_add(root, -a))
    root = root - root * excess / a.multiply_add(3, excess + excess)
    return select((x != 0) & (abs(x) < math.inf), (root * with_exponent(exponent, x)).copysign(x), x)


def hypot(x: Real, y: Real) -> Real:
    """Scaling would change nothing, unless a square leaves the range of normal numbers."""
    squares, least = x.multiply_add(x, y * y), float(x.format.tiny / x.format.eps**2)
    is_plain = ((squares > least) | ((x == 0) & (y == 0))) & (squares < math.inf)
    return unless_rare(is_plain, squares.sqrt(), lambda: _scaled_hypot(x, y))


def _scaled_hypot(x: Real, y: Real) -> Real:
    """Scaled by a power of two near the longer side, so that no square overflows or underflows."""
    x, y, tiny = abs(x), abs(y), float(x.format.tiny)
    longer = at_most(at_least(select(x > y, x, y), tiny), 1 / tiny)
    scale = longer.view_int() & x.like(math.inf).view_int()
    inverse = (x.like(1).view_int() * 2 - scale).view_real()
    a, b = x * inverse, y * inverse
    length = a.multiply_add(a, b * b).sqrt() * scale.view_real()
    return select((x == math.inf) | (y == math.inf), x.like(math.inf), length)
