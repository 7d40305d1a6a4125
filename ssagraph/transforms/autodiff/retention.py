"""Decides how the backward sweep gets what it needs from inside branches and loops.

It can tape a value, or compute it again from others, or log what an array's writes overwrite and undo them.
None is always best: a loop may read far more than it writes, or the reverse. The cheapest choice is a minimum
cut, which pays for taping the nodes that it passes through and for computing those that it leaves behind.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import TypeAlias

from ssagraph.analysis.chains import Chain, Chains
from ssagraph.ir import Operation, Region, Value
from ssagraph.ops.calls import CallOperation
from ssagraph.ops.control import LoopOperation
from ssagraph.ops.definition import UpdateOperation

from .mincut import minimum_cut
from .nesting import Nesting
from .overwrites import Overwrites
from .prices import Prices
from .replay import draws
from .tapes import Entry

_Node: TypeAlias = Entry | Operation | Chain


@dataclass
class Retention:
    taped: set[Entry] = field(default_factory=set)
    recomputed: set[Operation] = field(default_factory=set)
    # For a read that is repeated: a version of its array from further out that has the same elements.
    stable: dict[Operation, Value] = field(default_factory=dict)
    # The chains whose writes are undone, by the region that they start in.
    restored: dict[Region, list[Chain]] = field(default_factory=dict)

    def recomputing(self, loops: Sequence[LoopOperation]) -> Retention:
        """The same, but whatever else is asked for in these loops is computed again."""
        inside = {operation for loop in loops for operation in loop.body.walk() if _is_repeatable(operation)}
        return replace(self, recomputed=self.recomputed | inside)

    def recomputes(self, operation: Operation) -> bool:
        """Of an operation that nobody foresaw a need for, the result is kept unless it is simple."""
        is_simple = not (
            operation.regions
            or operation.kind.is_costly
            or isinstance(operation, (UpdateOperation, CallOperation))
        )
        return operation in self.recomputed or (is_simple and _is_repeatable(operation))


def choose_retention(
    nesting: Nesting, chains: Chains, overwrites: Overwrites, needed: Sequence[Entry]
) -> Retention:
    prices = Prices(nesting)
    counters = {op.counter for op in nesting.top.walk() if isinstance(op, LoopOperation)}

    version_for = cache(overwrites.version_for)

    def is_free(x: Value) -> bool:
        return x in counters or nesting.home(x) is nesting.top

    def keeping(node: _Node) -> float:
        if isinstance(node, Entry):
            return prices.of_taping(node)
        if isinstance(node, Operation):
            return math.inf
        logs = [Entry(op, nesting.home(op.result)) for chain in node.group for op in chain.writes]
        copies = [Entry(chain.last, chain.home) for chain in node.group if chain.home is not nesting.top]
        copies += [Entry(*replaced) for chain in node.group for replaced in chain.replaced]
        # A log has to be written back, so taping the whole array is better unless it is half as big again.
        return sum(map(prices.of_taping, logs)) * 3 // 2 + sum(map(prices.of_taping, copies))

    def deriving(node: _Node) -> tuple[float, Sequence[_Node]]:
        """The price of getting it from other nodes, and those nodes."""
        if isinstance(node, Operation):
            home = nesting.home(node.results[0])
            stable = version_for(node)
            inputs = [x for x in inputs_of(node, stable) if not is_free(x)]
            # Even outside all loops, a version that is written later can only be kept by a copy.
            if (
                stable in chains.of
                and stable.operation
                and is_free(stable)
                and stable is not chains.of[stable].last
            ):
                inputs.append(stable)
            return prices.of_recomputing(node), [Entry(x, nesting.site(x, home)) for x in inputs]
        if isinstance(node, Entry) and isinstance(value := node.source, Value):
            home, chain = nesting.home(value), chains.of.get(value)
            if node.region is not home:
                return 0, [Entry(value, home)]
            if home is nesting.top:
                return math.inf, []
            if value.operation and _is_repeatable(value.operation) and (chain is None or chain.home is home):
                return 0, [value.operation]
            if chain:
                return 0, [chain.group[0]]
        return math.inf, []

    starts: Sequence[_Node] = needed
    kept, derived = minimum_cut(starts, keeping, deriving)
    retention = Retention(
        taped={node for node in kept if isinstance(node, Entry)},
        recomputed={node for node in derived if isinstance(node, Operation)},
        stable={op: x for op in derived if isinstance(op, Operation) and (x := version_for(op))},
    )
    for node in kept:
        for chain in node.group if isinstance(node, Chain) else ():
            retention.restored.setdefault(chain.home, []).append(chain)
    return retention


def inputs_of(operation: Operation, version: Value | None) -> list[Value]:
    """What it needs, if as a read it is given another `version` of its array."""
    return [version if version and x.type.shape else x for x in operation.inputs]


def _is_repeatable(operation: Operation) -> bool:
    """Whether its results can be had without its effects."""
    if not operation.regions and not isinstance(operation, CallOperation):
        return not operation.kind.has_effect and len(operation.results) == 1
    return not any(draws(op) for region in operation.regions for op in region.walk())
