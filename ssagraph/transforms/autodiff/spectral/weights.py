"""Elementwise functions of the eigenvalues, kept as expressions so that they can be evaluated elsewhere."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, reduce
from typing import TypeAlias, TypeVar

import numpy as np

from ssagraph.ir import Operand, Span, type_of
from ssagraph.ops import elementwise as ew
from ssagraph.ops.broadcasting import broadcast_together
from ssagraph.ops.definition import Op
from ssagraph.ops.matrices import each
from ssagraph.ops.pointwise import cast
from ssagraph.ops.spectra import reciprocal_unless

from ..activity import is_inexact
from .bases import Leg
from .placement import Moves, Table, Untracked, one_moved

T = TypeVar("T")

# Gauss's rule of two points on [0, 1].
_NODES = 0.5 - 12**-0.5, 0.5 + 12**-0.5
# The error of an elementwise op, in roundings.
_OP_ERROR = 2


@dataclass(frozen=True, eq=False)
class Step:
    kind: Op
    attrs: dict[str, object]
    operands: tuple[Weight, ...]

    def apply(self, operands: Sequence[Operand]) -> Operand:
        return self.kind(*broadcast_together(operands), **self.attrs)


# A leg stands for the values of its basis.
Weight: TypeAlias = Step | Table | Leg


def fold(weight: Weight, leaf: Callable[[Table | Leg], T], step: Callable[[Step, list[T]], T]) -> T:
    @cache
    def visit(node: Weight) -> T:
        return step(node, list(map(visit, node.operands))) if isinstance(node, Step) else leaf(node)

    return visit(weight)


def leaves(weight: Weight) -> list[Table | Leg]:
    found: list[Table | Leg] = []
    fold(weight, found.append, lambda *_: None)
    return found


def varies_along(weight: Weight) -> set[int]:
    return {axis for leaf in leaves(weight) for axis in leaf.places if axis is not None}


def _with_leaves(weight: Weight, change: Callable[[Table | Leg], Weight]) -> Weight:
    return fold(weight, change, lambda step, operands: Step(step.kind, step.attrs, tuple(operands)))


def moved(weight: Weight, moves: Moves) -> Weight:
    return _with_leaves(weight, lambda leaf: leaf.moved(moves))


def taken(weight: Weight, axis: int, entry: Span | Operand) -> Weight:
    def change(leaf: Table | Leg) -> Weight:
        if isinstance(leaf, Table):
            return leaf.taken(axis, entry)
        if axis in leaf.places[:-1]:
            raise Untracked
        return leaf.taken(entry) if leaf.axis == axis else leaf

    return _with_leaves(weight, change)


def _laid_out(leaf: Table | Leg, rank: int) -> Operand:
    return leaf.laid_out(rank) if isinstance(leaf, Table) else leaf.vector(leaf.basis.values, rank)


def evaluate(weight: Weight, rank: int) -> Operand:
    """The eigenvalues are held, and everything else keeps its derivative."""
    return fold(weight, lambda leaf: _laid_out(leaf, rank), Step.apply)


def slope(weight: Weight, leg: Leg, at: Operand, rank: int) -> Operand:
    """The derivative by the eigenvalues of one leg, with `at` in their place."""

    def leaf(node: Table | Leg) -> _Dual:
        return (at, type_of(at).scalar(1)) if node == leg else (_laid_out(node, rank), None)

    def step(node: Step, operands: list[_Dual]) -> _Dual:
        result, terms = _pushed(node, operands)
        return result, reduce(_plus, terms) if terms else None

    found = fold(weight, leaf, step)[1]
    return 0.0 if found is None else found


def divided_differences(weight: Weight, leg: Leg, rank: int) -> tuple[Operand, Operand]:
    """`(f(w[i]) - f(w[k])) / (w[i] - w[k])`, with `k` along a new last axis; and a mask of where it jumps.

    Between close values the quotient is mostly rounding error, and the mean of the slope is accurate. So that
    mean is taken wherever it explains the difference of `f` to within its rounding.
    """
    to_last = one_moved(rank, leg.axis, rank)
    (here, error), (there, other_error) = (_with_error(f, rank + 1) for f in (weight, moved(weight, to_last)))
    start = _laid_out(leg.moved(to_last), rank + 1)
    gap, rise = each(ew.subtract, _laid_out(leg, rank + 1), start), each(ew.subtract, here, there)

    slopes = [slope(weight, leg, _plus(start, ew.multiply(gap, node)), rank + 1) for node in _NODES]
    mean = ew.multiply(_plus(*slopes), 0.5)
    mismatch = ew.absolute(each(ew.subtract, each(ew.scale, gap, mean), rise))
    eps = float(np.finfo(type_of(gap).dtype).eps)
    is_explained = each(ew.less_equal, mismatch, ew.multiply(_plus(error, other_error), _OP_ERROR * eps))
    is_quotient = each(ew.logical_and, ew.UFUNCS[np.isfinite](rise), ew.logical_not(is_explained))

    quotient = each(ew.scale, rise, reciprocal_unless(ew.equal(gap, 0), gap))
    noise = Table(leg.basis.noise, leg.places[:-1]).laid_out(rank + 1)
    jumps = each(ew.logical_and, is_quotient, each(ew.less_equal, ew.absolute(gap), noise))
    return each(ew.where, is_quotient, quotient, mean), jumps


# A value, and a change of it or None.
_Dual: TypeAlias = tuple[Operand, Operand | None]


def _with_error(weight: Weight, rank: int) -> _Dual:
    """The value, and a bound on its rounding error in units of the machine epsilon."""

    def rounded(x: Operand, errors: Sequence[Operand] = ()) -> _Dual:
        return x, reduce(_plus, map(ew.absolute, [x, *errors])) if is_inexact(x) else None

    def leaf(node: Table | Leg) -> _Dual:
        # A scalar is the same number for all the eigenvalues.
        return rounded(_laid_out(node, rank)) if node.places else (_laid_out(node, rank), None)

    return fold(weight, leaf, lambda node, operands: rounded(*_pushed(node, operands)))


def _pushed(step: Step, operands: list[_Dual]) -> tuple[Operand, list[Operand]]:
    """The result of a step, and what the change of each operand adds to it."""
    result = step.apply([x for x, _ in operands])
    changes = {position: t for position, (_, t) in enumerate(operands) if t is not None}
    if not changes or not is_inexact(result):
        return result, []
    if step.kind is cast:
        return result, list(changes.values())
    if step.kind.derivative is None:
        raise Untracked
    terms = []
    for position, t in changes.items():
        t, whole, *values = broadcast_together([t, result, *(x for x, _ in operands)])
        terms.append(step.kind.derivative.push(position, t, tuple(values), whole))
    return result, [term for term in terms if term is not None]


def _plus(a: Operand, b: Operand) -> Operand:
    return each(ew.add, a, b)
