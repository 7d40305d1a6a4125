"""Arithmetic on sizes and positions, with enough algebra to prove most of them equal or in bounds."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import reduce

from ssagraph.ir import INT, Operand, Size, Value

from . import elementwise as ew

INT_MAX = 2**63 - 1
# Bounds on effort. Past them a proof fails, which costs a run-time check and nothing else.
_EXPANSION_DEPTH = 8
_SUBSTITUTIONS = 12


@dataclass(frozen=True)
class Linear:
    """`constant + sum(coefficient * atom)` over values of type int."""

    constant: int
    terms: dict[Value, int]

    @staticmethod
    def of(x: Linear | Operand, depth: int = _EXPANSION_DEPTH) -> Linear:
        if isinstance(x, Linear):
            return x
        if not isinstance(x, Value):
            return Linear(int(x), {})
        operation = x.operation
        linear_ops = (ew.add, ew.subtract, ew.negative, ew.multiply)
        if depth and x.type == INT and x.limit is None and operation and operation.kind in linear_ops:
            a, b = [Linear.of(arg, depth - 1) for arg in (0, *operation.args)[-2:]]
            if operation.kind is not ew.multiply:
                return a + b if operation.kind is ew.add else a - b
            if not (a.terms and b.terms):
                return a * b.constant if a.terms else b * a.constant
        return Linear(0, {x: 1})

    def __add__(self, other: Linear | Operand) -> Linear:
        other = Linear.of(other)
        terms = {
            atom: self.terms.get(atom, 0) + other.terms.get(atom, 0) for atom in self.terms | other.terms
        }
        return Linear(self.constant + other.constant, {atom: c for atom, c in terms.items() if c})

    def __sub__(self, other: Linear | Operand) -> Linear:
        return self + Linear.of(other) * -1

    def __mul__(self, factor: int) -> Linear:
        terms = {atom: c * factor for atom, c in self.terms.items()} if factor else {}
        return Linear(self.constant * factor, terms)

    def emit(self) -> Operand:
        """As an operand. Equal forms give equal operations, which the builder then merges."""
        total: Operand = _wrapped(self.constant)
        for atom, coefficient in sorted(self.terms.items(), key=lambda term: term[0].serial):
            combine = ew.add if coefficient > 0 else ew.subtract
            total = combine(total, ew.multiply(atom, _wrapped(abs(coefficient))))
        return total

    def lowest(self, budget: int = _SUBSTITUTIONS) -> float:
        """A lower bound, found by replacing the newest atom with its own bounds."""
        if not self.terms:
            return self.constant
        if not budget:
            return -math.inf
        atom = max(self.terms, key=lambda value: value.serial)
        coefficient = self.terms[atom]
        rest = Linear(self.constant, {a: c for a, c in self.terms.items() if a is not atom})
        candidates, each_holds = _bounds(atom, below=coefficient > 0)
        budget -= len(candidates) ** 2
        bounds = [(rest + Linear.of(bound) * coefficient).lowest(max(budget, 0)) for bound in candidates]
        return max(bounds) if each_holds else min(bounds)

    def magnitude(self) -> float:
        """An upper bound on the absolute value."""
        return -min(self.lowest(), (self * -1).lowest())


def _bounds(atom: Value, *, below: bool) -> tuple[list[Linear | Operand], bool]:
    """Bounds on one side of `atom`, and whether each of them holds or only the loosest."""
    if below and atom.least is not None:
        return [atom.least], True
    if atom.limit is not None:
        return [0 if below else Linear.of(atom.limit) - 1], True
    operation = atom.operation
    if atom.type == INT and operation and operation.kind in (ew.maximum, ew.minimum):
        return list(operation.args), below == (operation.kind is ew.maximum)
    if atom.type == INT and operation and operation.kind is ew.remainder:
        divisor = operation.args[1]
        if isinstance(divisor, int) and divisor > 0:
            return [0 if below else divisor - 1], True
    return [-INT_MAX - 1 if below else INT_MAX], True


def _wrapped(number: int) -> int:
    # A sum that fits in 64 bits comes out right even if its terms wrap.
    return (number + INT_MAX + 1) % 2**64 - INT_MAX - 1


def at_most(a: Linear | Operand, b: Linear | Operand) -> bool:
    """Whether `a <= b` is proved."""
    return (Linear.of(b) - a).lowest() >= 0


def is_at_most(a: Operand, b: Operand) -> Operand:
    """`a <= b`, as a literal where that can be proved."""
    return True if at_most(a, b) else False if at_most(Linear.of(b) + 1, a) else ew.less_equal(a, b)


def is_equal(a: Operand, b: Operand) -> Operand:
    difference = Linear.of(a) - b
    return ew.equal(a, b) if difference.terms else difference.constant == 0


def plus(a: Operand, b: Operand) -> Operand:
    return (Linear.of(a) + b).emit()


def minus(a: Operand, b: Operand) -> Operand:
    return (Linear.of(a) - b).emit()


def times(a: Operand, b: Operand) -> Operand:
    if isinstance(a, Value) and isinstance(b, Value):
        return ew.multiply(*sorted((a, b), key=lambda value: value.serial))
    return (Linear.of(a) * b if isinstance(b, int) else Linear.of(b) * a).emit()


def product(sizes: Iterable[Size]) -> Operand:
    return reduce(times, sizes, 1)


def larger(a: Operand, b: Operand) -> Operand:
    return a if at_most(b, a) else b if at_most(a, b) else ew.maximum(a, b)


def smaller(a: Operand, b: Operand) -> Operand:
    return a if at_most(a, b) else b if at_most(b, a) else ew.minimum(a, b)


def steps_in(distance: Operand, step: Operand) -> Operand:
    """`ceil(distance / step)`: how many steps of a range fit, which may be less than none."""
    if isinstance(step, int) and abs(step) == 1:
        return times(distance, step)
    # One division, whose bounds can be reasoned about. A clamp acts only where no step fits.
    forward, backward = minus(larger(distance, -INT_MAX), 1), plus(smaller(distance, INT_MAX - 1), 1)
    return ew.add(ew.floor_divide(ew.where(is_at_most(1, step), forward, backward), step), 1)
