"""Facts about how a program has built an array: as a permutation, a rescaled copy, from eigenvalues."""

from __future__ import annotations

from collections.abc import Callable, Set

import numpy as np

from ssagraph.ir import Operand, Operation, Shape, Span, Value, is_literal, same, type_of, values_in
from ssagraph.ops import elementwise as ew
from ssagraph.ops.control import if_
from ssagraph.ops.definition import WriteOperation, applies, made_by
from ssagraph.ops.gathering import nonzero
from ssagraph.ops.matrices import each, shape_of
from ssagraph.ops.pointwise import cast
from ssagraph.ops.routines import RoutineOperation
from ssagraph.ops.shapes import broadcast, constant, iota, reshape
from ssagraph.ops.slicing import Index, set_slice, slice_
from ssagraph.ops.solvers import solve, solve_triangular
from ssagraph.ops.sorting import argsort
from ssagraph.ops.spectra import eig, eigh, svd
from ssagraph.ops.surrogates import surrogate

from ..activity import STEPS, is_inexact
from .placement import Untracked


def has_distinct_positions(entry: Span | Operand) -> bool:
    """Whether an entry of an index is a span or a vector that selects nothing twice."""
    if isinstance(entry, Span):
        return is_literal(entry.step) and entry.step != 0
    if type_of(entry).rank != 1:
        return False
    positions = unwrapped(entry)
    if table := made_by(positions, constant):
        # A negative position might name the same element as a positive one.
        values = table.value
        return len(set(values)) == len(values) and bool((values < 0).all() or (values >= 0).all())
    if (part := made_by(positions, slice_)) and len(part.index) == 1:
        return has_distinct_positions(part.index[0]) and has_distinct_positions(part.array)
    return made_by(positions, argsort, nonzero, iota) is not None


def unwrapped(positions: Operand) -> Operand:
    """The positions as they were before the negative ones were counted from the end."""
    if (choice := made_by(positions, ew.where)) and (sign := made_by(choice.condition, ew.less)):
        shifted, given = made_by(choice.if_true, ew.add), choice.if_false
        if same(sign.args, (given, 0)) and shifted and shifted.lhs is given:
            return given
    return positions


def solver_of(x: Operand) -> RoutineOperation | None:
    """The operation that solves a dense linear system, if `x` is its whole solution."""
    view = made_by(x, reshape)
    part = view and made_by(view.array, slice_)
    solver = part and made_by(part.array, solve, solve_triangular)
    return solver if solver and solver.kind.unchecked(*solver.arrays, **solver.attrs)[0] is x else None


def as_choice(write: WriteOperation) -> Operand:
    """The result of writing a number to a part of an array, as in `s[k:] = 0`, by a mask."""
    shape, window = _along_the_index(shape_of(write.array), write.index)
    return each(ew.where, set_slice(broadcast(np.False_, shape), window, np.True_), write.value, write.array)


def _along_the_index(shape: Shape, index: Index) -> tuple[Shape, Index]:
    """A shape and an index for it, without the extent of the axes that the index takes whole."""
    pairs = [
        (1, Span(0, 1)) if entry == Span(0, n) else (n, entry) for n, entry in zip(shape, index, strict=True)
    ]
    return tuple(n for n, _ in pairs), tuple(entry for _, entry in pairs)


def as_scaling(x: Value, is_base: Callable[[Operand], bool]) -> Operand:
    """`x` as a product, if it is an array with one row or column scaled in place, perhaps under a condition.

    This is how a reflection is taken out of `u @ vh`.
    """
    operation = x.operation
    if operation is None or not applies(operation, if_):
        base, factors = _scaled_in_place(x)
    else:
        position = operation.results.index(x)
        arms = [(arm.results[position], set(arm.defined())) for arm in operation.regions]
        (base, then), (other, otherwise) = (
            _scaled_in_place(y, inside) if y in inside else (y, 1) for y, inside in arms
        )
        if base is not other:
            raise Untracked
        factors = each(ew.where, operation.condition, then, otherwise)
    if not is_base(base):
        raise Untracked
    return each(ew.multiply, base, factors)


def _scaled_in_place(x: Operand, out_of_scope: Set[Value] = frozenset()) -> tuple[Operand, Operand]:
    """The array before the write, and the factors."""
    if (write := made_by(x, set_slice)) is None:
        raise Untracked
    base, index, value = write.array, write.index, write.value
    scaling = made_by(value, ew.multiply, ew.negative)
    if scaling is None or sum(not isinstance(entry, Span) for entry in index) != 1:
        raise Untracked
    operands = [*scaling.args, -1][:2]
    parts = [made_by(y, slice_) for y in operands]
    factors = [
        y for y, part in zip(operands, parts, strict=True) if not (part and part.args == (base, index))
    ]
    if len(factors) != 1 or shape_of(factors[0]) or out_of_scope & set(values_in((base, index, factors))):
        raise Untracked
    shape, at = _along_the_index(shape_of(base), index)
    element = type_of(base).element
    return base, set_slice(broadcast(element.scalar(1), shape), at, cast(factors[0], to=element))


def may_follow_eigenvalues(x: Operand, first: int) -> bool:
    """Whether `x` may be computed from a decomposition, other than from a matrix function or in steps.

    Equal elements of such an array may be equal only because two eigenvalues are. Values whose serial number
    is below `first` are constants.
    """
    seen, pending = set(), values_in(x)
    while pending:
        value = pending.pop()
        if value in seen or value.serial < first or not is_inexact(value):
            continue
        seen.add(value)
        operation = value.operation
        if operation is None:
            return True
        nested = [inner for region in operation.regions for inner in region.walk()]
        if any(op.kind in (eigh, eig, svd) for op in (operation, *nested)):
            return True
        if operation.kind not in STEPS and not _is_closed(operation):
            pending += operation.inputs
    return False


def _is_closed(operation: Operation) -> bool:
    """Whether it gives a matrix function. The other surrogates are of the eigenvalues themselves."""
    return applies(operation, surrogate) and not made_by(operation.x, slice_)
