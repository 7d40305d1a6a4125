"""The cost model: what statements take, in simple operations, and how well a loop walks through memory."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator

from ssagraph.analysis.nests.bounds import highest
from ssagraph.ir.nests import (
    ZERO,
    Block,
    Call,
    Compute,
    DType,
    If,
    Index,
    Load,
    Loop,
    Statement,
    Store,
    Var,
    dtype_of,
)
from ssagraph.ops.definition import DIVISION, OPS

from .machine import Machine

# Stands in for a trip count that only the data knows.
_UNKNOWN_TRIPS = 32
# An operation on one element takes as long as on so many in a vector.
_SCALAR = 4


def trips(loop: Loop) -> float:
    """A guess at its number of iterations."""
    typical = loop.count.typical
    if loop.proceed or math.isnan(typical) or (loop.count.variables and typical < 1):
        return min(_UNKNOWN_TRIPS, highest(loop.count))
    return max(typical, 0)


def is_short(statement: Statement, machine: Machine) -> bool:
    """Whether all its loops, if it has any, are short enough to be written out."""
    if isinstance(statement, Loop) and (
        statement.count.variables or statement.count.offset > machine.short_loop
    ):
        return False
    inner = (x for block in statement.blocks for x in block if x.blocks)
    return all(is_short(x, machine) for x in inner)


def is_small_product(multiplications: Index, dtype: DType, machine: Machine) -> bool:
    """Whether a product of matrices is likely to do without BLAS."""
    return dtype.name in ("float32", "float64") and 0 < multiplications.typical <= machine.small_product


def price(statement: Statement) -> int:
    """That of the statement itself, without its blocks."""
    if not isinstance(statement, Compute):
        return 1
    op, first = statement.op, statement.arguments[0]
    is_complex = dtype_of(first).kind == "c"
    found = DIVISION if is_complex and op == "absolute" else OPS[op].price if op in OPS else 1
    return found * (3 if is_complex else 1)


def work(block: Iterable[Statement], *, in_lanes: bool = False) -> Index:
    """An estimate that can be computed before the block runs."""
    total, fixed = ZERO, 0
    for statement in block:
        if isinstance(statement, Loop):
            count = Index.of(_UNKNOWN_TRIPS) if statement.proceed else statement.count
            part = count * (work(statement.body, in_lanes=in_lanes or statement.lanes > 1) + 1)
        elif isinstance(statement, If):
            part = work(statement.then + statement.otherwise, in_lanes=in_lanes)
        elif isinstance(statement, Call):
            part = statement.work
        else:
            fixed += price(statement) * (1 if in_lanes else _SCALAR)
            continue
        total += part
    inside = {var for statement in block for var in statement.summary.defines} if total.variables else set()
    return _without(total, inside) + fixed


def most_work(block: Iterable[Statement], *, in_lanes: bool = False) -> float:
    """A size that is open may be large. A count that comes from counters or data is taken to be typical."""
    amount = work(block, in_lanes=in_lanes)
    return highest(amount) if _is_open(amount) or math.isnan(amount.typical) else amount.typical


def _is_open(x: Index) -> bool:
    """Whether it follows from sizes alone, as a number of strips does, and not from counters or data."""
    if any(var.is_counter or math.isnan(var.typical) for var in x.variables):
        return False
    sources = (y for var in x.variables if var.definition for y in var.definition.arguments)
    return all(isinstance(y, Index) and _is_open(y) for y in sources)


def _without(x: Index, unwanted: set[Var]) -> Index:
    if unwanted.isdisjoint(x.variables):
        return x
    if (bound := (-x).lower_bound(unwanted)) is not None:
        return -bound
    known = Index({factors: c for factors, c in x.terms.items() if unwanted.isdisjoint(factors)})
    return known + _UNKNOWN_TRIPS * max(
        abs(c) for factors, c in x.terms.items() if not unwanted.isdisjoint(factors)
    )


def weighted_accesses(block: Block, weight: float = 1) -> Iterator[tuple[Load | Store, float]]:
    """The loads and stores of arrays, each with a guess at how often it runs."""
    for statement in block:
        if isinstance(statement, (Load, Store)) and statement.subscripts:
            yield statement, weight
        for nested in statement.blocks:
            yield from weighted_accesses(
                nested, weight * trips(statement) if isinstance(statement, Loop) else weight
            )


def stride(access: Load | Store, counter: Var) -> float:
    """A guess at how many elements it moves on in each iteration. Wrapped and clamped subscripts count."""
    total, pitch = 0.0, 1.0
    for subscript, size in zip(reversed(access.subscripts), reversed(access.buffer.shape), strict=True):
        if (steps := slope(subscript, counter)) != 0:
            total += steps * pitch
        pitch *= _UNKNOWN_TRIPS if math.isnan(size.typical) else size.typical
    return total


def slope(x: Index, counter: Var) -> float:
    """A guess at how much a subscript grows in each iteration."""
    found = x.slope(counter).typical if counter in x.variables else 0
    for var in x.variables:
        if var.serial > counter.serial and var.definition and var.definition.op != "floor_divide":
            inner = [slope(y, counter) for y in var.definition.arguments if isinstance(y, Index)]
            found += x.slope(var).typical * max(inner, key=abs, default=0)
    return _UNKNOWN_TRIPS if math.isnan(found) else found


def cache_misses(accesses: Iterable[tuple[Load | Store, float]], counter: Var, machine: Machine) -> float:
    """The lines of cache that weighted accesses would bring in if this counter's loop were innermost."""
    total = 0.0
    for access, weight in accesses:
        if step := abs(stride(access, counter)) * access.buffer.dtype.itemsize:
            # Of two strides that both miss every time, the longer belongs further out.
            lines = min(step / machine.line_bytes, 1) + math.log2(1 + step) / 64
            total += weight * lines * (2 if isinstance(access, Store) else 1)
    return total
