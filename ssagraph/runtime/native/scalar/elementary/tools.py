"""What the formulas are made of: polynomials, constants in parts, and arithmetic without rounding errors."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from decimal import Context
from fractions import Fraction
from functools import cached_property

from ..values import Int, Real, select

LN2, LN10 = (Fraction(Context(prec=60).ln(n)) for n in (2, 10))
PI = Fraction("3.14159265358979323846264338327950288419716939937510582097494459")

_TAYLOR_TERMS = 40


@dataclass(frozen=True)
class Series:
    """The sum of `coefficient(n) * x**n` on an interval, as a polynomial of so many terms for each width."""

    coefficient: Callable[[int], float]
    interval: tuple[float, float]
    terms: dict[int, int]

    def __call__(self, x: Real) -> Real:
        return _polynomial(x, self._coefficients[x.width])

    @cached_property
    def _coefficients(self) -> dict[int, list[float]]:
        return {width: self._interpolate(count) for width, count in self.terms.items()}

    def _interpolate(self, count: int) -> list[float]:
        """The polynomial that meets the series at Chebyshev's nodes, which is close to the best one.

        It is the remainder of dividing the series by the polynomial that vanishes at those nodes.
        """
        (low, high), divisor = self.interval, [1.0]
        for n in range(count):
            node = (high + low + (high - low) * math.cos(math.pi * (n + 0.5) / count)) / 2
            divisor = [a - node * b for a, b in zip([0.0, *divisor], [*divisor, 0.0], strict=True)]
        remainder = [self.coefficient(n) for n in range(_TAYLOR_TERMS)]
        while len(remainder) > count:
            leading = remainder.pop()
            remainder[-count:] = [a - leading * b for a, b in zip(remainder[-count:], divisor, strict=False)]
        return remainder


def _polynomial(x: Real, coefficients: Sequence[float]) -> Real:
    """Estrin's scheme, lowest power first: its latency grows as the logarithm of the degree."""
    terms = [x.like(coefficient) for coefficient in coefficients]
    while len(terms) > 1:
        paired = [odd.multiply_add(x, even) for even, odd in zip(terms[::2], terms[1::2], strict=False)]
        terms, x = paired + terms[2 * len(paired) :], x * x
    return terms[0]


def parts(constant: Fraction, like: Real, count: int = 2) -> list[float]:
    """Numbers of the type of `like`, each the nearest to what those before it leave of the constant."""
    first = float(like.format.dtype.type(float(constant)))
    return [first, *parts(constant - Fraction(first), like, count - 1)] if count > 1 else [first]


def short_parts(constant: Fraction, like: Real) -> tuple[float, float]:
    """Two parts, the first so short that its product with any exponent is exact."""
    unit = Fraction(1, 2 ** (like.format.nmant - like.format.nexp))
    high = round(constant / unit) * unit
    return float(high), float(constant - high)


def exact_sum(larger: Real, smaller: Real) -> tuple[Real, Real]:
    """The rounded sum, and what the rounding lost."""
    total = larger + smaller
    return total, (larger - total) + smaller


def exact_product(x: Real, y: Real | float) -> tuple[Real, Real]:
    """The rounded product, and what the rounding lost."""
    product = x * y
    return product, x.fused_multiply_add(y, -product)


def nearest_multiple(x: Real, step: Fraction, offset: int = 0) -> tuple[Real, Int]:
    """The integer k nearest to x / step, and bits whose lowest are those of k + offset."""
    # The last place of this number is worth 1. Adding it rounds, and leaves the integer in the low bits,
    # so nothing waits for a conversion to an integer and back.
    anchor = 1.5 * 2**x.format.nmant + offset
    anchored = x.multiply_add(float(1 / step), anchor)
    return anchored - anchor, anchored.view_int().unsigned()


def bias(like: Real) -> int:
    """What the format adds to an exponent."""
    return like.format.maxexp - 1


def with_exponent(biased: Int, like: Real) -> Real:
    """The power of two whose exponent field is the lowest bits of `biased`."""
    return (biased << like.format.nmant).view_real()


def flip_sign(x: Real, by: Int) -> Real:
    """-x where the highest bit of `by` is set."""
    return (x.view_int() ^ (by & x.like(-0.0).view_int())).view_real()


# Both keep a NaN, and are one instruction on x86.
def at_most(x: Real, limit: float) -> Real:
    return select(x > limit, x.like(limit), x)


def at_least(x: Real, limit: float) -> Real:
    return select(x < limit, x.like(limit), x)
