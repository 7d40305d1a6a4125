"""Distribution: cuts a loop into one for each part of its body that can run by itself.

for i < n:                    t: f64[n]
    t: f64[]                  for i < n: t[i] = 0.0
    t[] = 0.0           ->    for i < n:
    for k < m:                    for k < m: t[i] += a[k, i]
        t[] += a[k, i]        for i < n: y[i] = t[i]
    y[i] = t[]

Each part computes again the cheap values that it needs. A costly value, and a private buffer that several
parts use, get an element for each iteration.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Mapping, Set
from dataclasses import replace

from ssagraph.analysis.nests.bounds import highest
from ssagraph.analysis.nests.dependence import LATER, Access, Instances, accesses
from ssagraph.analysis.nests.structure import can_restructure
from ssagraph.ir.nests import (
    INT64,
    Allocate,
    Block,
    Buffer,
    Check,
    Compute,
    Index,
    Load,
    Loop,
    Statement,
    Storage,
    Store,
    Var,
    cell,
    walk,
)
from ssagraph.loops.building.builder import Place
from ssagraph.loops.building.cloning import Cloner
from ssagraph.loops.costs import price, weighted_accesses
from ssagraph.loops.machine import Machine
from ssagraph.ops.definition import DIVISION

_MOST_PARTS = 64


def distribute(
    loop: Loop,
    machine: Machine,
    *,
    only: Set[Statement] = frozenset(),
    largest: float = math.inf,
    detaches: bool = False,
    isolates_recurrences: bool = False,
) -> Block:
    """The loop itself, if it cannot be cut. It may be cut `only` around some of its statements.

    No private buffer of more elements than `largest` is expanded. If it `detaches` those statements, they go
    last, and the rest works out their operands for them. To isolate recurrences, the values that they produce
    and the costly ones that they need are kept as well.
    """
    if not can_restructure(loop):
        return (loop,)
    detached = only if detaches else frozenset()
    keeps = {var for x in detached for var in x.operands if isinstance(var, Var)}
    body, owners = _slices(loop.body, loop.summary.writes if isolates_recurrences else set(), keeps)
    roots = [statement for statement in body if owners[statement] == {statement}]
    roots.sort(key=detached.__contains__)
    if not 1 < len(roots) <= _MOST_PARTS:
        return (loop,)
    private = {x.buffer.storage: x for x in body if isinstance(x, Allocate)}
    users = {x: {root for s in body if x in s.summary.touches for root in owners[s]} for x in private}
    edges = _dependences(loop, body, owners)
    small = {storage: x for storage, x in private.items() if not x.buffer.size.typical > largest}
    for storage in private.keys() - _expandable(loop, small, machine):
        edges |= set(itertools.permutations(users[storage], 2))
    parts = _components(roots, edges)
    # A value that was kept for the roots of a single part is better worked out there.
    kept = [x for x in reversed(roots) if isinstance(x, Store) and x not in loop.body]
    home = {root: k for k, part in enumerate(parts) for root in part}
    for store in () if isolates_recurrences or detaches else kept:
        readers = users[store.buffer.storage] - {store}
        if len({home[x] for x in readers}) == 1 and not any(isinstance(x, Loop) for x in readers):
            home[store] = home[next(iter(readers))]
            edges.update((reader, store) for reader in readers)
    parts = _components(roots, edges) if kept else parts
    if only:
        runs = itertools.groupby(parts, lambda part: only & part)
        parts = [set[Statement]().union(*run) for _, run in runs]
    if len(parts) == 1:
        return (loop,)

    expanded = [x for storage, x in private.items() if not any(users[storage] <= part for part in parts)]
    cloner = _Expansion(loop, expanded)
    for part in parts:
        own = {private[storage] for storage in private if users[storage] and users[storage] <= part}
        cloner.clone_loop(
            Loop(loop.counter, loop.count, tuple(s for s in body if s in own or owners[s] & part))
        )
    return cloner.finish()


def _is_kept(statement: Compute | Load, roots: Set[Statement], carried: Set[Storage]) -> bool:
    """Whether a value goes through memory to the roots that need it, and is not worked out by each."""
    if isinstance(statement, Load):
        return len(roots) > 1 and statement.buffer.storage in carried
    is_repeated = len(roots) > 1 or any(isinstance(root, Loop) for root in roots)
    is_costly = price(statement) >= DIVISION if is_repeated else bool(carried) and price(statement) > DIVISION
    # What is known of a subscript would be lost in memory.
    return is_costly and statement.result.dtype != INT64


def _slices(
    block: Block, carried: Set[Storage], keeps: Set[Var]
) -> tuple[list[Statement], dict[Statement, set[Statement]]]:
    """For each statement, the stores, branches and loops that need it. Those need only themselves."""
    backward: list[Statement] = []
    owners: dict[Statement, set[Statement]] = {}
    needs: dict[Var, set[Statement]] = {}

    def add(statement: Statement, roots: set[Statement]) -> None:
        backward.append(statement)
        owners[statement] = roots
        for var in statement.summary.uses:
            needs.setdefault(var, set()).update(roots)

    for statement in reversed(block):
        if not isinstance(statement, (Compute, Load)):
            add(statement, set() if isinstance(statement, Allocate) else {statement})
            continue
        roots = needs.get(statement.result, set())
        if statement.result in keeps or _is_kept(statement, roots, carried):
            value, home = Var(statement.result.dtype), cell(statement.result.dtype)
            add(Load(statement.result, home, ()), roots)
            add(store := Store(home, (), value.scalar), {store})
            add(Allocate(home), set())
            statement, roots = replace(statement, result=value), {store}
        add(statement, roots)
    return backward[::-1], owners


def _dependences(
    loop: Loop, body: list[Statement], owners: Mapping[Statement, set[Statement]]
) -> set[tuple[Statement, Statement]]:
    """The pairs of roots of which the first must run before the second."""
    written = {storage for statement in body for storage in statement.summary.writes}
    later = Instances(loop.summary.defines, {loop.counter: LATER})
    by_storage: dict[Storage, list[tuple[int, Access]]] = {}
    edges: set[tuple[Statement, Statement]] = set()
    for position, statement in enumerate(body):
        for access in accesses([statement], written) if owners[statement] else ():
            by_storage.setdefault(access.buffer.storage, []).append((position, access))
        if Check in statement.summary.kinds:
            edges.update((statement, root) for after in body[position + 1 :] for root in owners[after])
    for storage, found in by_storage.items():
        for (p, first), (q, second) in itertools.permutations(found, 2):
            if p != q and (first.is_write or second.is_write) and not first.commutes_with(second):
                pairs = set(itertools.product(owners[body[p]], owners[body[q]]))
                if p < q or (
                    storage in loop.summary.writes and not pairs <= edges and later.may_meet(first, second)
                ):
                    edges |= pairs
    return edges


def _expandable(loop: Loop, private: Mapping[Storage, Allocate], machine: Machine) -> set[Storage]:
    """Those that would come to no more than a small multiple of an array that the loop walks through."""
    walked = [
        x for x, _ in weighted_accesses(loop.body) if any(loop.counter in i.variables for i in x.subscripts)
    ]
    rank = max(
        (len(access.subscripts) for access in walked), default=int(highest(loop.count) <= machine.strip)
    )
    conditions = {x.proceed.storage for x in walk(loop.body) if isinstance(x, Loop) and x.proceed}
    return {
        storage
        for storage, allocation in private.items()
        if storage not in conditions
        and allocation.summary.uses.isdisjoint(loop.summary.defines)
        and sum(n.constant is None or n.offset > machine.short_loop for n in allocation.buffer.shape) < rank
        and all(x.buffer == allocation.buffer for x in accesses(loop.body, {storage}))
    }


def _components(nodes: list[Statement], edges: set[tuple[Statement, Statement]]) -> list[set[Statement]]:
    """The strongly connected components, in an order that keeps to the edges and otherwise to that given."""
    before = {node: {node} for node in nodes}
    for source, target in edges:
        before[target].add(source)
    for middle, node in itertools.product(nodes, repeat=2):
        if middle in before[node]:
            before[node] |= before[middle]
    parts, done = [], set[Statement]()
    while len(done) < len(nodes):
        waiting = (before[node] - done for node in nodes if node not in done)
        parts.append(next(part for part in waiting if all(part <= before[other] for other in part)))
        done |= parts[-1]
    return parts


class _Expansion(Cloner):
    """Gives some private buffers of a loop a first axis, along its iterations."""

    def __init__(self, loop: Loop, allocations: list[Allocate]) -> None:
        super().__init__()
        self._counter, self._expanded = loop.counter, {}
        for allocation in allocations:
            storage, dtype, shape = allocation.buffer
            wider = Buffer(Storage(storage.name), dtype, (self.integer("maximum", loop.count, 0), *shape))
            self._expanded[storage] = self.allocate(wider, allocation.origin)

    def place(self, buffer: Buffer, subscripts: tuple[Index, ...]) -> Place:
        if wider := self._expanded.get(buffer.storage):
            return wider, self.indices((self._counter.index, *subscripts))
        return super().place(buffer, subscripts)
