"""Facts about how a program has built an array: that it is diagonal, a permutation, a rescaled copy."""

from __future__ import annotations

from collections.abc import Callable, Set
from typing import Any

import numpy as np

from ssagraph.ir import Operand, Operation, Span, Value, is_literal, same, type_of, values_in
from ssagraph.ops import elementwise as ew
from ssagraph.ops import sizes
from ssagraph.ops.control import if_
from ssagraph.ops.definition import made_by
from ssagraph.ops.gathering import index_put, nonzero
from ssagraph.ops.matrices import diagonal, each, shape_of
from ssagraph.ops.pointwise import cast
from ssagraph.ops.shapes import broadcast, constant, filler, iota, is_zero, reshape, transpose
from ssagraph.ops.slicing import set_slice, slice_
from ssagraph.ops.solvers import solve
from ssagraph.ops.sorting import argsort
from ssagraph.ops.spectra import eig, eigh, svd
from ssagraph.ops.surrogates import surrogate

from ..activity import STEPS, is_inexact
from .placement import Table, Untracked, one_moved

_KEEP_ZEROS = cast, ew.conjugate, ew.negative, ew.sqrt, ew.absolute


def diagonal_of(x: Operand) -> Operand | None:
    """The diagonal of a stack of matrices that is known to be zero elsewhere, in a shape that broadcasts."""
    operation, shape = x.operation if isinstance(x, Value) else None, shape_of(x)
    if operation is None or len(shape) < 2 or shape[-1] != shape[-2]:
        return None
    kind, args = operation.kind, operation.args
    if is_zero(x):
        return broadcast(filler(x), shape[-1:])
    if kind is ew.equal and is_zero(args[1]) and _is_offset(args[0]):
        return broadcast(np.True_, shape[-1:])
    if kind is broadcast or (kind is transpose and len(shape) == 2):
        return diagonal_of(args[0]) if shape_of(args[0])[-2:] == shape[-2:] else None
    if kind in (reshape, set_slice, index_put):
        return _written_diagonal(operation) if len(shape) == 2 else None
    if kind in _KEEP_ZEROS or (kind is ew.power and is_literal(args[1]) and np.real(args[1]) > 0):
        inner = diagonal_of(args[0])
        return None if inner is None else kind(inner, *args[1:], **operation.attrs)
    if kind not in (ew.add, ew.subtract, ew.multiply, ew.divide):
        return None
    left, right = map(diagonal_of, args)
    if left is None and (right is None or kind is not ew.multiply):
        return None
    if right is None and kind in (ew.add, ew.subtract):
        return None
    return each(
        kind, *(_on_diagonal(x) if d is None else d for x, d in zip(args, (left, right), strict=True))
    )


def _is_offset(x: Operand) -> bool:
    """Whether each element is the difference of its row and its column."""
    difference, last = made_by(x, ew.subtract), type_of(x).rank - 1
    tables = [Table.of(arg) for arg in difference.args] if difference else []
    return {table.places for table in tables if made_by(table.array, iota)} == {(last - 1,), (last,)}


def _on_diagonal(x: Operand) -> Operand:
    table, last = Table.of(x), type_of(x).rank - 1
    if last < 0:
        return x
    if {last - 1, last} <= set(table.places):
        return diagonal(x)
    return table.moved(one_moved(last + 1, last, last - 1)).laid_out(last)


def _written_diagonal(operation: Operation) -> Operand | None:
    kind, (base, *args), count = operation.kind, operation.args, operation.result.type.shape[0]
    if kind is reshape:
        if (write := made_by(base, set_slice)) and is_zero(write.args[0]):
            is_diagonal = write.args[1] == (Span(0, count, sizes.plus(count, 1)),)
            return broadcast(write.args[2], (count,)) if is_diagonal else None
        return _inverse_diagonal(operation.result, base)
    (row, column), value = args
    if (before := diagonal_of(base)) is None or not same(row, column) or isinstance(row, Span):
        return None
    if kind is set_slice:
        return set_slice(before, (row,), value)
    positions = _unwrapped(row)
    table = made_by(positions, constant)
    counts_up = made_by(positions, iota) or (
        table and (table.attrs["value"] == range(len(table.attrs["value"]))).all()
    )
    is_whole = counts_up and shape_of(row) == (count,) and not operation.attrs["accumulate"]
    return broadcast(value, (count,)) if is_whole else None


def _inverse_diagonal(x: Operand, flat: Operand) -> Operand | None:
    """If `x` solves one diagonal matrix for another, as `np.linalg.inv` does."""
    part = made_by(flat, slice_)
    if part is None or (solved := made_by(part.args[0], solve)) is None:
        return None
    a, b = solved.args[0]
    below, above = diagonal_of(a), diagonal_of(b)
    if below is None or above is None or solve.unchecked(a, b, **solved.attrs)[0] is not x:
        return None
    return each(ew.divide, above, below)


def has_distinct_positions(entry: Any) -> bool:
    """Whether an entry of an index is a span or a vector that selects nothing twice."""
    if isinstance(entry, Span):
        return is_literal(entry.step) and entry.step != 0
    if type_of(entry).rank != 1:
        return False
    positions = _unwrapped(entry)
    if table := made_by(positions, constant):
        # A negative position might name the same element as a positive one.
        values = table.attrs["value"]
        return len(set(values)) == len(values) and bool((values < 0).all() or (values >= 0).all())
    if (part := made_by(positions, slice_)) and len(part.args[1]) == 1:
        return has_distinct_positions(part.args[1][0]) and has_distinct_positions(part.args[0])
    return made_by(positions, argsort, nonzero, iota) is not None


def _unwrapped(positions: Operand) -> Operand:
    """The positions as they were before the negative ones were counted from the end."""
    if (choice := made_by(positions, ew.where)) and (sign := made_by(choice.args[0], ew.less)):
        shifted, given = made_by(choice.args[1], ew.add), choice.args[2]
        if same(sign.args, (given, 0)) and shifted and shifted.args[0] is given:
            return given
    return positions


def as_scaling(x: Value, is_base: Callable[[Operand], bool]) -> Operand:
    """`x` as a product, if it is an array with one row or column scaled in place, perhaps under a condition.

    This is how a reflection is taken out of `u @ vh`.
    """
    operation = x.operation
    if operation is None or operation.kind is not if_:
        base, factors = _scaled_in_place(x)
    else:
        position = operation.results.index(x)
        arms = [(arm.results[position], set(arm.defined())) for arm in operation.regions]
        (base, then), (other, otherwise) = (
            _scaled_in_place(y, inside) if y in inside else (y, 1) for y, inside in arms
        )
        if base is not other:
            raise Untracked
        factors = each(ew.where, operation.args[0], then, otherwise)
    if not is_base(base):
        raise Untracked
    return each(ew.multiply, base, factors)


def _scaled_in_place(x: Operand, out_of_scope: Set[Value] = frozenset()) -> tuple[Operand, Operand]:
    """The array before the write, and the factors."""
    if (write := made_by(x, set_slice)) is None:
        raise Untracked
    base, index, value = write.args
    scaling = made_by(value, ew.multiply, ew.negative)
    if scaling is None or sum(not isinstance(entry, Span) for entry in index) != 1:
        raise Untracked
    operands = [*scaling.args, -1][:2]
    parts = [made_by(y, slice_) for y in operands]
    factors = [
        y for y, part in zip(operands, parts, strict=True) if not (part and part.args == (base, index))
    ]
    shape = tuple(
        1 if entry == Span(0, size) else size for entry, size in zip(index, shape_of(base), strict=True)
    )
    if len(factors) != 1 or shape_of(factors[0]) or out_of_scope & set(values_in((base, index, factors))):
        raise Untracked
    at = tuple(
        Span(0, 1) if size == 1 and isinstance(entry, Span) else entry
        for entry, size in zip(index, shape, strict=True)
    )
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
    return operation.kind is surrogate and not made_by(operation.args[0], slice_)
