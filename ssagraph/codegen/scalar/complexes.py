"""Ufuncs on complex numbers."""

import math

from .common import LOGIC, Rules
from .elementary import exponentials, logarithms, powers, trigonometry
from .summation import compensated_add
from .values import Bit, Complex, Limited, Real, nonzero, select

# Whole exponents of up to so many bits are inline.
_EXPONENT_BITS = 4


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


def _absolute(x: Complex) -> Real:
    return powers.hypot(x.real, x.imag)


def _is_moderate(size: Real) -> Bit:
    """Whether a magnitude is far from overflow and from underflow."""
    least = float(size.format.tiny / size.format.eps)
    return (size > least) & (size < 1 / least)


def _exp(x: Complex) -> Limited[Complex]:
    size, cosine, sine = exponentials.exp(x.real), trigonometry.cos(x.imag), trigonometry.sin(x.imag)
    holds = sine.holds & ~x.imag.isnan() & (size < math.inf)
    return Limited(Complex(size * cosine.result, size * sine.result), holds)


def _log(x: Complex) -> Limited[Complex]:
    real, imag = logarithms.log_hypot(x.real, x.imag), trigonometry.arctan2(x.imag, x.real)
    return Limited(Complex(real.result, imag.result), real.holds)


def _sqrt(x: Complex) -> Limited[Complex]:
    """The larger part of the root comes from a sum, in which nothing cancels, and gives the smaller."""
    size = _absolute(x)
    larger = ((size + abs(x.real)) * 0.5).sqrt()
    smaller = select(nonzero(x), abs(x.imag) / (larger + larger), 0)
    root = _select(x.real < 0, Complex(smaller, larger), Complex(larger, smaller))
    return Limited(Complex(root.real, root.imag.copysign(x.imag)), _is_moderate(size) | ~nonzero(x))


def _power(x: Complex, y: Complex) -> Limited[Complex]:
    """The products that NumPy takes for a whole exponent. If that is a constant, LLVM keeps only those."""
    zero, count = x.real.like(0), abs(y.real).to_int(32)
    one = Complex(x.real.like(1), zero)
    # Up to the cube NumPy does not start from 1, whose product could change the sign of a zero.
    is_empty, result, factor = (y.real > 0) & (y.real <= 3), one, x
    for place in range(_EXPONENT_BITS):
        is_taken = (count & (1 << place)) != 0
        result = _select(is_taken, _select(is_empty, factor, _multiply(result, factor)), result)
        is_empty, factor = is_empty & ~is_taken, _multiply(factor, factor)
    result = _select(y.real < 0, _divide(one, result), result)
    of_zero = select(y.real > 0, zero, math.nan)
    result = _select(nonzero(x) | ~nonzero(y), result, Complex(of_zero, of_zero))
    is_whole = (y.imag == 0) & (y.real.intrinsic("rint") == y.real) & (abs(y.real) < 2**_EXPONENT_BITS)
    return Limited(result, is_whole | ~nonzero(x))


INLINE: Rules = {
    **LOGIC,
    "add": lambda x, y: Complex(x.real + y.real, x.imag + y.imag),
    "subtract": lambda x, y: Complex(x.real - y.real, x.imag - y.imag),
    "multiply": _multiply,
    "divide": _divide,
    "square": lambda x: _multiply(x, x),
    "absolute": _absolute,
    "exp": _exp,
    "log": _log,
    "sqrt": _sqrt,
    "power": _power,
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
    "compensated_add": compensated_add,
}
