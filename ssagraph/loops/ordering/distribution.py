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
from collections import defaultdict
from collections.abc import Callable, Mapping, Set
from dataclasses import replace
from typing import TypeAlias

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
# Whether a value goes through memory to the roots that need it, and is not worked out by each.
_IsKept: TypeAlias = Callable[[Compute | Load, Set[Statement]], bool]


def distribute(
    loop: Loop, machine: Machine, *, only: Set[Statement] = frozenset(), largest: float = math.inf
) -> Block:
    """A loop for each part; or, given `only` some statements, for each of those and for the runs between.

    No private buffer of more elements than `largest` is expanded.
    """
    if (graph := _Graph.of(loop, _is_costly_to_repeat, machine, largest)) is None:
        return (loop,)
    graph.join_kept_values()
    return graph.loops(_around(only, graph.components(graph.roots)))


def detach(loop: Loop, statements: Set[Statement], machine: Machine) -> Block:
    """A loop for each of these statements, after one that does the rest and works out their operands."""
    operands = {var for x in statements for var in x.operands if isinstance(var, Var)}
    graph = _Graph.of(loop, lambda x, roots: x.result in operands or _is_costly_to_repeat(x, roots), machine)
    if graph is None:
        return (loop,)
    return graph.loops(
        _around(statements, graph.components(sorted(graph.roots, key=statements.__contains__)))
    )


def isolate(loop: Loop, machine: Machine) -> Block:
    """A loop for each part, such that no recurrence is computed twice or holds a costly function."""

    def is_kept(value: Compute | Load, roots: Set[Statement]) -> bool:
        if isinstance(value, Load):
            return len(roots) > 1 and value.buffer.storage in loop.summary.writes
        return _is_costly_to_repeat(value, roots) or (price(value) > DIVISION and value.result.dtype != INT64)

    graph = _Graph.of(loop, is_kept, machine)
    return graph.loops(graph.components(graph.roots)) if graph else (loop,)


def _is_costly_to_repeat(value: Compute | Load, roots: Set[Statement]) -> bool:
    is_repeated = len(roots) > 1 or any(isinstance(root, Loop) for root in roots)
    # What is known of a subscript would be lost in memory.
    return is_repeated and price(value) >= DIVISION and value.result.dtype != INT64


def _around(statements: Set[Statement], parts: list[set[Statement]]) -> list[set[Statement]]:
    """Merge the neighbouring parts that hold none of these statements, if there are any."""
    runs = itertools.groupby(parts, lambda part: statements & part)
    return [set[Statement]().union(*run) for _, run in runs] if statements else parts


class _Graph:
    """The dependences between the *roots* of a body: its stores, branches and loops."""

    def __init__(self, loop: Loop, is_kept: _IsKept) -> None:
        self._loop = loop
        self._body, self._owners = _slices(loop.body, is_kept)
        self.roots = [x for x in self._body if self._owners[x] == {x}]
        self._private = {x.buffer.storage: x for x in self._body if isinstance(x, Allocate)}
        self._users: defaultdict[Storage, set[Statement]] = defaultdict(set)
        for statement in self._body:
            for storage in statement.summary.touches:
                self._users[storage] |= self._owners[statement]
        self._edges: set[tuple[Statement, Statement]] = set()

    @staticmethod
    def of(loop: Loop, is_kept: _IsKept, machine: Machine, largest: float = math.inf) -> _Graph | None:
        """None if the loop cannot be cut. The users of a private buffer are parted only if it can expand."""
        if not can_restructure(loop) or not 1 < len((graph := _Graph(loop, is_kept)).roots) <= _MOST_PARTS:
            return None
        graph._edges = _dependences(loop, graph._body, graph._owners)
        small = {storage: x for storage, x in graph._private.items() if not x.buffer.size.typical > largest}
        for storage in graph._private.keys() - _expandable(loop, small, machine):
            graph._edges.update(itertools.permutations(graph._users[storage], 2))
        return graph

    def join_kept_values(self) -> None:
        """Work out a kept value where it is read, if that is in a single part."""
        kept = [x for x in reversed(self.roots) if isinstance(x, Store) and x not in self._loop.body]
        home = {
            root: k for k, part in enumerate(self.components(self.roots) if kept else ()) for root in part
        }
        for store in kept:
            readers = self._users[store.buffer.storage] - {store}
            if len({home[x] for x in readers}) == 1 and not any(isinstance(x, Loop) for x in readers):
                home[store] = home[next(iter(readers))]
                self._edges.update((reader, store) for reader in readers)

    def components(self, nodes: list[Statement]) -> list[set[Statement]]:
        """The strongly connected ones, in an order that keeps to the edges and otherwise to that given."""
        before = {node: {node} for node in nodes}
        for source, target in self._edges:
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

    def loops(self, parts: list[set[Statement]]) -> Block:
        loop, users, private = self._loop, self._users, self._private
        if len(parts) == 1:
            return (loop,)
        shared = [x for storage, x in private.items() if not any(users[storage] <= part for part in parts)]
        cloner = _Expansion(loop, shared)
        for part in parts:
            own = {private[storage] for storage in private if users[storage] and users[storage] <= part}
            body = tuple(x for x in self._body if x in own or self._owners[x] & part)
            cloner.clone_loop(Loop(loop.counter, loop.count, body))
        return cloner.finish()


def _slices(block: Block, is_kept: _IsKept) -> tuple[list[Statement], dict[Statement, set[Statement]]]:
    """The block with cells for its kept values, and the roots that need each of its statements."""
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
        if is_kept(statement, roots):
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
