"""The partial derivatives of the elementwise ops.

A row gives one function per operand. Each takes the operands and then the result `r`. A partial is
written so that it keeps its relative accuracy everywhere: `1 - r**2`, for one, is 0 in the tails of `tanh`.
"""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from ssagraph.ir import Operand, is_literal, type_of

from .chain_rule import Division, Factors, Partial, Partials, Ratio, Scaling
from .elementwise import (
    UFUNCS,
    absolute,
    add,
    conjugate,
    divide,
    equal,
    floor_divide,
    imag,
    is_complex,
    is_number,
    less,
    logical_not,
    logical_or,
    make_complex,
    multiply,
    not_equal,
    power,
    real,
    real_part,
    scale,
    sqrt,
    subtract,
    where,
)
from .formulas import (
    cos_arcsin,
    direction_cosine,
    expit,
    gaussian,
    scale_by_ratio,
    sech_squared,
    times_i,
)
from .pointwise import Pointwise, astype

sin, cos, sinh, cosh = UFUNCS[np.sin], UFUNCS[np.cos], UFUNCS[np.sinh], UFUNCS[np.cosh]
exp, log, sign, hypot = UFUNCS[np.exp], UFUNCS[np.log], UFUNCS[np.sign], UFUNCS[np.hypot]
square, isnan, copysign = UFUNCS[np.square], UFUNCS[np.isnan], UFUNCS[np.copysign]
LN2, LN10 = math.log(2), math.log(10)


def _constant(factor: object) -> Partial:
    return lambda *_: factor


def _like(x: Operand, r: Operand) -> Operand:
    """A Python scalar that met a NumPy operand, in the dtype in which the op saw it."""
    return astype(x, type_of(r).dtype) if type_of(x).weak and not type_of(r).weak else x


def _from_above(x: Operand) -> Operand:
    """With 0.0 for -0.0. A real root or logarithm has only that side, whatever the sign of the zero."""
    return x if is_complex(x) else add(x, 0.0)


def _power_by_base(x: Operand, n: Operand, r: Operand) -> Factors:
    """For a negative `n`, `x ** (n - 1)` leaves the range of floats before `r` does."""
    is_falling = less(real_part(n), 0)
    if is_literal(n):
        return False if n == 0 else (Ratio(r, x), n) if is_falling else (power(x, subtract(n, 1)), n)
    # x ** -1 is infinite at 0, where x ** 0 is flat.
    top = scale(_like(n, r), where(is_falling, r, power(x, subtract(n, 1))))
    return Ratio(top, where(is_falling, _like(x, r), 1))


def _power_by_exponent(x: Operand, n: Operand, r: Operand) -> Factors:
    # A power of 0 stays 0, whatever the logarithm of its base.
    return scale(r, log(where(equal(r, 0), 1, _like(x, r))))


def _extreme(beats: Pointwise, *, skips_nan: bool) -> tuple[Partial, Partial]:
    """The partials of a maximum or a minimum. Equal operands share the gradient."""

    def first(a: Operand, b: Operand, r: Operand) -> Factors:
        wins = logical_or(beats(a, b), isnan(b if skips_nan else a))
        return logical_or(wins, equal(a, b)), where(equal(a, b), _like(0.5, r), 1.0)

    return first, lambda a, b, r: first(b, a, r)


def _leg(leg: Operand, other: Operand, length: Operand) -> Factors:
    return not_equal(length, 0), direction_cosine(leg, other)


def _turn(x: Operand, y: Operand) -> Ratio:
    """The slope of the angle of the vector (x, y) by y."""
    return Ratio(direction_cosine(x, y), hypot(x, y))


def _cosh_arcsinh(x: Operand) -> Operand:
    """`sqrt(1 + x**2)`, with the cuts of `arcsinh`."""
    return cos_arcsin(times_i(x)) if is_complex(x) else hypot(x, 1)


def _sinh_arccosh(x: Operand) -> Operand:
    """`sqrt(x**2 - 1)`, with the cut of `arccosh`."""
    if is_complex(x):
        return multiply(times_i(cos_arcsin(x)), copysign(1, imag(x)))
    return multiply(sqrt(subtract(x, 1)), sqrt(add(x, 1)))


def _over_square(x: Operand) -> tuple[Ratio, Ratio]:
    return Ratio(1, x), Ratio(1, x)


def _by_divisor(a: Operand, b: Operand, r: Operand) -> Factors:
    """That of a reciprocal takes no second division."""
    return (r, r, -1) if is_number(a, 1) else (Ratio(r, b), -1)


def _sign(x: Operand, r: Operand) -> Factors:
    """A complex sign moves only along the unit circle, by the part of a step that is tangent to it."""
    if not is_complex(x):
        return False
    tangent, is_nonzero = multiply(r, 1j), not_equal(x, 0)
    return is_nonzero, tangent, real, conjugate(tangent), Ratio(1, where(is_nonzero, absolute(x), 1))


def _doubling(count: Operand) -> Callable[[Operand], Operand]:
    """`2 ** count` need not be a float."""
    ldexp = UFUNCS[np.ldexp]
    return lambda g: ldexp(g, count)


def _shares(log_base: float) -> tuple[Partial, Partial]:
    """The partials of the logarithm of a sum. They avoid `r`, in which a large term absorbs the rest."""

    def first(a: Operand, b: Operand, r: Operand) -> Factors:
        # A term of -inf adds nothing, even if the sum is -inf too.
        return not_equal(a, -math.inf), expit(multiply(subtract(a, b), log_base))

    return first, lambda a, b, r: first(b, a, r)


_TABLE: dict[np.ufunc, tuple[Partial | None, ...]] = {
    np.add: (_constant(1), _constant(1)),
    np.subtract: (_constant(1), _constant(-1)),
    np.negative: (_constant(-1),),
    np.conjugate: (_constant(conjugate),),
    np.positive: (_constant(1),),
    np.multiply: (lambda a, b, r: b, lambda a, b, r: a),
    np.square: (lambda x, r: multiply(2, x),),
    np.sqrt: (lambda x, r: divide(0.5, _from_above(r)),),
    np.cbrt: (lambda x, r: divide(1 / 3, square(r)),),
    np.power: (_power_by_base, _power_by_exponent),
    np.float_power: (_power_by_base, _power_by_exponent),
    np.exp: (lambda x, r: r,),
    np.exp2: (lambda x, r: (r, LN2),),
    np.expm1: (lambda x, r: exp(x),),
    np.log: (lambda x, r: Ratio(1, _from_above(x)),),
    np.log2: (lambda x, r: (Ratio(1, _from_above(x)), 1 / LN2),),
    np.log10: (lambda x, r: (Ratio(1, _from_above(x)), 1 / LN10),),
    np.log1p: (lambda x, r: Ratio(1, add(1, x)),),
    np.logaddexp: _shares(1),
    np.logaddexp2: _shares(LN2),
    np.sin: (lambda x, r: cos(x),),
    np.cos: (lambda x, r: (sin(x), -1),),
    np.tan: (lambda x, r: sech_squared(times_i(x)) if is_complex(x) else add(1, square(r)),),
    np.arcsin: (lambda x, r: Ratio(1, cos_arcsin(x)),),
    np.arccos: (lambda x, r: (Ratio(1, cos_arcsin(x)), -1),),
    np.arctan: (lambda x, r: _over_square(_cosh_arcsinh(x)),),
    np.arctan2: (lambda y, x, r: _turn(x, y), lambda y, x, r: (_turn(y, x), -1)),
    np.hypot: (_leg, lambda a, b, r: _leg(b, a, r)),
    np.sinh: (lambda x, r: cosh(x),),
    np.cosh: (lambda x, r: sinh(x),),
    np.tanh: (lambda x, r: sech_squared(x),),
    np.arcsinh: (lambda x, r: Ratio(1, _cosh_arcsinh(x)),),
    np.arccosh: (lambda x, r: Ratio(1, _sinh_arccosh(x)),),
    np.arctanh: (lambda x, r: _over_square(cos_arcsin(x)),),
    np.deg2rad: (_constant(math.pi / 180),),
    np.radians: (_constant(math.pi / 180),),
    np.rad2deg: (_constant(180 / math.pi),),
    np.degrees: (_constant(180 / math.pi),),
    np.absolute: (lambda x, r: (not_equal(x, 0), conjugate(sign(x))),),
    np.fabs: (lambda x, r: (not_equal(x, 0), sign(x)),),
    np.copysign: (lambda a, b, r: multiply(sign(a), copysign(_like(1.0, r), b)), None),
    np.maximum: _extreme(UFUNCS[np.greater], skips_nan=False),
    np.minimum: _extreme(less, skips_nan=False),
    np.fmax: _extreme(UFUNCS[np.greater], skips_nan=True),
    np.fmin: _extreme(less, skips_nan=True),
    np.remainder: (_constant(1), lambda a, b, r: (floor_divide(a, b), -1)),
    np.fmod: (_constant(1), lambda a, b, r: UFUNCS[np.rint](divide(subtract(r, a), b))),
    np.ldexp: (lambda x, n, r: _doubling(n), None),
    np.heaviside: (None, lambda x, at_zero, r: equal(x, 0)),
    np.nextafter: (_constant(1), None),
    np.sign: (_sign,),
    np.floor_divide: (None, None),
    **dict.fromkeys((np.floor, np.ceil, np.trunc, np.rint, np.spacing), (None,)),
}
for _ufunc, _partials in _TABLE.items():
    UFUNCS[_ufunc].derivative = Partials(*_partials)

divide.derivative = Division(lambda a, b, r: Ratio(1, b), _by_divisor)
UFUNCS[np.reciprocal].derivative = Division(lambda x, r: _by_divisor(1, x, r))
where.derivative = Partials(None, lambda c, x, y, r: c, lambda c, x, y, r: logical_not(c))
scale.derivative = Scaling(lambda a, b, r: b, lambda a, b, r: a)
real.derivative = Partials(_constant(1))
imag.derivative = Partials(_constant(-1j))
make_complex.derivative = Partials(_constant(1), _constant(1j))

scale_by_ratio.derivative = Scaling(
    lambda g, top, bottom, r: Ratio(top, bottom),
    lambda g, top, bottom, r: Ratio(g, bottom),
    lambda g, top, bottom, r: (Ratio(r, bottom), -1),
)
expit.derivative = Partials(lambda x, r: (sech_squared(multiply(x, 0.5)), 0.25))
gaussian.derivative = Partials(lambda x, r: (scale(r, x), -2))
sech_squared.derivative = Partials(lambda x, r: (r, UFUNCS[np.tanh](x), -2))
cos_arcsin.derivative = Partials(lambda x, r: (Ratio(x, r), -1))
direction_cosine.derivative = Partials(
    lambda x, y, r: (direction_cosine(y, x), _turn(y, x)), lambda x, y, r: (r, _turn(y, x), -1)
)
