"""Reads the integer values of a program as polynomials, with their products multiplied out."""

from __future__ import annotations

import math
from collections.abc import Callable

from ssagraph.ir import INT, Operand, Value, type_of
from ssagraph.ir.polynomials import Polynomial
from ssagraph.ops import elementwise as ew
from ssagraph.ops import sizes
from ssagraph.ops.definition import made_by
from ssagraph.ops.pointwise import cast

ARITHMETIC = (ew.add, ew.subtract, ew.negative, ew.multiply)
# Bounds on effort. Past them a value is an atom.
_DEPTH, _MOST_TERMS = 8, 16


def is_int64(x: Operand) -> bool:
    """Whether it is a Python int, or a scalar or an array of int64."""
    return type_of(x).dtype == INT.dtype


class Form(Polynomial[Value]):
    """An atom that is an array stands for one of its elements, at the same position in every such atom."""

    __slots__ = ()

    @classmethod
    def of(cls, x: Form | Operand, depth: int = _DEPTH, *, wraps: bool = False) -> Form:
        """Python's ints are checked before any use, so they never wrap. NumPy's may.

        Their arithmetic is expanded only with `wraps`, and the result is then right modulo 2**64.
        """
        if not isinstance(x, Value):
            return super().of(x)
        if is_int64(x):
            if (conversion := made_by(x, cast)) and is_int64(conversion.x):
                return Form.of(conversion.x, depth, wraps=wraps)
            if depth and (wraps or x.type == INT) and (step := made_by(x, *ARITHMETIC)):
                a, b = [Form.of(arg, depth - 1, wraps=wraps) for arg in (0, *step.args)[-2:]]
                whole = a * b if step.kind is ew.multiply else a + b if step.kind is ew.add else a - b
                if len(whole.terms) <= _MOST_TERMS:
                    return whole
        return Form({(x,): 1})

    def renamed(self, new: Callable[[Value], Form | Operand]) -> Form:
        return self.substitute({atom: new(atom) for atom in self.atoms})

    def reduced(self) -> Form:
        """The polynomial with the smallest coefficients that is negative for just the same integers."""
        divisor = math.gcd(*[c for factors, c in self.terms.items() if factors])
        if divisor <= 1:
            return self
        return Form({factors: c // divisor for factors, c in self.terms.items() if c // divisor})

    def emit(self) -> Operand:
        """As a Python int. Its atoms must be scalars in scope."""
        products = [
            sizes.Linear.of(sizes.product(cast(atom, to=INT) for atom in factors)) * c
            for factors, c in self.terms.items()
        ]
        return sum(products, sizes.Linear.of(0)).emit()
