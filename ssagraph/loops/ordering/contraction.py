"""Contraction: a temporary of which each iteration uses only its own part becomes private, and that small.

t: f64[n]                    for i < n:
for i < n:             ->        t: f64[]
    t[i] = x[i]                  t[] = x[i]
    y[i] = t[i]                  y[i] = t[]
"""

from __future__ import annotations

from collections import Counter, defaultdict
from dataclasses import replace

from ssagraph.analysis.nests.bounds import delinearised
from ssagraph.ir.nests import ONE, Address, Allocate, Block, Buffer, Loop, Statement, Storage, walk
from ssagraph.loops.building.builder import Place
from ssagraph.loops.building.cloning import moved


def contract(block: Block) -> Block:
    allocations = {x.buffer.storage: x for x in block if isinstance(x, Allocate) and x.buffer.shape}
    users = Counter(storage for x in block if not isinstance(x, Allocate) for storage in x.summary.touches)
    result: list[Statement] = []
    gone: set[Statement] = set()
    for statement in block:
        if isinstance(statement, Loop):
            own = {x: allocations[x] for x in statement.summary.writes if x in allocations and users[x] == 1}
            statement, contracted = _contracted(statement, own) if own else (statement, [])
            gone.update(contracted)
        result.append(statement)
    return tuple(statement for statement in result if statement not in gone)


def _contracted(loop: Loop, allocations: dict[Storage, Allocate]) -> tuple[Loop, list[Allocate]]:
    """The loop with those of the allocations that it can take in, and which those are."""
    addresses = defaultdict[Storage, list[Address]](list)
    for address in (x for statement in walk(loop.body) for x in statement.addresses):
        if address.buffer.storage in allocations:
            addresses[address.buffer.storage].append(address)
    moves: dict[Place, Place] = {}
    private: dict[Allocate, Allocate] = {}
    for storage, found in addresses.items():
        old = allocations[storage]
        seen = [y for x in found if (y := _as_allocated(x, old.buffer))]
        if len(seen) == len(found) and (axis := _own_axis(loop, seen)) is not None:
            private[old] = new = replace(old, buffer=old.buffer.without_axis(axis))
            for x, (_, index, *_) in zip(found, seen, strict=True):
                moves[x.buffer, x.subscripts] = new.buffer, index[:axis] + index[axis + 1 :]
    if not private:
        return loop, []
    return replace(loop, body=contract((*private.values(), *moved(loop.body, moves)))), list(private)


def _as_allocated(address: Address, buffer: Buffer) -> Address | None:
    """The same address in this buffer, which the access may see under another shape, as a diagonal does."""
    if address.buffer == buffer:
        return address
    if address.extents != () or address.buffer.dtype != buffer.dtype:
        return None
    subscripts = delinearised(buffer, address.buffer.offset(address.subscripts))
    return None if subscripts is None else address._replace(buffer=buffer, subscripts=subscripts)


def _own_axis(loop: Loop, addresses: list[Address]) -> int | None:
    """An axis along which all accesses have one subscript, which differs in each iteration."""
    for axis, subscript in enumerate(addresses[0].subscripts):
        slope, rest = subscript.split(loop.counter)
        if slope.constant and rest.variables.isdisjoint(loop.summary.defines):
            if all(x.subscripts[axis] == subscript and _can_lose(x, axis) for x in addresses):
                return axis
    return None


def _can_lose(address: Address, axis: int) -> bool:
    """A routine is given strides, which only the loss of the first axis leaves as they are."""
    extents = address.extents
    return extents is not None and (not extents or (axis == 0 and len(extents) > 1 and extents[0] == ONE))
