"""Scalar promotion: an element that a loop keeps rewriting gets a cell, which can stay in a register.

                                 t: f64[]
for k < m:                       t[] = -0.0
    y[i] += a[k]           ->    for k < m: t[] += a[k]
                                 y[i] += t[]
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Set
from dataclasses import replace
from typing import NamedTuple

from ssagraph.analysis.nests.bounds import is_in_bounds
from ssagraph.analysis.nests.dependence import Instances, accesses
from ssagraph.analysis.nests.structure import is_entered
from ssagraph.ir.nests import (
    BOOL,
    Block,
    Buffer,
    Check,
    Load,
    Loop,
    Order,
    Statement,
    Storage,
    Store,
    cell,
    summarise,
    variables_in,
    walk,
)
from ssagraph.loops.building.arithmetic import FALSE, TRUE, identity
from ssagraph.loops.building.builder import Builder, Place
from ssagraph.loops.costs import is_short
from ssagraph.loops.machine import Machine


def promote(block: Block, machine: Machine) -> Block:
    """Each element gets its cell around the outermost loop in which it stays the same."""
    result: list[Statement] = []
    for statement in block:
        parts: Block = (statement,)
        is_nest = any(x.blocks for block in statement.blocks for x in block)
        if isinstance(statement, Loop) and machine.accepts(is_nest or not is_short(statement, machine)):
            parts = in_cells(parts, statement.summary.writes, is_repeated=True)
        result += [x.map_blocks(lambda nested: promote(nested, machine)) for x in parts]
    return tuple(result)


class _Candidate(NamedTuple):
    """An element that can have a cell throughout a block."""

    stores: list[Store]
    # Whether the block only accumulates into it, so that the cell can start empty and be merged at the end.
    is_reduction: bool
    # Whether it may be written back only if it was stored to: it may not exist, or be another thread's.
    needs_flag: bool


def in_cells(block: Block, storages: Set[Storage], *, is_repeated: bool) -> Block:
    """Give cells to the fixed elements of these storages that a block stores to, and no other access meets.

    Unless the block `is_repeated`, only those that it stores to more than once, and in the same order.
    """
    before, after = Builder(), Builder()
    cells: dict[Place, Buffer] = {}
    flags: dict[Place, Buffer] = {}
    for place, (stores, is_reduction, needs_flag) in _candidates(block, storages, is_repeated=is_repeated):
        home = cells[place] = before.allocate(cell(place[0].dtype, place[0].storage.name))
        before.store(home, (), identity(stores[0]) if is_reduction else before.load(*place))
        if needs_flag:
            flags[place] = before.allocate(cell(BOOL))
            before.store(flags[place], (), FALSE)
        with after.when(after.load(flags[place]) if needs_flag else TRUE):
            if is_reduction:
                order = Order.PAIRWISE if any(x.order is Order.PAIRWISE for x in stores) else Order.ANY
                after.emit(replace(stores[0], value=after.load(home), order=order))
            else:
                after.store(*place, after.load(home))
    return (*before.finish(), *_redirected(block, cells, flags), *after.finish()) if cells else block


def _candidates(
    block: Block, storages: Set[Storage], *, is_repeated: bool
) -> Iterator[tuple[Place, _Candidate]]:
    summary, stores = summarise(block), defaultdict[Place, list[Store]](list)
    for x in walk(block):
        if isinstance(x, Store) and x.subscripts and x.buffer.storage in storages:
            if summary.defines.isdisjoint(variables_in((*x.subscripts, *x.buffer.shape))):
                stores[x.buffer, x.subscripts].append(x)
    if not stores:
        return
    found, sure = accesses(block, {buffer.storage for buffer, _ in stores}), list(_always_run(block))
    anywhere = Instances(summary.defines)
    for place, own in stores.items():
        is_visible = place[0].storage.is_visible
        if (summary.has_effect and is_visible) or not (is_repeated or own[1:]):
            continue
        first = next(x for x in found if (x.buffer, x.subscripts) == place)
        meeting = [x for x in found if anywhere.may_meet(first, x)]
        is_reduction = is_repeated and all(map(first.commutes_with, meeting))
        always = [x for x in sure if (x.buffer, x.subscripts) == place]
        exists = bool(always) or is_in_bounds(*place)
        if is_reduction or (exists and all((x.buffer, x.subscripts) == place for x in meeting)):
            is_stored = any(isinstance(x, Store) for x in always)
            yield place, _Candidate(own, is_reduction, not is_stored and (is_visible or not exists))


def _redirected(block: Block, cells: Mapping[Place, Buffer], flags: Mapping[Place, Buffer]) -> Block:
    result: list[Statement] = []
    for x in block:
        if isinstance(x, (Load, Store)) and (place := (x.buffer, x.subscripts)) in cells:
            result.append(replace(x, buffer=cells[place], subscripts=()))
            if isinstance(x, Store) and place in flags:
                result.append(Store(flags[place], (), TRUE, "logical_or", Order.ANY))
        else:
            result.append(x.map_blocks(lambda nested: _redirected(nested, cells, flags)))
    return tuple(result)


def _always_run(block: Block) -> Iterator[Load | Store]:
    for statement in block:
        if isinstance(statement, (Load, Store)):
            yield statement
        elif isinstance(statement, Loop) and is_entered(statement):
            yield from _always_run(statement.body)
        if Check in statement.summary.kinds or statement.summary.has_effect:
            return
