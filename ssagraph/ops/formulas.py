"""The elementwise composites. Most are partial derivatives, which are ops so that theirs are accurate too."""

from __future__ import annotations

import numpy as np

from ssagraph.ir import Operand, is_literal, type_of

from .composite import Formula
from .definition import made_by
from .elementwise import (
    UFUNCS,
    absolute,
    add,
    conjugate,
    divide,
    equal,
    imag,
    is_complex,
    is_number,
    less,
    make_complex,
    multiply,
    negative,
    real,
    scale,
    sqrt,
    subtract,
    where,
)

exp, cosh, hypot, square = (UFUNCS[f] for f in (np.exp, np.cosh, np.hypot, np.square))


def times_i(z: Operand) -> Operand:
    """Unlike a product with `1j` it keeps the signs of zeros, which choose the side of a branch cut."""
    return make_complex(negative(imag(z)), real(z))


def _is_large(x: Operand) -> Operand:
    """Whether its size is above 1, or for a complex number about that."""
    return less(1, add(absolute(real(x)), absolute(imag(x))) if is_complex(x) else absolute(x))


def _scale_by_ratio(g: Operand, top: Operand, bottom: Operand) -> Operand:
    # Most of a complex division depends on the divisor alone, and is shared by all that have the same one.
    if mirrored := made_by(bottom, conjugate):
        mirrored_top = top if is_number(top, 1) else conjugate(top)
        return conjugate(_scale_by_ratio(conjugate(g), mirrored_top, mirrored.x))
    return where(equal(g, 0), 0, _multiply_by_ratio(g, top, bottom))


def _multiply_by_ratio(g: Operand, top: Operand, bottom: Operand) -> Operand:
    if is_number(top, 1):
        return divide(g, bottom)
    # Of two numbers on one side of 1, the quotient is in range. Otherwise each moves `g` the same way.
    are_alike = equal(_is_large(top), _is_large(bottom))
    dividend = where(are_alike, top, multiply(g, top))
    quotient = where(equal(top, 0), dividend, divide(dividend, bottom))
    return where(are_alike, multiply(g, quotient), quotient)


def _rewrite_ratio(g: Operand, top: Operand, bottom: Operand) -> Operand | None:
    """A product is much faster than a quotient."""
    if not (is_literal(top) and is_literal(bottom)):
        return None
    factor = scale_by_ratio(type_of(g).scalar(1), top, bottom)
    limits = np.finfo(type_of(factor).dtype)
    return scale(g, factor) if limits.tiny <= abs(factor) <= limits.max else None


def _sech_squared(x: Operand) -> Operand:
    if not is_complex(x):
        return _sech_squared_on_right(absolute(x))
    # That form cancels near the poles, and `cosh` overflows far from them.
    far = _sech_squared_on_right(where(less(real(x), 0), negative(x), x))
    return where(less(absolute(real(x)), 1), square(divide(1, cosh(x))), far)


def _sech_squared_on_right(x: Operand) -> Operand:
    small = exp(multiply(x, -2))
    return divide(multiply(small, 4), square(add(small, 1)))


def _cos_arcsin(x: Operand) -> Operand:
    if not is_complex(x):
        return sqrt(multiply(subtract(1, x), add(1, x)))
    # Kahan's form: each root has one of the two cuts, and the sign of a zero part tells it the side.
    re, im = real(x), imag(x)
    return multiply(sqrt(make_complex(subtract(1, re), negative(im))), sqrt(make_complex(add(1, re), im)))


# `g * top / bottom`, which leaves the range of floats only if the result does. As in `scale`, a zero `g`
# beats the rest. A zero `top` beats `bottom`.
scale_by_ratio = Formula("scale_by_ratio", _scale_by_ratio, price=1)
scale_by_ratio.rewrite = _rewrite_ratio
scale_by_ratio.passes_nan_in = (0,)
# The same without the guard for a zero `g`.
multiply_by_ratio = Formula("multiply_by_ratio", _multiply_by_ratio, price=1)
expit = Formula("expit", lambda x: divide(1, add(1, exp(negative(x)))))
gaussian = Formula("gaussian", lambda x: exp(negative(square(x))))
sech_squared = Formula("sech_squared", _sech_squared)
# `sqrt(1 - x**2)`, with the cuts of `arcsin`.
cos_arcsin = Formula("cos_arcsin", _cos_arcsin)
# The cosine of the angle between a vector in the plane and the first axis.
direction_cosine = Formula("direction_cosine", lambda x, y: divide(x, hypot(x, y)))
