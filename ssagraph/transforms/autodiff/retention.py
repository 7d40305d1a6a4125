"""Decides how the backward sweep gets what it needs from inside branches and loops.

It can tape a value, or compute it again from others, or log what an array's writes overwrite and undo them.
None is always best: a loop may read far more than it writes, or the reverse. The choice that stores least
is a minimum cut between the needed values and those that cannot be computed again.
"""

from __future__ import annotations

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field

from ssagraph.analysis.chains import Chain, Chains
from ssagraph.analysis.costs import TYPICAL_SIZE, bound
from ssagraph.ir import Operand, Region, Shape, Value
from ssagraph.ops.control import LoopOp, LoopParts, for_
from ssagraph.ops.definition import Update

from .mincut import minimum_cut

# A log has to be written back, so a tape of the whole array is better unless it is this much larger.
_UNDOING = 1.5


@dataclass
class Retention:
    # The values to tape; None for all that are asked for.
    taped: set[Value] | None
    # The chains whose writes are undone, by the region that they start in.
    restored: dict[Region, list[Chain]] = field(default_factory=dict)


def is_recomputable(value: Value) -> bool:
    operation = value.operation
    if operation is None or operation.regions or isinstance(operation.kind, Update) or operation.results[1:]:
        return False
    return not operation.kind.has_effect and not (operation.kind.is_costly and not value.type.shape)


def choose_retention(region: Region, chains: Chains, needed: Sequence[Value]) -> Retention:
    runs: dict[Region, int] = {region: 1}
    counters = set()
    for home in region.tree():
        for operation in home.operations:
            trips = 1
            if isinstance(operation.kind, LoopOp):
                parts = LoopParts(operation)
                counters.add(parts.counter)
                trips = _estimate(parts.head) if operation.kind is for_ else TYPICAL_SIZE
            runs.update(dict.fromkeys(operation.regions, runs[home] * trips))

    def stored(value: Value, shape: Shape) -> int:
        return runs[chains.home(value)] * math.prod(map(_estimate, shape)) * value.type.dtype.itemsize

    def cost(node: Hashable) -> int:
        if isinstance(node, Value):
            return stored(node, node.type.shape)
        assert isinstance(node, Chain)
        logs = [stored(op.result, op.kind.window(op.args[1])) for chain in node.group for op in chain.writes]
        ends = [stored(chain.last, chain.last.type.shape) for chain in node.group if chain.home is not region]
        return int(_UNDOING * sum(logs)) + sum(ends)

    def sources(node: Hashable) -> Sequence[Hashable] | None:
        if not isinstance(node, Value):
            return None
        if node.operation and is_recomputable(node):
            return [x for x in node.operation.operands if x not in counters and chains.home(x) is not region]
        return [chains.of[node].group[0]] if node in chains.of else None

    cut = minimum_cut(needed, sources, cost)
    retention = Retention(taped={node for node in cut if isinstance(node, Value)})
    for node in cut:
        for chain in node.group if isinstance(node, Chain) else ():
            retention.restored.setdefault(chain.home, []).append(chain)
    return retention


def _estimate(size: Operand) -> int:
    highest = bound(size, math.inf)
    return max(int(highest), 1) if highest < math.inf else TYPICAL_SIZE
