"""The partial derivatives of the elementwise ops.

A row gives one function per operand. Each takes the operands and then the result `r`.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import reduce
from typing import Any, TypeAlias

import numpy as np

from ssagraph.ir import Operand, is_literal, same, type_of

from .definition import Pullback
from .elementwise import (
    UFUNCS,
    add,
    conjugate,
    divide,
    equal,
    floor_divide,
    imag,
    less,
    logical_not,
    logical_or,
    make_complex,
    multiply,
    negative,
    not_equal,
    power,
    real,
    scale,
    sqrt,
    subtract,
    where,
)
from .pointwise import Pointwise, astype

sin, cos, sinh, cosh = UFUNCS[np.sin], UFUNCS[np.cos], UFUNCS[np.sinh], UFUNCS[np.cosh]
exp, exp2, log, sign = UFUNCS[np.exp], UFUNCS[np.exp2], UFUNCS[np.log], UFUNCS[np.sign]
square, isnan, copysign = UFUNCS[np.square], UFUNCS[np.isnan], UFUNCS[np.copysign]
LN2, LN10 = math.log(2), math.log(10)


# Takes the operands and the result. Gives the partial derivative, or a tuple of its factors.
# A boolean factor is a mask, which unlike a factor of zero also stops infinities.
# A factor may also be `conjugate` or `real`, which are linear over the real numbers only.
Partial: TypeAlias = Callable[..., Any]


class Partials:
    """The derivative of an elementwise op: a partial per operand, or None where it is zero."""

    def __init__(self, *partials: Partial | None) -> None:
        self._partials = partials

    def vjp(self, back: Pullback, g: Operand, operands: tuple[Operand, ...]) -> None:
        for position, (x, partial) in enumerate(zip(operands, self._partials, strict=True)):
            if partial is not None and back.wants(x):
                back.add(x, self.pull(position, g, back.value(operands), back.result))

    def pull(self, position: int, g: Operand, operands: tuple[Operand, ...], result: Operand) -> Operand:
        """What the cotangent `g` passes on to one operand."""
        factors = self._factors(position, operands, result)
        # A complex gradient is dL/dRe + i dL/dIm, hence the conjugate.
        return reduce(_chain, [conjugate(f) if _is_complex(f) else f for f in factors], g)

    def push(self, position: int, t: Operand, operands: tuple[Operand, ...], result: Operand) -> Any:
        factors = self._factors(position, operands, result)
        if factors[0] is False:
            return None
        # The reverse of the cotangent's order, but for the masks, which have to meet the tangent first.
        return reduce(_chain, sorted(factors, key=_is_mask)[::-1], t)

    def _factors(self, position: int, operands: tuple[Operand, ...], result: Operand) -> tuple[Any, ...]:
        factors = (self._partials[position] or _constant(False))(*operands, result)
        return factors if isinstance(factors, tuple) else (factors,)


class _Scaling(Partials):
    """Of `scale`, whose zeros beat the tangent of the factor as they beat the factor."""

    def push(self, position: int, t: Operand, operands: tuple[Operand, ...], result: Operand) -> Any:
        return scale(operands[0], t) if position else scale(t, operands[1])


def _is_mask(factor: Any) -> bool:
    return not isinstance(factor, Pointwise) and type_of(factor).dtype == bool


def _is_complex(factor: Any) -> bool:
    return not isinstance(factor, Pointwise) and type_of(factor).dtype.kind == "c"


def _chain(g: Operand, factor: Any) -> Operand:
    if isinstance(factor, Pointwise):
        return factor(g)
    if _is_mask(factor):
        return where(factor, g, 0)
    if same(factor, 1):
        return g
    return negative(g) if same(factor, -1) else scale(g, factor)


def _constant(factor: object) -> Partial:
    return lambda *_: factor


def _one_minus_square(x: Operand) -> Operand:
    return multiply(subtract(1, x), add(1, x))


def _like(x: Operand, r: Operand) -> Operand:
    """A Python scalar that met a NumPy operand, in the dtype in which the op saw it."""
    return astype(x, type_of(r).dtype) if type_of(x).weak and not type_of(r).weak else x


def _power_by_base(x: Operand, n: Operand, r: Operand) -> Any:
    if is_literal(n):
        return multiply(n, power(x, subtract(n, 1))) if n != 0 else False
    # x ** -1 is infinite at 0, where x ** 0 is flat.
    return scale(_like(n, r), power(x, subtract(n, 1)))


def _power_by_exponent(x: Operand, n: Operand, r: Operand) -> Operand:
    return scale(r, log(_like(x, r)))


def _extreme(beats: Pointwise, *, skips_nan: bool) -> tuple[Partial, Partial]:
    """The partials of a maximum or a minimum. Equal operands share the gradient."""

    def first(a: Operand, b: Operand, r: Operand) -> Any:
        wins = logical_or(beats(a, b), isnan(b if skips_nan else a))
        return logical_or(wins, equal(a, b)), where(equal(a, b), _like(0.5, r), 1.0)

    return first, lambda a, b, r: first(b, a, r)


def _arctan2_by(top: Operand, y: Operand, x: Operand) -> Operand:
    length = UFUNCS[np.hypot](y, x)
    return divide(divide(top, length), length)


def _leg(leg: Operand, length: Operand) -> Any:
    return not_equal(length, 0), divide(leg, length)


def _sign(x: Operand, r: Operand) -> Any:
    """A complex sign moves only along the unit circle, by the part of a step that is tangent to it."""
    if type_of(x).dtype.kind != "c":
        return False
    tangent, is_nonzero = multiply(r, 1j), not_equal(x, 0)
    return is_nonzero, tangent, real, divide(conjugate(tangent), where(is_nonzero, UFUNCS[np.absolute](x), 1))


def _share(x: Operand, r: Operand, exponential: Pointwise) -> Any:
    # A term of -inf adds nothing, even if the sum is -inf too.
    return not_equal(x, -math.inf), exponential(subtract(x, r))


_TABLE: dict[np.ufunc, tuple[Partial | None, ...]] = {
    np.add: (_constant(1), _constant(1)),
    np.subtract: (_constant(1), _constant(-1)),
    np.negative: (_constant(-1),),
    np.conjugate: (_constant(conjugate),),
    np.positive: (_constant(1),),
    np.multiply: (lambda a, b, r: b, lambda a, b, r: a),
    np.divide: (lambda a, b, r: divide(1.0, b), lambda a, b, r: (divide(r, b), -1)),
    np.reciprocal: (lambda x, r: (square(r), -1),),
    np.square: (lambda x, r: multiply(2, x),),
    np.sqrt: (lambda x, r: divide(0.5, r),),
    np.cbrt: (lambda x, r: divide(1 / 3, square(r)),),
    np.power: (_power_by_base, _power_by_exponent),
    np.float_power: (_power_by_base, _power_by_exponent),
    np.exp: (lambda x, r: r,),
    np.exp2: (lambda x, r: (r, LN2),),
    np.expm1: (lambda x, r: exp(x),),
    np.log: (lambda x, r: divide(1.0, x),),
    np.log2: (lambda x, r: divide(1 / LN2, x),),
    np.log10: (lambda x, r: divide(1 / LN10, x),),
    np.log1p: (lambda x, r: divide(1.0, add(1, x)),),
    np.logaddexp: (lambda a, b, r: _share(a, r, exp), lambda a, b, r: _share(b, r, exp)),
    np.logaddexp2: (lambda a, b, r: _share(a, r, exp2), lambda a, b, r: _share(b, r, exp2)),
    np.sin: (lambda x, r: cos(x),),
    np.cos: (lambda x, r: (sin(x), -1),),
    np.tan: (lambda x, r: add(1, square(r)),),
    np.arcsin: (lambda x, r: divide(1.0, sqrt(_one_minus_square(x))),),
    np.arccos: (lambda x, r: divide(-1.0, sqrt(_one_minus_square(x))),),
    np.arctan: (lambda x, r: divide(1.0, add(1, square(x))),),
    np.arctan2: (lambda y, x, r: _arctan2_by(x, y, x), lambda y, x, r: (_arctan2_by(y, y, x), -1)),
    np.hypot: (lambda a, b, r: _leg(a, r), lambda a, b, r: _leg(b, r)),
    np.sinh: (lambda x, r: cosh(x),),
    np.cosh: (lambda x, r: sinh(x),),
    np.tanh: (lambda x, r: _one_minus_square(r),),
    np.arcsinh: (lambda x, r: divide(1.0, cosh(r)),),
    np.arccosh: (lambda x, r: divide(1.0, sinh(r)),),
    np.arctanh: (lambda x, r: divide(1.0, _one_minus_square(x)),),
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
    np.ldexp: (lambda x, n, r: UFUNCS[np.ldexp](_like(1.0, r), n), None),
    np.heaviside: (None, lambda x, at_zero, r: equal(x, 0)),
    np.nextafter: (_constant(1), None),
    np.sign: (_sign,),
    np.floor_divide: (None, None),
    **dict.fromkeys((np.floor, np.ceil, np.trunc, np.rint, np.spacing), (None,)),
}
for _ufunc, _partials in _TABLE.items():
    UFUNCS[_ufunc].derivative = Partials(*_partials)

where.derivative = Partials(None, lambda c, x, y, r: c, lambda c, x, y, r: logical_not(c))
scale.derivative = _Scaling(lambda a, b, r: b, lambda a, b, r: a)
real.derivative = Partials(_constant(1))
imag.derivative = Partials(_constant(-1j))
make_complex.derivative = Partials(_constant(1), _constant(1j))
