"""Additions that keep their rounding errors."""

from .values import Complex, Real


def two_sum(a: Real, b: Real) -> tuple[Real, Real]:
    """`a + b` rounded, and exactly what the rounding lost (Knuth). Beside an infinite sum that is NaN."""
    total = a + b
    from_b = total - a
    return total, (a - (total - from_b)) + (b - from_b)


def compensated_add(total: Complex, term: Real) -> Complex:
    rounded, lost = two_sum(total.real, term)
    return Complex(rounded, total.imag + lost)
