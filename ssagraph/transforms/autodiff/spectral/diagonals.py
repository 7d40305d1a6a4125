"""Recognises a diagonal matrix by the way in which a program has built it."""

from __future__ import annotations

import numpy as np

from ssagraph.ir import Operand, Operation, Span, Value, is_literal, same, type_of
from ssagraph.ops import elementwise as ew
from ssagraph.ops import sizes
from ssagraph.ops.definition import made_by
from ssagraph.ops.gathering import index_put
from ssagraph.ops.markers import stop_gradient
from ssagraph.ops.matrices import diagonal, each, shape_of
from ssagraph.ops.pointwise import cast
from ssagraph.ops.shapes import broadcast, constant, filler, iota, is_zero, reshape, transpose
from ssagraph.ops.slicing import set_slice
from ssagraph.ops.solvers import solve

from .placement import Table, one_moved
from .spellings import solver_of, unwrapped

_KEEP_ZEROS = cast, ew.conjugate, ew.negative, ew.sqrt, ew.absolute, stop_gradient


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
    if kind is ew.where:
        chosen = list(map(diagonal_of, args[1:]))
        return None if None in chosen else each(kind, _on_diagonal(args[0]), *chosen)
    if kind not in (ew.add, ew.subtract, ew.multiply, ew.scale, ew.divide):
        return None
    left, right = map(diagonal_of, args)
    if left is None and (right is None or kind not in (ew.multiply, ew.scale)):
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
        if (write := made_by(base, set_slice)) and is_zero(write.array):
            is_diagonal = write.index == (Span(0, count, sizes.plus(count, 1)),)
            return broadcast(write.value, (count,)) if is_diagonal else None
        return _inverse_diagonal(operation.result)
    (row, column), value = args
    if (before := diagonal_of(base)) is None or not same(row, column) or isinstance(row, Span):
        return None
    if kind is set_slice:
        return set_slice(before, (row,), value)
    positions = unwrapped(row)
    table = made_by(positions, constant)
    counts_up = made_by(positions, iota) or (table and (table.value == range(len(table.value))).all())
    is_whole = counts_up and shape_of(row) == (count,) and not operation.attrs["accumulate"]
    return broadcast(value, (count,)) if is_whole else None


def _inverse_diagonal(x: Operand) -> Operand | None:
    """If `x` solves one diagonal matrix for another, as `np.linalg.inv` does."""
    solver = solver_of(x)
    if solver is None or solver.kind is not solve:
        return None
    below, above = map(diagonal_of, solver.arrays)
    if below is None or above is None:
        return None
    return each(ew.divide, above, below)
