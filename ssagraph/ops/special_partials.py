"""The elementwise functions of `scipy.special`, each with its partial derivatives."""

from __future__ import annotations

import math
import sys
from collections.abc import Callable
from typing import NoReturn

import numpy as np

from ssagraph.errors import CompileError
from ssagraph.ir import Data, Operand

from . import special_slopes
from .chain_rule import Factors, Partial, Partials, Ratio
from .definition import TRANSCENDENTAL
from .elementwise import (
    UFUNCS,
    absolute,
    add,
    divide,
    equal,
    is_complex,
    less,
    logical_and,
    multiply,
    negative,
    real_part,
    scale,
    subtract,
    where,
)
from .formulas import gaussian, scale_by_ratio
from .pointwise import Pointwise
from .special import SPECIAL, OfMath, Slope, Special

exp, log, log1p, sign, square = (UFUNCS[f] for f in (np.exp, np.log, np.log1p, np.sign, np.square))
_ERF_SLOPE, _ROOT_HALF = 2 / math.sqrt(math.pi), math.sqrt(0.5)
# From here on, and from a quarter of the square of the order, the series of Bessel functions is exact.
_ASYMPTOTIC = 22


def _no_derivative(*_: Operand) -> NoReturn:
    raise CompileError("this special function has no derivative by its order", "Keep the order constant.")


def _trigamma(x: Operand, r: Operand) -> Operand:
    if is_complex(x):
        raise CompileError("digamma has no derivative for complex numbers", "Keep its argument real.")
    return polygamma(1, x)


def _dawsn_slope(x: Operand, r: Operand) -> Factors:
    """Far out along the real axis, `dawsn(x)` is a multiple of `erfcx(-1j * x)`."""
    is_far = less(special_slopes.NEGLIGIBLE, real_part(square(x)))
    log_slope = multiply(erfcx_ratio(1, multiply(x, -1j)), -1j)
    near = subtract(1, multiply(multiply(x, 2), r))
    return where(is_far, r, 1), where(is_far, log_slope if is_complex(x) else real_part(log_slope), near)


def _log_beta_slope(a: Operand, b: Operand) -> tuple[Operand, int]:
    return polygamma_step(0, a, b), -1


def _gamma_density_slope(a: Operand, x: Operand, r: Operand) -> Operand:
    below = subtract(a, 1)
    at_zero = subtract(where(equal(below, 0), 0, multiply(sign(below), gamma_density(below, x))), r)
    return where(equal(x, 0), at_zero, scale_by_ratio(r, subtract(below, x), x))


def _beta_density(a: Operand, b: Operand, x: Operand, r: Operand) -> Factors:
    """By densities of the gamma distribution, which are accurate for large parameters too."""
    n = add(a, b)
    left, right = gamma_density(a, multiply(n, x)), gamma_density(b, multiply(n, subtract(1, x)))
    return multiply(left, multiply(right, divide(n, gamma_density(n, n))))


def _are_close(x: Operand, y: Operand) -> Operand:
    return less(absolute(subtract(x, y)), multiply(y, 0.5))


def _log_ratio(x: Operand, y: Operand) -> Operand:
    far = subtract(log(x), log(y))
    moderate = where(less(absolute(far), 64), log(divide(x, y)), far)
    return where(_are_close(x, y), log1p(divide(subtract(x, y), y)), moderate)


def _kl_div_slope(x: Operand, y: Operand, r: Operand) -> Operand:
    return where(_are_close(x, y), divide(subtract(y, x), y), add(scale_by_ratio(-1, x, y), 1))


def _neighbours(name: str, combine: Callable[..., Operand], factor: float) -> Partial:
    """The slope of a Bessel function, from the orders one below and one above."""

    def slope(v: Operand, x: Operand, r: Operand) -> Operand:
        return multiply(combine(SPECIAL[name](subtract(v, 1), x), SPECIAL[name](add(v, 1), x)), factor)

    return slope


def _of_order(order: int, slope: Partial) -> Partial:
    return lambda x, r: slope(order, x, r)


def _scaled_i(v: Operand, x: Operand, r: Operand) -> Factors:
    if is_complex(x):
        raise CompileError("ive has no derivative for complex numbers", "Use iv.")
    near = subtract(_neighbours("ive", add, 0.5)(v, x, r), multiply(sign(x), r))
    far = multiply(_log_slope_of_kve(v, negative(absolute(x))), negative(sign(x)))
    return _near_or_far(v, x, r, near, far)


def _scaled_k(v: Operand, x: Operand, r: Operand) -> Factors:
    near = add(_neighbours("kve", add, -0.5)(v, x, r), r)
    return _near_or_far(v, x, r, near, _log_slope_of_kve(v, x))


def _near_or_far(v: Operand, x: Operand, r: Operand, slope: Operand, log_slope: Operand) -> Factors:
    """For a large `x` the neighbouring orders of a scaled Bessel function differ too little."""
    is_far = logical_and(less(_ASYMPTOTIC, absolute(x)), less(square(multiply(v, 0.5)), absolute(x)))
    return where(is_far, r, 1), where(is_far, log_slope, slope)


def _log_slope_of_kve(v: Operand, x: Operand) -> Operand:
    t = divide(1, x)
    return multiply(t, subtract(-0.5, multiply(t, divide(hankel_series(1, v, t), hankel_series(0, v, t)))))


def _expi_slope(x: Operand, r: Operand) -> Factors:
    half = exp(multiply(x, 0.5))
    return multiply(half, divide(half, x))


def _inline(name: str, slope: Partial) -> Pointwise:
    """For real numbers native code has this function inline, so there it is an elementwise op that fuses."""
    special, of_math = Special(name, slope), OfMath(name, slope)

    def run(x: Data) -> Data:
        # `math` has it too, so it must do without SciPy.
        return (special if "scipy.special" in sys.modules else of_math).run(x)

    op = Pointwise(name, run, lambda x: (np.result_type(x, 0.0),) * 2)
    op.derivative, op.price = Partials(slope), TRANSCENDENTAL
    special.on_reals = of_math.on_reals = op
    return op


erfcx_ratio: Special = Slope(
    special_slopes.erfcx_ratio, _no_derivative, lambda n, x, r: (r, subtract(erfcx_ratio(add(n, 1), x), r))
)
inverse_mills_ratio = Slope(
    special_slopes.inverse_mills_ratio,
    lambda x, r: (multiply(r, erfcx_ratio(1, multiply(x, -_ROOT_HALF))), _ROOT_HALF),
)
polygamma_step: Special = Slope(
    special_slopes.polygamma_step,
    _no_derivative,
    lambda n, x, step, r: polygamma_step(add(n, 1), x, step),
    lambda n, x, step, r: polygamma(add(n, 1), add(x, step)),
)
gamma_density: Special = Slope(
    special_slopes.gamma_density, lambda a, x, r: scale(r, subtract(log(x), psi(a))), _gamma_density_slope
)
hankel_series: Special = Slope(
    special_slopes.hankel_series,
    _no_derivative,
    _no_derivative,
    lambda n, v, t, r: hankel_series(add(n, 1), v, t),
)

_inline("erf", lambda x, r: (gaussian(x), _ERF_SLOPE))
erfc = _inline("erfc", lambda x, r: (gaussian(x), -_ERF_SLOPE))
Special("erfcx", lambda x, r: (r, erfcx_ratio(1, x)))
Special("erfi", lambda x, r: (exp(square(x)), _ERF_SLOPE))
Special("erfinv", lambda x, r: (exp(square(r)), 1 / _ERF_SLOPE))
Special("erfcinv", lambda x, r: (exp(square(r)), -1 / _ERF_SLOPE))
Special("dawsn", _dawsn_slope)
ndtr = Special("ndtr", lambda x, r: (gaussian(multiply(x, _ROOT_HALF)), 1 / math.sqrt(math.tau)))
ndtr.on_reals = lambda x: multiply(erfc(multiply(x, -_ROOT_HALF)), 0.5)
Special("log_ndtr", lambda x, r: inverse_mills_ratio(x))
Special("ndtri", lambda x, r: (exp(multiply(square(r), 0.5)), math.sqrt(math.tau)))

psi: Special = Special("psi", _trigamma)
polygamma: Special = Special("polygamma", _no_derivative, lambda n, x, r: polygamma(add(n, 1), x))
Special("gammaln", lambda x, r: psi(x))
Special("loggamma", lambda x, r: psi(x))
Special("gamma", lambda x, r: (r, psi(x)))
OfMath("lgamma", lambda x, r: psi(x))
OfMath("gamma", lambda x, r: (r, psi(x)))
Special("betaln", lambda a, b, r: _log_beta_slope(a, b), lambda a, b, r: _log_beta_slope(b, a))
Special("beta", lambda a, b, r: (r, *_log_beta_slope(a, b)), lambda a, b, r: (r, *_log_beta_slope(b, a)))
Special("gammainc", _no_derivative, lambda a, x, r: gamma_density(a, x))
Special("gammaincc", _no_derivative, lambda a, x, r: (gamma_density(a, x), -1))
Special("betainc", _no_derivative, _no_derivative, _beta_density)
Special("exp1", lambda x, r: (Ratio(exp(negative(x)), x), -1))
Special("expi", _expi_slope)

Special("logit", lambda x, r: Ratio(1, multiply(x, subtract(1, x))))
Special("xlogy", lambda x, y, r: log(y), lambda x, y, r: Ratio(x, y))
Special("xlog1py", lambda x, y, r: log1p(y), lambda x, y, r: Ratio(x, add(y, 1)))
Special("entr", lambda x, r: subtract(-1, log(x)))
Special("rel_entr", lambda x, y, r: add(_log_ratio(x, y), 1), lambda x, y, r: (Ratio(x, y), -1))
Special("kl_div", lambda x, y, r: _log_ratio(x, y), _kl_div_slope)

for _family, _slope in {
    "j": _neighbours("jv", subtract, 0.5),
    "y": _neighbours("yv", subtract, 0.5),
    "i": _neighbours("iv", add, 0.5),
    "k": _neighbours("kv", add, -0.5),
    "ie": _scaled_i,
    "ke": _scaled_k,
}.items():
    Special(f"{_family[0]}v{_family[1:]}", _no_derivative, _slope)
    for _order in (0, 1):
        Special(f"{_family[0]}{_order}{_family[1:]}", _of_order(_order, _slope))
