"""Drops the guards of a derivative's products, for a run that is thrown away if a result has a NaN.

    a = scale(g, x)              a = multiply(g, x)
    b = scale(g, y)              b = scale(g, y)
    c = less(b, 0)         ->    c = less(b, 0)
    return a, c                  check(not any(isnan(a)))
                                 return a, c

A plain product is right, but for the sign of a zero, or else it is NaN. The same then holds for whatever is
made from it by ops that pass a NaN on. A product that reaches any other op keeps its guard: a check there
would hinder fusion, and would not see the sign of a zero, which a division turns into that of an infinity.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from ssagraph.analysis.costs import bound, space, volume
from ssagraph.analysis.dataflow import dependencies, dependents, reachable
from ssagraph.ir import Operand, Operation, Region, Shape, Value, is_literal, type_of, values_in
from ssagraph.ops import elementwise as ew
from ssagraph.ops.checks import check, ensure, raise_
from ssagraph.ops.control import IfOperation, LoopOperation
from ssagraph.ops.definition import Op, Write
from ssagraph.ops.formulas import multiply_by_ratio, scale_by_ratio
from ssagraph.ops.matrices import any_of
from ssagraph.ops.products import matmul, scaled_matmul

from .rewrite import Rewriter

_PLAIN: dict[Op, Op] = {ew.scale: ew.multiply, scale_by_ratio: multiply_by_ratio, scaled_matmul: matmul}
# The ops that have a pole or a branch point at zero, and in which operand.
_SINGULAR: dict[Op, int] = {ew.divide: 1, scale_by_ratio: 2, ew.power: 0, ew.sqrt: 0, ew.UFUNCS[np.log]: 0}
# Checking an element of a result may take a pass through memory, which costs as much as this many guards.
_CHECKING = 16
# Fewer guards than this are not worth the risk of compiling twice.
_FEWEST = 10_000
# Where a smaller share of the operations have a guard, as in a stencil, they hide behind the loads.
_LEAST_SHARE = 0.08
# BLAS gains little on a matrix with a side this short.
_SHORT = 32
# Stands in for a size that varies.
_ROW = 8


class FoundNaN(Exception):
    """The run has changed nothing, and the program must run with its guards."""


def without_guards(region: Region) -> Region | None:
    """None if it would not pay, or if a second run could be noticed."""
    kinds = {operation.kind for operation in region.walk()} - {check, raise_}
    if kinds.isdisjoint(_PLAIN) or any(kind.has_effect or kind.may_fail for kind in kinds):
        return None
    needs = dependencies(region)
    exposed = reachable([x for operation in region.walk() for x in _needed_exactly(operation)], needs)
    # Where a mask meets a singularity, as in `where(r > 0, 1 / r, 0)`, a NaN is to be expected.
    masked = dependents([op.result for op in region.walk() if _is_mask(op)], needs)
    singular = dependents([op.result for op in region.walk() if _is_singular(op)], needs)
    kept = exposed | (masked & singular)
    varying = dependents([op.counter for op in region.walk() if isinstance(op, LoopOperation)], needs)
    nests = dict(_nests(region))
    dropped = {
        op.result: _count((*trips, *op.result.type.shape), varying)
        for op, trips in nests.items()
        if _is_guarded(op)
        and op.result not in kept
        and not _may_be_triangular_product((*trips, *space(op)), varying)
    }
    suspects = dependents(dropped, needs)
    checked = [x for x in values_in(region.results) if x in suspects]
    checking = _CHECKING * sum(volume(x.type.shape) for x in checked)
    work = sum(_count((*trips, *space(op)), varying) for op, trips in nests.items())
    if sum(dropped.values()) < max(_FEWEST + checking, _LEAST_SHARE * work):
        return None
    return _Unguarding(region, set(dropped), checked).rebuild(region)


def _nests(region: Region, trips: Shape = ()) -> Iterator[tuple[Operation, Shape]]:
    """The operations on reals, each with the trip counts of the loops around it."""
    for operation in region.operations:
        own = (operation.count,) if isinstance(operation, LoopOperation) else ()
        for inner in operation.regions:
            yield from _nests(inner, (*trips, *own))
        if not operation.regions and any(map(_is_real, operation.results)):
            yield operation, trips


def _count(sizes: Shape, varying: set[Value]) -> float:
    """Roughly their product. One that varies in a loop, as the rows of a sparse matrix do, may be small."""
    return math.prod(bound(size, _ROW) if size in varying else bound(size) for size in sizes)


def _is_guarded(operation: Operation) -> bool:
    return operation.kind in _PLAIN and _is_real(operation.args[0])


def _may_be_triangular_product(sizes: Shape, varying: set[Value]) -> bool:
    """BLAS takes one only with its guard, since the zeros that fill out the triangle must beat a NaN."""
    long = [size for size in sizes if bound(size) > _SHORT]
    return len(long) >= 3 and not varying.isdisjoint(values_in(long))


def _needed_exactly(operation: Operation) -> list[Value]:
    """The operands in which a NaN, or the sign of a zero, may lead to another number."""
    if isinstance(operation, (IfOperation, LoopOperation)):
        return []
    kind = operation.kind
    passed = (*kind.linear_in, *kind.passes_nan_in) if all(map(_is_real, operation.results)) else ()
    return values_in([arg for position, arg in enumerate(operation.args) if position not in passed])


def _is_real(x: Operand) -> bool:
    return type_of(x).dtype.kind == "f"


def _is_mask(operation: Operation) -> bool:
    selects = operation.kind is ew.where or isinstance(operation.kind, Write)
    return selects and ew.is_number(operation.args[-1], 0)


def _is_singular(operation: Operation) -> bool:
    position = _SINGULAR.get(operation.kind)
    return position is not None and not is_literal(operation.args[position])


class _Unguarding(Rewriter):
    def __init__(self, program: Region, dropped: set[Value], checked: list[Value]) -> None:
        super().__init__()
        self._program, self._dropped, self._checked = program, dropped, checked

    def inline(self, region: Region) -> list[Operand]:
        results = super().inline(region)
        if region is self._program:
            for x in self.get(self._checked):
                ensure(ew.logical_not(any_of(ew.UFUNCS[np.isnan](x))), FoundNaN, "")
        return results

    def apply(self, operation: Operation, args: tuple[Any, ...]) -> Any:
        if self._dropped.isdisjoint(operation.results):
            return super().apply(operation, args)
        return _PLAIN[operation.kind](*args)
