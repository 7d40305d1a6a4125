"""Cuts the outermost loop whose iterations are free into chunks, for threads to take.

for i < n:                    for c < chunks on threads:
    s[] += x[i]         ->        t[] = -0.0
                                  for i < length: t[] += x[start + i]
                                  partial[c] = t[]
                              for c < chunks: s[] += partial[c]

The chunks depend on the sizes alone, so the result is the same with any number of threads.
"""

from __future__ import annotations

import functools
import math
from dataclasses import replace

import numpy as np

from ssagraph.analysis.nests.dependence import Freedom, accesses, carried, freedom
from ssagraph.analysis.nests.lanes import Varying
from ssagraph.ir.nests import (
    BOOL,
    ZERO,
    Address,
    Allocate,
    Block,
    Buffer,
    Call,
    Choose,
    Index,
    Loop,
    Statement,
    Storage,
    Store,
    walk,
)
from ssagraph.loops.building.arithmetic import identity
from ssagraph.loops.building.builder import Builder
from ssagraph.loops.building.cloning import Cloner
from ssagraph.loops.costs import is_short, is_small_product, most_work, trips, work
from ssagraph.loops.machine import MOST_CHUNKS, Machine

from .vectorising import vectorise

# Every chunk but the first has its own copy of an array that the loop adds to.
_MOST_CHUNKS_WITH_COPIES, _WORK_PER_COPY = 8, 32
# A copy that does not fit in the cache costs so many times as much.
_UNCACHED = 4


def parallelise(block: Block, machine: Machine, *, outer: Loop | None = None) -> Block:
    result: list[Statement] = []
    for statement in block:
        if isinstance(statement, Loop):
            least = machine.chunk_work * (1 if outer else 10)
            pays = _pays(statement, least, machine) and not (outer and _is_ragged(statement, outer))
            if pays and (totals := _totals(statement, machine)) is not None:
                result += _in_chunks(statement, totals, least, machine)
                continue
            if statement.lanes > 1 or statement.is_parallel:
                result.append(statement)
                continue
        around = statement if isinstance(statement, Loop) else outer
        result.append(statement.map_blocks(functools.partial(parallelise, machine=machine, outer=around)))
    return tuple(result)


def _is_ragged(loop: Loop, outer: Loop) -> bool:
    """Whether each outer iteration looks up its count, as for the short rows of a sparse matrix."""
    return math.isnan(loop.count.typical) and Varying(outer).holds(loop.count)


def _pays(loop: Loop, least: int, machine: Machine) -> bool:
    """Whether it may have work for several threads."""
    if loop.proceed or loop.is_parallel or is_short(loop, machine):
        return False
    # Three iterations cannot be shared out evenly, and the loops inside may be.
    is_long = trips(loop) > max(loop.granule, machine.short_loop - 1)
    return machine.accepts(most_work([loop]) >= 2 * least and is_long)


def _totals(loop: Loop, machine: Machine) -> list[Store] | None:
    """An accumulation into each buffer in which iterations meet; or None if it may not run on threads."""
    # When a chunk fails, later ones may have run already.
    if loop.summary.has_effect and any(storage.is_visible for storage in loop.summary.writes):
        return None
    for x in walk(loop.body):
        if isinstance(x, Call) and (x.needs_python or _has_threads(x, machine)):
            return None
        if isinstance(x, Loop) and x.is_parallel:
            return None
        if isinstance(x, Allocate) and x.buffer.size.typical > machine.largest_private:
            return None
    if freedom(loop) < Freedom.REDUCTION:
        return None
    shared = {first.buffer.storage for first, _ in carried(loop)}
    totals = {
        x.buffer.storage: x for x in walk(loop.body) if isinstance(x, Store) and x.buffer.storage in shared
    }
    for access in accesses(loop.body, shared):
        total = totals[access.buffer.storage]
        if access.reduction != total.combine or access.buffer.size != total.buffer.size:
            return None
    copied = sum((x.buffer.size for x in totals.values() if x.subscripts), ZERO)
    has_other_loops = loop.lanes == 1 and Loop in {kind for x in loop.body for kind in x.summary.kinds}
    if not copied.variables.isdisjoint(loop.summary.defines) or any(x.may_be_smaller for x in shared):
        return None
    is_repaid = work([loop]).typical >= 2 * _WORK_PER_COPY * copied.typical
    may_be_repaid = (copied.variables or loop.count.variables) and not has_other_loops
    return (
        list(totals.values()) if machine.accepts(is_repaid or bool(may_be_repaid) or copied == ZERO) else None
    )


def _has_threads(call: Call, machine: Machine) -> bool:
    """Whether it is a product for which BLAS starts threads of its own."""
    if call.routine != "matmul" or call.work.typical <= machine.lone_product:
        return False
    return not is_small_product(call.work, call.pointers[0].buffer.dtype, machine)


def _in_chunks(loop: Loop, totals: list[Store], least: int, machine: Machine) -> Block:
    cloner, granule = Cloner(), loop.granule
    integer, copied = cloner.integer, sum((x.buffer.size for x in totals if x.subscripts), ZERO)
    count = integer("maximum", loop.count, 0)
    units = integer("floor_divide", count - 1, granule) + 1
    wanted = integer("floor_divide", work([loop]), integer("maximum", copied * _WORK_PER_COPY, least))
    if copied.typical > machine.largest_private:
        wanted = integer("minimum", wanted, integer("maximum", integer("floor_divide", wanted, _UNCACHED), 2))
    most = MOST_CHUNKS if copied == ZERO else _MOST_CHUNKS_WITH_COPIES
    wanted = integer("minimum", integer("minimum", wanted, units), most)
    chunks = integer("maximum", integer("floor_divide", wanted, 2) * 2, 1)
    each, rest = integer("floor_divide", units, chunks), integer("remainder", units, chunks)

    def boundary(chunk: Index) -> Index:
        steps = (each * chunk + integer("floor_divide", rest * chunk, chunks)) * granule
        return integer("maximum", integer("minimum", steps, count), 0)

    partials = [
        cloner.allocate(
            Buffer(
                Storage("partial"),
                x.buffer.dtype,
                (chunks - 1, x.buffer.size) if x.subscripts else (Index.of(MOST_CHUNKS),),
            )
        )
        for x in totals
    ]
    with cloner.loop(chunks, "chunk", like=Loop(loop.counter, chunks, (), is_parallel=True)) as chunk:
        owns = [
            _own_total(cloner, total, partial, chunk, machine)
            for total, partial in zip(totals, partials, strict=True)
        ]
        cloner.storages |= {
            total.buffer.storage: own.storage for total, own in zip(totals, owns, strict=True)
        }
        start = boundary(chunk)
        cloner.clone_range(loop, start, boundary(chunk + 1) - start)
        for own, partial in zip(owns, partials, strict=True):
            if not own.shape:
                cloner.store(partial, (chunk,), cloner.load(own))
    combining = Builder()
    for total, partial in zip(totals, partials, strict=True):
        _combine(combining, total, partial, chunks)
    return *cloner.finish(), *vectorise(combining.finish(), machine)


def _own_total(builder: Builder, total: Store, partial: Buffer, chunk: Index, machine: Machine) -> Buffer:
    """What a chunk accumulates into. For an array, the first chunk takes the array itself."""
    own, neutral = total.buffer._replace(storage=Storage()), identity(total)
    if not own.shape:
        builder.store(builder.allocate(own), (), neutral)
        return own
    is_copy, filling = builder.less_equal(1, chunk), Builder()
    with filling.when(is_copy), filling.loop(own.size) as element:
        filling.store(partial, (chunk - 1, element), neutral)
    for statement in vectorise(filling.finish(), machine):
        builder.emit(statement)
    whole = Address(total.buffer, (ZERO,) * len(own.shape), is_written=True)
    builder.emit(Choose(own, is_copy, Address(partial, (chunk - 1, ZERO), is_written=True), whole))
    return own


def _combine(builder: Builder, total: Store, partial: Buffer, chunks: Index) -> None:
    flat = total.buffer._replace(shape=partial.shape[1:])
    with builder.nest((chunks - 1, *flat.shape) if flat.shape else (chunks,)) as position:
        term = builder.load(partial, position)
        # The elements of the caller's array that the loop left alone may be another thread's.
        is_new = builder.compute("not_equal", term, identity(total), dtype=BOOL)
        with builder.when(is_new if flat.storage.is_visible else np.True_):
            builder.emit(replace(total, buffer=flat, subscripts=position[1:], value=term))
