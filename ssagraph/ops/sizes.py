"""Arithmetic on sizes and positions, with enough algebra to prove most of them equal or in bounds."""

from __future__ import annotations

from collections.abc import Iterable
from functools import reduce

from ssagraph.ir import INT, Operand, Size, Value
from ssagraph.ir.polynomials import Polynomial

from . import elementwise as ew
from .definition import made_by

INT_MAX = 2**63 - 1
# Arithmetic is seen through to this depth. Past it a proof fails, which costs a run-time check.
_EXPANSION_DEPTH = 8


class Linear(Polynomial[Value]):
    """Over values of type int. A product of two values is one variable, so that sizes keep their shape."""

    __slots__ = ()
    # The tracer asks about every subscript.
    most_steps = 16

    @classmethod
    def of(cls, x: Linear | Operand, depth: int = _EXPANSION_DEPTH) -> Linear:
        if not isinstance(x, Value):
            return super().of(x)
        operation = x.operation
        linear_ops = (ew.add, ew.subtract, ew.negative, ew.multiply)
        if depth and operation and operation.kind in linear_ops and x.type == INT and x.limit is None:
            a, b = [Linear.of(arg, depth - 1) for arg in (0, *operation.args)[-2:]]
            if operation.kind is not ew.multiply:
                return a + b if operation.kind is ew.add else a - b
            if not (a.variables and b.variables):
                return a * b
        return Linear({(x,): 1})

    def emit(self) -> Operand:
        """As an operand. Equal forms give equal operations, which the builder then merges."""
        total: Operand = _wrapped(self.offset)
        for atom in self.atoms:
            coefficient = self.terms[atom,]
            combine = ew.add if coefficient > 0 else ew.subtract
            total = combine(total, ew.multiply(atom, _wrapped(abs(coefficient))))
        return total

    def bounds(self, var: Value, sign: int) -> tuple[list[Linear], list[Linear]]:
        least, most = -INT_MAX - 1, INT_MAX
        if sign > 0 and var.least is not None:
            least = var.least
        elif var.limit is not None:
            return [Linear.of(0) if sign > 0 else Linear.of(var.limit) - 1], []
        elif var.type == INT and (extreme := made_by(var, ew.maximum, ew.minimum)):
            arms = [Linear.of(arm) for arm in extreme.args]
            return (arms, []) if (sign > 0) == (extreme.kind is ew.maximum) else ([], arms)
        elif var.type == INT and (division := made_by(var, ew.remainder)):
            if isinstance(division.rhs, int) and division.rhs > 0:
                least, most = 0, division.rhs - 1
        return [Linear.of(least if sign > 0 else most)], []


def _wrapped(number: int) -> int:
    # A sum that fits in 64 bits comes out right even if its terms wrap.
    return (number + INT_MAX + 1) % 2**64 - INT_MAX - 1


def at_most(a: Linear | Operand, b: Linear | Operand) -> bool:
    """Whether `a <= b` is proved."""
    if type(a) is type(b) is int:
        return a <= b
    return (Linear.of(b) - a).is_nonnegative()


def is_at_most(a: Operand, b: Operand) -> Operand:
    """`a <= b`, as a literal where that can be proved."""
    return True if at_most(a, b) else False if at_most(Linear.of(b) + 1, a) else ew.less_equal(a, b)


def is_equal(a: Operand, b: Operand) -> Operand:
    difference = Linear.of(a) - b
    return ew.equal(a, b) if difference.variables else difference.offset == 0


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
