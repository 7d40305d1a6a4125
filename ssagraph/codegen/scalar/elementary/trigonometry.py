"""Circular functions and their inverses."""

import math

from ..values import Bit, Int, Limited, Real, select
from .polynomials import Series
from .tools import PI, flip_sign, nearest_multiple, parts

# A little over pi / 4, since the multiple that is taken away from a large angle may not be the nearest.
_SQUARES = (0, 0.795**2)
# sin(r) = r + r**3 * series(r**2), and likewise for arctan and arcsin. cos(r) = 1 + r**2 * series(r**2).
_SIN = Series(lambda n: (-1) ** (n + 1) / math.factorial(2 * n + 3), _SQUARES, {32: 3, 64: 6})
_COS = Series(lambda n: (-1) ** (n + 1) / math.factorial(2 * n + 2), _SQUARES, {32: 4, 64: 7})
_TAN_PI_8 = math.sqrt(2) - 1
_ARCTAN = Series(lambda n: (-1) ** (n + 1) / (2 * n + 3), (0, _TAN_PI_8**2), {32: 5, 64: 11})
_ARCSIN = Series(
    lambda n: math.comb(2 * n + 2, n + 1) / 4 ** (n + 1) / (2 * n + 3), (0, 0.25), {32: 5, 64: 13}
)

# By width in bits. Up to here three parts of pi / 2 are enough, even at the float nearest to a zero.
_ANGLE_LIMIT = {32: 2.0**18, 64: 2.0**40}


def sin(x: Real) -> Limited[Real]:
    sine, cosine, quadrant = _reduce(x)
    result = flip_sign(select(_is_odd(quadrant), cosine, sine), (quadrant << (x.width - 2)) ^ x.view_int())
    return Limited(result, _is_reducible(x))


def cos(x: Real) -> Limited[Real]:
    sine, cosine, quadrant = _reduce(x)
    result = flip_sign(select(_is_odd(quadrant), sine, cosine), (quadrant + 1) << (x.width - 2))
    return Limited(result, _is_reducible(x))


def tan(x: Real) -> Limited[Real]:
    sine, cosine, quadrant = _reduce(x)
    is_odd = _is_odd(quadrant)
    ratio = select(is_odd, -cosine, sine) / select(is_odd, sine, cosine)
    return Limited(flip_sign(ratio, x.view_int()), _is_reducible(x))


def _reduce(x: Real) -> tuple[Real, Real, Int]:
    """sin(r), cos(r) and bits that end in k, where |x| = k * pi / 2 + r.

    This is the same code for each function of x, so it is computed once for them all.
    """
    r = abs(x)
    k, quadrant = nearest_multiple(r, PI / 2)
    for part in parts(PI / 2, x, 3):
        r = k.fused_multiply_add(-part, r)
    square = r * r
    return _odd_function(r, square, _SIN), square.multiply_add(_COS(square), 1), quadrant


def _is_reducible(x: Real) -> Bit:
    return ~(abs(x) > _ANGLE_LIMIT[x.width])


def _is_odd(k: Int) -> Bit:
    # As a sign, which is what x86 blends by.
    return (k << (k.width - 1)).view_real().view_int() < 0


def arctan(x: Real) -> Real:
    return _angle(x, x.like(1))


def arctan2(y: Real, x: Real) -> Limited[Real]:
    size = abs(x) + abs(y)
    return Limited(_angle(y, x), (size < math.inf) & ((size > float(x.format.tiny) * 8) | (size == 0)))


def _angle(y: Real, x: Real) -> Real:
    """The nearest multiple of pi / 4, plus or minus the arctangent of at most tan(pi / 8)."""
    is_steep, is_left = abs(y) > abs(x), x.view_int() < 0
    short, long = select(is_steep, abs(x), abs(y)), select(is_steep, abs(y), abs(x))
    is_diagonal = short > long * _TAN_PI_8
    t = select(is_diagonal, short - long, short) / select(
        is_diagonal, short + long, select(long != 0, long, 1)
    )
    eighths = select(is_diagonal, x.like(1), select(is_steep, x.like(2), 0))
    eighths = select(is_left, 4 - eighths, eighths)
    t = select(is_steep ^ is_left, -t, t)
    return _add_eighths(eighths, _odd_function(t, t * t, _ARCTAN)).copysign(y)


def arcsin(x: Real) -> Real:
    is_small, angle = _small_arcsin(x)
    return select(is_small, angle, _add_eighths(x.like(2), angle * -2)).copysign(x)


def arccos(x: Real) -> Real:
    is_small, angle = _small_arcsin(x)
    eighths = select(is_small, x.like(2), select(x < 0, x.like(4), 0))
    return _add_eighths(eighths, flip_sign(select(is_small, -angle, angle + angle), x.view_int()))


def _small_arcsin(x: Real) -> tuple[Bit, Real]:
    """Whether |x| <= 1/2. If so arcsin(|x|), and otherwise arccos(|x|) / 2."""
    is_small = abs(x) <= 0.5
    square = select(is_small, x * x, abs(x).multiply_add(-0.5, 0.5))
    return is_small, _odd_function(select(is_small, abs(x), square.sqrt()), square, _ARCSIN)


def _add_eighths(eighths: Real, angle: Real) -> Real:
    """The angle plus so many eighths of a turn."""
    high, low = parts(PI / 4, angle)
    return eighths.multiply_add(high, eighths.multiply_add(low, angle))


def _odd_function(x: Real, square: Real, series: Series) -> Real:
    return (x * square).multiply_add(series(square), x)
