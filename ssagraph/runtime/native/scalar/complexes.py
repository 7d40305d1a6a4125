"""Ufuncs on complex numbers."""

import math

from .common import LOGIC, Rules
from .values import Bit, Complex, nonzero, select


def _select(condition: Bit, x: Complex, y: Complex) -> Complex:
    return Complex(select(condition, x.real, y.real), select(condition, x.imag, y.imag))


def _equal(x: Complex, y: Complex) -> Bit:
    return (x.real == y.real) & (x.imag == y.imag)


def _multiply(x: Complex, y: Complex) -> Complex:
    return Complex(x.real * y.real - x.imag * y.imag, x.real * y.imag + x.imag * y.real)


def _divide(x: Complex, y: Complex) -> Complex:
    """Smith's method, as in NumPy: scale by the divisor's larger part, so that no square can overflow."""
    real_is_larger = abs(y.real) >= abs(y.imag)
    larger, smaller = select(real_is_larger, y.real, y.imag), select(real_is_larger, y.imag, y.real)
    ratio = smaller / larger
    scale = 1 / (larger + smaller * ratio)
    numerator = _select(
        real_is_larger,
        Complex(x.real + x.imag * ratio, x.imag - x.real * ratio),
        Complex(x.real * ratio + x.imag, x.imag * ratio - x.real),
    )
    quotient = Complex(numerator.real * scale, numerator.imag * scale)
    return _select(nonzero(y), quotient, Complex(x.real * math.inf, x.imag * math.inf))


def _scale(x: Complex, y: Complex) -> Complex:
    zero = x.real.like(0)
    return _select(nonzero(x), _multiply(x, y), Complex(zero, zero))


INLINE: Rules = {
    **LOGIC,
    "add": lambda x, y: Complex(x.real + y.real, x.imag + y.imag),
    "subtract": lambda x, y: Complex(x.real - y.real, x.imag - y.imag),
    "multiply": _multiply,
    "divide": _divide,
    "square": lambda x: _multiply(x, x),
    "negative": lambda x: Complex(-x.real, -x.imag),
    "positive": lambda x: x,
    "conjugate": lambda x: Complex(x.real, -x.imag),
    "equal": _equal,
    "not_equal": lambda x, y: ~_equal(x, y),
    "isnan": lambda x: x.real.isnan() | x.imag.isnan(),
    "isinf": lambda x: (abs(x.real) == math.inf) | (abs(x.imag) == math.inf),
    "isfinite": lambda x: (abs(x.real) < math.inf) & (abs(x.imag) < math.inf),
    "real": lambda x: x.real,
    "imag": lambda x: x.imag,
    "scale": _scale,
}
