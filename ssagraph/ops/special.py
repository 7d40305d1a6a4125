"""The elementwise functions of `scipy.special`, with their partial derivatives. SciPy computes most."""

from __future__ import annotations

import importlib
import math
import sys
from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np

from ssagraph.errors import CompileError
from ssagraph.ir import Operand, Type, type_of

from .definition import Op, Pullback, require
from .elementwise import UFUNCS, add, divide, multiply, negative, scale, subtract
from .partials import Partial, Partials
from .pointwise import Pointwise

exp, log, log1p, sign, square = (UFUNCS[f] for f in (np.exp, np.log, np.log1p, np.sign, np.square))
_ERF_SLOPE = 2 / math.sqrt(math.pi)
_LOG_ROOT_TAU = math.log(math.tau) / 2

SPECIAL: dict[str, Special] = {}
OF_MATH: dict[str, Special] = {}


class Special(Op):
    """Its operands are scalars or have one shape, and the result has their common dtype."""

    is_costly = True
    # Under `scipy.special.errstate`.
    may_fail = True
    module, table = "special", SPECIAL

    def __init__(self, function: str, *partials: Partial) -> None:
        super().__init__(f"{self.module}.{function}")
        self._function = function
        self.derivative: Partials = Partials(*partials)
        self.arity = len(partials)
        # The same function of real numbers, in operations that fuse.
        self.on_reals: Callable[..., Operand] | None = None
        self.table[function] = self

    def infer(self, *operands: Operand) -> Type:
        types = [type_of(x) for x in operands]
        shapes = {type_.shape for type_ in types} - {()}
        require(len(types) == self.arity and len(shapes) <= 1, "the operands do not fit")
        return Type(_common_dtype(operands), shapes.pop() if shapes else ())

    def run(self, *operands: Any) -> Any:
        function = getattr(importlib.import_module("scipy.special"), self._function)
        return np.asarray(function(*operands), _common_dtype(operands))[()]

    def simplify(self, *operands: Operand) -> Operand | None:
        are_real = all(type_of(x).dtype.kind == "f" and not type_of(x).weak for x in operands)
        return self.on_reals(*operands) if self.on_reals and are_real else None

    def vjp(self, back: Pullback, g: Operand, *operands: Operand) -> None:
        self.derivative.vjp(back, g, operands)


class OfMath(Special):
    """The function of a float in Python's `math`, which raises where SciPy's does not."""

    module, table = "math", OF_MATH

    def __init__(self, function: str, slope: Partial) -> None:
        super().__init__(function, slope)
        self._kernel = np.vectorize(getattr(math, function), [float])

    def run(self, *operands: Any) -> Any:
        return self._kernel(*operands).astype(_common_dtype(operands))[()]


def _common_dtype(operands: tuple[Operand, ...]) -> np.dtype[Any]:
    return np.result_type(*[type_of(x).scalar(0) for x in operands], 0.0)


def _no_derivative(*_: Operand) -> NoReturn:
    raise CompileError("this special function has no derivative by its order", "Keep the order constant.")


def _trigamma(x: Operand, r: Operand) -> Operand:
    if type_of(x).dtype.kind == "c":
        raise CompileError("digamma has no derivative for complex numbers", "Keep its argument real.")
    return polygamma(1, x)


def _bell(x: Operand) -> Operand:
    return multiply(_ERF_SLOPE, exp(negative(square(x))))


def _log_density(x: Operand) -> Operand:
    return subtract(multiply(square(x), -0.5), _LOG_ROOT_TAU)


def _log_beta_slope(a: Operand, b: Operand) -> Operand:
    return subtract(psi(a), psi(add(a, b)))


def _gamma_density(a: Operand, x: Operand) -> Operand:
    return exp(subtract(subtract(xlogy(subtract(a, 1), x), x), gammaln(a)))


def _beta_density(a: Operand, b: Operand, x: Operand, r: Operand) -> Operand:
    return exp(subtract(add(xlogy(subtract(a, 1), x), xlog1py(subtract(b, 1), negative(x))), betaln(a, b)))


def _neighbours(name: str, combine: Callable[..., Operand], factor: float) -> Partial:
    """The slope of a Bessel function, from the orders one below and one above."""

    def slope(v: Operand, x: Operand, r: Operand) -> Operand:
        return multiply(combine(SPECIAL[name](subtract(v, 1), x), SPECIAL[name](add(v, 1), x)), factor)

    return slope


def _of_order(order: int, slope: Partial) -> Partial:
    return lambda x, r: slope(order, x, r)


def _scaled_i(v: Operand, x: Operand, r: Operand) -> Operand:
    if type_of(x).dtype.kind == "c":
        raise CompileError("ive has no derivative for complex numbers", "Use iv.")
    return subtract(_neighbours("ive", add, 0.5)(v, x, r), multiply(sign(x), r))


def _scaled_k(v: Operand, x: Operand, r: Operand) -> Operand:
    return add(_neighbours("kve", add, -0.5)(v, x, r), r)


def _inline(name: str, slope: Partial) -> Pointwise:
    """For real numbers native code has this function inline, so there it is an elementwise op that fuses."""
    special, of_math = Special(name, slope), OfMath(name, slope)

    def run(x: Any) -> Any:
        # `math` has it too, so it must do without SciPy.
        return (special if "scipy.special" in sys.modules else of_math).run(x)

    op = Pointwise(name, run, lambda x: (np.result_type(x, 0.0),) * 2)
    op.derivative, op.is_costly, special.on_reals, of_math.on_reals = Partials(slope), True, op, op
    return op


_inline("erf", lambda x, r: _bell(x))
erfc = _inline("erfc", lambda x, r: negative(_bell(x)))
Special("erfcx", lambda x, r: subtract(multiply(multiply(x, 2), r), _ERF_SLOPE))
Special("erfi", lambda x, r: multiply(_ERF_SLOPE, exp(square(x))))
Special("erfinv", lambda x, r: divide(1, _bell(r)))
Special("erfcinv", lambda x, r: divide(-1, _bell(r)))
Special("dawsn", lambda x, r: subtract(1, multiply(multiply(x, 2), r)))
ndtr = Special("ndtr", lambda x, r: exp(_log_density(x)))
ndtr.on_reals = lambda x: multiply(erfc(multiply(x, -(0.5**0.5))), 0.5)
Special("log_ndtr", lambda x, r: divide(math.sqrt(2 / math.pi), SPECIAL["erfcx"](multiply(x, -(0.5**0.5)))))
Special("ndtri", lambda x, r: exp(negative(_log_density(r))))

psi = Special("psi", _trigamma)
polygamma: Special = Special("polygamma", _no_derivative, lambda n, x, r: polygamma(add(n, 1), x))
gammaln = Special("gammaln", lambda x, r: psi(x))
Special("loggamma", lambda x, r: psi(x))
Special("gamma", lambda x, r: multiply(r, psi(x)))
OfMath("lgamma", lambda x, r: psi(x))
OfMath("gamma", lambda x, r: multiply(r, psi(x)))
betaln = Special("betaln", lambda a, b, r: _log_beta_slope(a, b), lambda a, b, r: _log_beta_slope(b, a))
Special("beta", lambda a, b, r: (r, _log_beta_slope(a, b)), lambda a, b, r: (r, _log_beta_slope(b, a)))
Special("gammainc", _no_derivative, lambda a, x, r: _gamma_density(a, x))
Special("gammaincc", _no_derivative, lambda a, x, r: negative(_gamma_density(a, x)))
Special("betainc", _no_derivative, _no_derivative, _beta_density)
Special("exp1", lambda x, r: negative(divide(exp(negative(x)), x)))
Special("expi", lambda x, r: divide(exp(x), x))

Special("logit", lambda x, r: divide(1, multiply(x, subtract(1, x))))
xlogy = Special("xlogy", lambda x, y, r: log(y), lambda x, y, r: scale(x, divide(1, y)))
xlog1py = Special("xlog1py", lambda x, y, r: log1p(y), lambda x, y, r: scale(x, divide(1, add(y, 1))))
Special("entr", lambda x, r: subtract(-1, log(x)))
Special("rel_entr", lambda x, y, r: add(log(divide(x, y)), 1), lambda x, y, r: scale(x, divide(-1, y)))
Special("kl_div", lambda x, y, r: log(divide(x, y)), lambda x, y, r: add(scale(x, divide(-1, y)), 1))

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
