"""`np.poly1d`, as far as it serves to evaluate a fit."""

from __future__ import annotations

from collections.abc import Callable
from typing import NoReturn

import numpy as np

from ssagraph.errors import CompileError
from ssagraph.ops.checks import ensure
from ssagraph.trace.arrays.handles import Array
from ssagraph.trace.objects.typing import ArrayLike, BoolLike, Numeric
from ssagraph.trace.rules import OBJECTS, RESOLVERS, Rule, implements

from .creation import array
from .poly import poly, polyder, polyint, polyval, trimmed


class Poly1d:
    # Makes NumPy's scalars leave arithmetic to the operators below.
    __array_ufunc__ = None

    def __init__(self, coefficients: ArrayLike) -> None:
        self.coefficients = array(coefficients, ndmin=1)
        ensure(len(self.coefficients.sizes) == 1, ValueError, "Polynomial must be 1d only.")

    def __call__(self, val: ArrayLike) -> Numeric:
        return polyval(self.coefficients, val)

    def export(self, _: object) -> NoReturn:
        _refuse("returning it")


@implements(np.poly1d)
def poly1d(c_or_r: ArrayLike, r: BoolLike = False) -> Poly1d:
    return Poly1d(poly(c_or_r) if r else c_or_r)


def _attribute(p: Poly1d, name: str) -> Array | Rule:
    if name in ("c", "coef", "coeffs", "coefficients"):
        coefficients = trimmed(p.coefficients)
        coefficients.writable = None  # It is a copy, so a write to it must be refused.
        return coefficients
    if name == "deriv":
        return Rule(name, lambda m=1: Poly1d(polyder(p.coefficients, m)))
    if name == "integ":
        return Rule(name, lambda m=1, k=0: Poly1d(polyint(p.coefficients, m, k)))
    _refuse(f"`.{name}`")


def _refuse(operation: str) -> NoReturn:
    raise CompileError(f"{operation} is not supported for a poly1d", "Work on its coefficients.")


def _refusing(name: str) -> Callable[..., NoReturn]:
    return lambda *_: _refuse(f"`{name}`")


OBJECTS[Poly1d] = _attribute
RESOLVERS.append(lambda function: Rule("poly1d", function.__call__) if isinstance(function, Poly1d) else None)
_OPERATORS = "add radd sub rsub mul rmul truediv rtruediv pow neg pos eq ne len iter getitem setitem repr"
for _name in _OPERATORS.split():
    setattr(Poly1d, f"__{_name}__", _refusing(f"__{_name}__"))
