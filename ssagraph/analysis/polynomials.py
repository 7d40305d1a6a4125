"""Polynomials with integer coefficients over the integer values of a program."""

from __future__ import annotations

import math
import operator
from collections import Counter
from collections.abc import Callable, Iterable
from functools import reduce
from typing import TypeAlias

from ssagraph.ir import INT, Operand, Value, type_of
from ssagraph.ops import elementwise as ew
from ssagraph.ops import sizes
from ssagraph.ops.definition import made_by
from ssagraph.ops.pointwise import cast

# The factors of a term, oldest first. The constant term has none.
Monomial: TypeAlias = tuple[Value, ...]
ARITHMETIC = (ew.add, ew.subtract, ew.negative, ew.multiply)
# Bounds on effort. Past them a value is an atom.
_DEPTH, _MOST_TERMS = 8, 16
_serial = operator.attrgetter("serial")


def is_int64(x: Operand) -> bool:
    """Whether it is a Python int, or a scalar or an array of int64."""
    return type_of(x).dtype == INT.dtype


class Polynomial:
    """An atom that is an array stands for one of its elements, at the same position in every such atom."""

    __slots__ = ("terms",)

    def __init__(self, terms: Iterable[tuple[Monomial, int]]) -> None:
        total: dict[Monomial, int] = {}
        for monomial, coefficient in terms:
            total[monomial] = total.get(monomial, 0) + coefficient
        self.terms = {monomial: c for monomial, c in total.items() if c}

    @staticmethod
    def of(x: Polynomial | Operand, depth: int = _DEPTH, *, wraps: bool = False) -> Polynomial:
        """Python's ints are checked before any use, so they never wrap. NumPy's may.

        Their arithmetic is expanded only with `wraps`, and the result is then right modulo 2**64.
        """
        if isinstance(x, Polynomial):
            return x
        if not isinstance(x, Value):
            return Polynomial([((), int(x))])
        if not is_int64(x):
            return Polynomial([((x,), 1)])
        if (conversion := made_by(x, cast)) and is_int64(conversion.x):
            return Polynomial.of(conversion.x, depth, wraps=wraps)
        if depth and (wraps or x.type == INT) and (step := made_by(x, *ARITHMETIC)):
            a, b = [Polynomial.of(arg, depth - 1, wraps=wraps) for arg in (0, *step.args)[-2:]]
            whole = a * b if step.kind is ew.multiply else a + b if step.kind is ew.add else a - b
            if len(whole.terms) <= _MOST_TERMS:
                return whole
        return Polynomial([((x,), 1)])

    def __add__(self, other: Polynomial | Operand) -> Polynomial:
        return Polynomial([*self.terms.items(), *Polynomial.of(other).terms.items()])

    def __neg__(self) -> Polynomial:
        return Polynomial((monomial, -c) for monomial, c in self.terms.items())

    def __sub__(self, other: Polynomial | Operand) -> Polynomial:
        return self + -Polynomial.of(other)

    def __mul__(self, other: Polynomial | Operand) -> Polynomial:
        factors = Polynomial.of(other).terms.items()
        return Polynomial(
            (tuple(sorted(m + n, key=_serial)) if m and n else m + n, c * d)
            for m, c in self.terms.items()
            for n, d in factors
        )

    @property
    def constant(self) -> int:
        return self.terms.get((), 0)

    @property
    def atoms(self) -> list[Value]:
        """Oldest first. What bounds an atom is made of older ones."""
        return sorted({atom for monomial in self.terms for atom in monomial}, key=_serial)

    def slope(self, atom: Value) -> Polynomial:
        """The `a` for which this is `a * atom + b`, with no `atom` in `b`."""
        return Polynomial(
            (tuple((Counter(monomial) - Counter([atom])).elements()) if monomial[1:] else (), c)
            for monomial, c in self.terms.items()
            if atom in monomial
        )

    def substituted(self, atom: Value, new: Polynomial | Operand) -> Polynomial:
        slope = self.slope(atom)
        rest = Polynomial((monomial, c) for monomial, c in self.terms.items() if atom not in monomial)
        return rest + slope.substituted(atom, new) * new if slope.terms else self

    def renamed(self, new: Callable[[Value], Polynomial | Operand]) -> Polynomial:
        """With every atom replaced at once."""
        terms = [reduce(operator.mul, map(new, m), Polynomial.of(c)) for m, c in self.terms.items()]
        return reduce(operator.add, terms, Polynomial.of(0))

    def reduced(self) -> Polynomial:
        """The polynomial with the smallest coefficients that is negative for just the same integers."""
        divisor = math.gcd(*[c for monomial, c in self.terms.items() if monomial])
        return Polynomial((m, c // divisor) for m, c in self.terms.items()) if divisor > 1 else self

    def emit(self) -> Operand:
        """As a Python int. Its atoms must be scalars in scope."""
        products = [
            sizes.Linear.of(sizes.product(cast(atom, to=INT) for atom in monomial)) * c
            for monomial, c in self.terms.items()
        ]
        return reduce(sizes.Linear.__add__, products, sizes.Linear.of(0)).emit()
