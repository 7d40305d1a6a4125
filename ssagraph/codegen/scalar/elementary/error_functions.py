"""erf near 0 is a series. Elsewhere erfc(a) = exp(-a**2) * h(t) / (a + 3), where t = (a - 3) / (a + 3)."""

import math
from decimal import Decimal

from ..values import Real, select
from .exponentials import exp
from .polynomials import Interpolant, Series
from .tools import PI, at_most, exact_product

# The series serves below the first, and above the second erfc rounds to 0.
_NEAR, _FAR = 0.5, 28
_CENTRE = 3


def _precise_h(t: Decimal) -> Decimal:
    """By Laplace's continued fraction."""
    a = denominator = _CENTRE * (1 + t) / (1 - t)
    for n in range(30 + int(300 / a**2), 0, -1):
        denominator = a + n / (2 * denominator)
    return (a + _CENTRE) / denominator / (Decimal(PI.numerator) / PI.denominator).sqrt()


_H = Interpolant(
    _precise_h, ((_NEAR - _CENTRE) / (_NEAR + _CENTRE), (_FAR - _CENTRE) / (_FAR + _CENTRE)), {32: 9, 64: 20}
)
# erf(x) = x + x * series(x**2)
_ERF = Series(
    lambda n: (-1) ** n * 2 / math.sqrt(math.pi) / math.factorial(n) / (2 * n + 1) - (n == 0),
    (0, _NEAR**2),
    {32: 5, 64: 9},
)


def erf(x: Real) -> Real:
    return select(abs(x) < _NEAR, _near(x), (1 - _far(abs(x))).copysign(x))


def erfc(x: Real) -> Real:
    tail = _far(abs(x))
    return select(abs(x) < _NEAR, 1 - _near(x), select(x < 0, 2 - tail, tail))


def _near(x: Real) -> Real:
    return x.multiply_add(_ERF(x * x), x)


def _far(a: Real) -> Real:
    a = at_most(a, _FAR)
    square, lost = exact_product(a, a)
    scaled = _H((a - _CENTRE) / (a + _CENTRE)) / (a + _CENTRE)
    return scaled.multiply_add(-lost, scaled) * exp(-square)
