"""Polynomials with integer coefficients, in which both IRs reason about sizes and subscripts.

An inequality is proved by putting bounds in place of the newest variable until a constant is left. In a loop
over `i < n`, the goal `n - i - 1 >= 0` becomes `n - (n - 1) - 1 >= 0`.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence, Set
from operator import attrgetter
from typing import Generic, Protocol, Self, TypeVar

from .values import Operand

_serial = attrgetter("serial")


class Aged(Protocol):
    serial: int


V = TypeVar("V", bound=Aged)


class Polynomial(Generic[V]):
    """It is never changed. A subclass says how to read an operand, and what bounds a variable."""

    __slots__ = ("_hash", "terms", "variables")
    # A proof that takes more steps fails.
    most_steps = 48

    def __init__(self, terms: dict[tuple[V, ...], int], variables: set[V] | None = None) -> None:
        # No coefficient is zero, and the factors of a term are in order of age.
        self.terms = terms
        self.variables: set[V] = set().union(*terms) if variables is None else variables
        self._hash = 0

    @classmethod
    def of(cls, x: Operand) -> Self:
        """`x` may be a polynomial already."""
        return x if isinstance(x, cls) else cls({(): number} if (number := int(x)) else {}, set())

    def bounds(self, var: V, sign: int) -> tuple[Sequence[Self], Sequence[Self]]:
        """Its lower bounds for sign 1 or its upper ones for -1; and choices, of which it equals one.

        They are inclusive, and in terms of older variables.
        """
        return (), ()

    @property
    def offset(self) -> int:
        """The constant term."""
        return self.terms.get((), 0)

    @property
    def constant(self) -> int | None:
        return None if self.variables else self.offset

    @property
    def atoms(self) -> list[V]:
        """Its variables, oldest first."""
        return sorted(self.variables, key=_serial)

    def split(self, var: V) -> tuple[Self, Self]:
        """The `slope` and the `rest` in `slope * var + rest`, where `rest` does not hold `var`."""
        if var not in self.variables:
            return type(self)({}), self
        slope, rest = {}, {}
        for factors, coefficient in self.terms.items():
            if var in factors:
                place = factors.index(var)
                slope[factors[:place] + factors[place + 1 :]] = coefficient
            else:
                rest[factors] = coefficient
        return type(self)(slope), type(self)(rest)

    def slope(self, var: V) -> Self:
        return self.split(var)[0]

    def substitute(self, values: Mapping[V, Self | Operand]) -> Self:
        """With all of these replaced at once."""
        if values.keys().isdisjoint(self.variables):
            return self
        total: dict[tuple[V, ...], int] = {}
        for factors, coefficient in self.terms.items():
            term = {tuple([var for var in factors if var not in values]): coefficient}
            for var in factors:
                if var in values:
                    new = self.of(values[var])
                    if len(self.terms) == len(factors) == coefficient == 1:
                        return new
                    term = _product(term, new.terms)
            _add(total, term, 1)
        return type(self)(total)

    def __add__(self, other: Self | Operand) -> Self:
        return self._plus(other, 1)

    def __sub__(self, other: Self | Operand) -> Self:
        return self._plus(other, -1)

    def __neg__(self) -> Self:
        return self * -1

    def __mul__(self, other: Self | Operand) -> Self:
        if type(other) is not int:
            other = self.of(other)
            if self.variables and other.variables:
                return type(self)(_product(self.terms, other.terms))
            return other * self.offset if other.variables else self * other.offset
        if other in (0, 1):
            return self if other else type(self)({})
        return type(self)({factors: c * other for factors, c in self.terms.items()}, self.variables)

    def _plus(self, other: Self | Operand, sign: int) -> Self:
        if type(other) is int:
            return type(self)(_add(dict(self.terms), {(): other}, sign), self.variables) if other else self
        terms = self.of(other).terms
        return type(self)(_add(dict(self.terms), terms, sign)) if terms else self

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Polynomial) and self.terms == other.terms

    def __hash__(self) -> int:
        self._hash = self._hash or hash(frozenset(self.terms.items()))
        return self._hash

    def is_nonnegative(self, steps: Iterator[int] | None = None) -> bool:
        """Whether that is proved."""
        if not self.variables:
            return self.offset >= 0
        steps = steps or iter(range(self.most_steps))
        if next(steps, None) is None:
            return False
        bounds, choices = self._eliminated(max(self.variables, key=_serial), steps)
        if any(x.is_nonnegative(steps) for x in bounds):
            return True
        return bool(choices) and all(x.is_nonnegative(steps) for x in choices)

    def lower_bound(self, unwanted: Set[V] | None = None, steps: Iterator[int] | None = None) -> Self | None:
        """One that holds none of the `unwanted` variables; by default, a constant."""
        if not (candidates := self.variables if unwanted is None else self.variables & unwanted):
            return self
        steps = steps or iter(range(self.most_steps))
        if next(steps, None) is None:
            return None
        bounds, choices = self._eliminated(max(candidates, key=_serial), None)
        if found := [y for x in bounds if (y := x.lower_bound(unwanted, steps))]:
            return max(found, key=lambda y: (not y.variables, y.offset))
        found = [y for x in choices if (y := x.lower_bound(unwanted, steps))]
        if len(found) < len(choices) or any((y - found[0]).variables for y in found):
            return None
        return min(found, key=attrgetter("offset"), default=None)

    def _eliminated(self, var: V, steps: Iterator[int] | None) -> tuple[list[Self], list[Self]]:
        """Without `var`: polynomials that it is no less than, and others of which it equals one."""
        slope, rest = self.split(var)
        sign = 1 if slope.is_nonnegative(steps) else -1 if (-slope).is_nonnegative(steps) else 0

        def at(x: Self) -> Self:
            return type(self)(_add(_product(slope.terms, x.terms), rest.terms, 1))

        bounds, choices = self.bounds(var, sign)
        return [at(x) for x in bounds], [at(x) for x in choices]

    def lowest(self) -> float:
        """A constant lower bound, or minus infinity."""
        bound = self.lower_bound()
        return bound.offset if bound else -math.inf

    def highest(self) -> float:
        return -(-self).lowest() if self.variables else self.offset

    def magnitude(self) -> float:
        """An upper bound on the absolute value."""
        return max(self.highest(), -self.lowest())


def _add(
    total: dict[tuple[V, ...], int], terms: dict[tuple[V, ...], int], sign: int
) -> dict[tuple[V, ...], int]:
    """In place."""
    for factors, coefficient in terms.items():
        if coefficient := total.get(factors, 0) + sign * coefficient:
            total[factors] = coefficient
        else:
            del total[factors]
    return total


def _product(a: dict[tuple[V, ...], int], b: dict[tuple[V, ...], int]) -> dict[tuple[V, ...], int]:
    if len(a) == 1 and () in a:
        return {factors: c * a[()] for factors, c in b.items()}
    total: dict[tuple[V, ...], int] = {}
    for left, c in a.items():
        row = {tuple(sorted(left + x, key=_serial)) if left and x else left + x: d for x, d in b.items()}
        _add(total, row, c)
    return total
