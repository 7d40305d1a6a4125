"""Privatisation: gives each iteration its own copy of a scratch array, which frees the loop that shared it.

t: f64[m]                                    for i < n:
for i < n:                             ->        t: f64[m]
    for j < m: t[j] = a[i, j]                    for j < m: t[j] = a[i, j]
    for j < m: a[i, j] = t[m - 1 - j]            for j < m: a[i, j] = t[m - 1 - j]

The copy starts with what the array held before the loop, if an iteration may read that. If the array may be
read after the loop, the last iteration is peeled off, and works on the array itself.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Set

from ssagraph.analysis.nests.dependence import carried
from ssagraph.analysis.nests.footprints import grows_no_faster
from ssagraph.analysis.nests.scratch import Scratch, scratch_arrays
from ssagraph.ir.nests import ONE, Block, Loop, Statement, Storage, Var
from ssagraph.loops.building.cloning import Cloner
from ssagraph.loops.costs import is_short, work
from ssagraph.loops.machine import Machine


def privatise(block: Block, machine: Machine) -> Block:
    changed = _visit(block, block, frozenset(), machine)
    # The loops around those that changed may have scratch arrays of their own.
    return block if changed == block else privatise(changed, machine)


def _visit(block: Block, program: Block, varying: Set[Var], machine: Machine) -> Block:
    """At most one loop is changed on the way to any statement: the innermost that gains."""
    result: list[Statement] = []
    for old in block:
        inside = varying or (old.summary.defines if isinstance(old, Loop) else varying)
        new = old.map_blocks(functools.partial(_visit, program=program, varying=inside, machine=machine))
        if new is old and isinstance(old, Loop) and machine.accepts(not is_short(old, machine)):
            found = scratch_arrays(old, program, inside)
            if found and machine.accepts(_pays(old, found, machine)):
                result += _with_copies(old, found)
                continue
        result.append(new)
    return tuple(result)


def _pays(loop: Loop, found: list[Scratch], machine: Machine) -> bool:
    """Whether the copies are small beside an iteration, and nothing else keeps the iterations in order."""
    each, storages = work(loop.body), {x.buffer.storage for x in found}
    copied = [math.prod(x.inherited, start=ONE) for x in found if x.inherited]
    return all(grows_no_faster(size, each) and 4 * size.typical <= each.typical for size in copied) and all(
        first.buffer.storage in storages or first.commutes_with(second) for first, second in carried(loop)
    )


def _with_copies(loop: Loop, found: list[Scratch]) -> Block:
    cloner, is_peeled = Cloner(), any(x.is_live for x in found)
    with cloner.loop(loop.count - is_peeled, loop.counter.name) as cloner.values[loop.counter]:
        for buffer, inherited, _ in found:
            own = cloner.allocate(buffer._replace(storage=Storage(buffer.storage.name)))
            cloner.storages[buffer.storage] = own.storage
            if inherited:
                counts = [cloner.integer("minimum", *x) for x in zip(inherited, buffer.shape, strict=True)]
                with cloner.nest(counts) as position:
                    cloner.store(own, position, cloner.load(buffer, position))
        cloner.clone(loop.body)
    if is_peeled:
        cloner.storages.clear()
        cloner.values[loop.counter] = loop.count - 1
        with cloner.when(cloner.less_equal(1, loop.count)):
            cloner.clone(loop.body)
    return cloner.finish()
