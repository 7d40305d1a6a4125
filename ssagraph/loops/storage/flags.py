"""Makes a reduction of a scalar that a loop only ever sets to one value, as in `converged = False`.

                                 is_set: bool[]
for i < n:                       is_set[] = False
    if c[i]: t[] = 1       ->    for i < n:
                                     if c[i]: is_set[] logical_or= True
                                 if is_set[]: t[] = 1
"""

from __future__ import annotations

from collections import defaultdict

from ssagraph.ir.nests import BOOL, Block, Loop, Order, Statement, Storage, Store, cell, walk
from ssagraph.loops.building.arithmetic import FALSE, TRUE, key
from ssagraph.loops.building.builder import Builder
from ssagraph.loops.building.walks import outermost_first
from ssagraph.loops.machine import Machine


def reduce_flags(block: Block, machine: Machine) -> Block:
    return outermost_first(block, lambda loop: _with_flags(loop, machine))


def _with_flags(loop: Loop, machine: Machine) -> Block | None:
    before, after, marks = Builder(), Builder(), dict[Statement, Statement]()
    for stores in _settings(loop):
        is_set = before.allocate(cell(BOOL, "is_set"))
        before.store(is_set, (), FALSE)
        marks |= {x: Store(is_set, (), TRUE, "logical_or", Order.ANY) for x in stores}
        with after.when(after.load(is_set)):
            after.store(stores[0].buffer, (), stores[0].value)
    if not marks:
        return None
    marked = loop.map_blocks(lambda body: reduce_flags(_replaced(body, marks), machine))
    return *before.finish(), marked, *after.finish()


def _settings(loop: Loop) -> list[list[Store]]:
    """For each cell that the loop never reads, and gives one value that is known before it, its stores."""
    summary, users = loop.summary, defaultdict[Storage, list[Statement]](list)
    unread = {x for x in summary.writes - summary.reads if not x.is_visible}
    for statement in walk(loop.body) if unread else ():
        for storage in unread.intersection(x.buffer.storage for x in statement.addresses):
            users[storage].append(statement)
    found = []
    for own in users.values():
        stores = [x for x in own if isinstance(x, Store) and not (x.subscripts or x.combine)]
        is_constant = stores == own and len({(x.buffer, key(x.value)) for x in stores}) == 1
        if is_constant and summary.defines.isdisjoint(stores[0].summary.uses):
            found.append(stores)
    return found


def _replaced(block: Block, marks: dict[Statement, Statement]) -> Block:
    return tuple(marks.get(x) or x.map_blocks(lambda nested: _replaced(nested, marks)) for x in block)
