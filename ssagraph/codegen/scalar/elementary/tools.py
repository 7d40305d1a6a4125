"""What the formulas are made of: constants in parts, bits, and arithmetic without rounding errors."""

from decimal import Context
from fractions import Fraction

from ..values import Int, Real, select

LN2, LN10 = (Fraction(Context(prec=60).ln(n)) for n in (2, 10))
PI = Fraction("3.14159265358979323846264338327950288419716939937510582097494459")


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
