"""Scalar promotion: an element that a loop keeps rewriting gets a cell, which can stay in a register.

                                 t: f64[]
for k < m:                       t[] = -0.0
    y[i] += a[k]           ->    for k < m: t[] += a[k]
                                 y[i] += t[]
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Set
from dataclasses import replace

import numpy as np

from ssagraph.analysis.nests.bounds import is_in_bounds
from ssagraph.analysis.nests.dependence import Instances, accesses
from ssagraph.analysis.nests.structure import is_entered
from ssagraph.ir.nests import (
    BOOL,
    Block,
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
from ssagraph.loops.building.arithmetic import identity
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


def in_cells(block: Block, storages: Set[Storage], *, is_repeated: bool) -> Block:
    """Give cells to the fixed elements of these storages that a block stores to, and no other access meets.

    Unless the block `is_repeated`, only those that it stores to more than once, and in the same order.
    """
    summary, stores = summarise(block), defaultdict[Place, list[Store]](list)
    for x in walk(block):
        if isinstance(x, Store) and x.subscripts and x.buffer.storage in storages:
            if summary.defines.isdisjoint(variables_in((*x.subscripts, *x.buffer.shape))):
                stores[x.buffer, x.subscripts].append(x)
    before, after, anywhere = Builder(), Builder(), Instances(summary.defines)
    found = accesses(block, {buffer.storage for buffer, _ in stores}) if stores else []
    sure = list(_always_run(block)) if stores else []
    cells: dict[Place, tuple[Place, list[Statement]]] = {}
    for place, own in stores.items():
        buffer, subscripts = place
        if (summary.has_effect and buffer.storage.is_visible) or not (is_repeated or own[1:]):
            continue
        first = next(x for x in found if (x.buffer, x.subscripts) == place)
        meeting = [x for x in found if anywhere.may_meet(first, x)]
        is_total = is_repeated and all(map(first.commutes_with, meeting))
        always = [x for x in sure if (x.buffer, x.subscripts) == place]
        is_safe = bool(always) or is_in_bounds(*place)
        if not (is_total or (is_safe and all((x.buffer, x.subscripts) == place for x in meeting))):
            continue
        home, is_stored = before.allocate(cell(buffer.dtype, buffer.storage.name)), None
        before.store(home, (), identity(own[0]) if is_total else before.load(*place))
        if not any(isinstance(x, Store) for x in always) and (buffer.storage.is_visible or not is_safe):
            is_stored = before.allocate(cell(BOOL))
            before.store(is_stored, (), np.False_)
        cells[place] = (
            (home, ()),
            [Store(is_stored, (), np.True_, "logical_or", Order.ANY)] if is_stored else [],
        )
        with after.when(after.load(is_stored) if is_stored else np.True_):
            if is_total:
                order = Order.PAIRWISE if any(x.order is Order.PAIRWISE for x in own) else Order.ANY
                after.emit(replace(own[0], value=after.load(home), order=order))
            else:
                after.store(buffer, subscripts, after.load(home))

    def redirected(statements: Block) -> Block:
        result: list[Statement] = []
        for x in statements:
            if isinstance(x, (Load, Store)) and (x.buffer, x.subscripts) in cells:
                (home, _), marks = cells[x.buffer, x.subscripts]
                result += [replace(x, buffer=home, subscripts=()), *(marks if isinstance(x, Store) else ())]
            else:
                result.append(x.map_blocks(redirected))
        return tuple(result)

    return (*before.finish(), *redirected(block), *after.finish()) if cells else block


def _always_run(block: Block) -> Iterator[Load | Store]:
    for statement in block:
        if isinstance(statement, (Load, Store)):
            yield statement
        elif isinstance(statement, Loop) and is_entered(statement):
            yield from _always_run(statement.body)
        if Check in statement.summary.kinds or statement.summary.has_effect:
            return
