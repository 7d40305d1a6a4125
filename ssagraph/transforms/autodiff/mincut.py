"""The cheapest way to have some nodes of a graph, each of which is kept or derived from others."""

from __future__ import annotations

import math
from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Sequence
from typing import TypeVar

Node = TypeVar("Node", bound=Hashable)
_END = object()


def minimum_cut(
    needed: Sequence[Node],
    keeping: Callable[[Node], float],
    deriving: Callable[[Node], tuple[float, Sequence[Node]]],
) -> tuple[list[Node], list[Node]]:
    """The nodes to keep and those to derive. Of the cheapest choices, it is the one that derives least.

    `keeping` gives a price. `deriving` gives a price, and the nodes that are then needed too.
    """
    # A node's entry is on the near side of the cut if it is needed, and its exit too if it is derived.
    residual: defaultdict[object, dict[object, float]] = defaultdict(dict)
    nodes = dict.fromkeys(needed)
    pending = list(nodes)
    while pending:
        node = pending.pop()
        residual[node, "entry"][node, "exit"] = keeping(node)
        residual[node, "exit"][_END], sources = deriving(node)
        for source in sources:
            residual[node, "exit"][source, "entry"] = math.inf
            if source not in nodes:
                nodes[source] = None
                pending.append(source)

    # What one start can reach without finding the end stays cut off from it for good.
    stuck: set[object] = set()
    for start in needed:
        while _END in (parents := _search((start, "entry"), residual, stuck)):
            _augment(parents, residual)
        stuck.update(parents)
    kept = [node for node in nodes if (node, "entry") in stuck and (node, "exit") not in stuck]
    return kept, [node for node in nodes if (node, "exit") in stuck]


def _search(
    start: object, residual: dict[object, dict[object, float]], stuck: set[object]
) -> dict[object, object]:
    parents: dict[object, object] = {start: None}
    queue = deque([start])
    while queue and _END not in parents:
        tail = queue.popleft()
        for head, capacity in residual[tail].items():
            if capacity > 0 and head not in parents and head not in stuck:
                parents[head] = tail
                queue.append(head)
    return parents


def _augment(parents: dict[object, object], residual: dict[object, dict[object, float]]) -> None:
    path = []
    head = _END
    while (tail := parents[head]) is not None:
        path.append((tail, head))
        head = tail
    flow = min(residual[tail][head] for tail, head in path)
    for tail, head in path:
        residual[tail][head] -= flow
        residual[head][tail] = residual[head].get(tail, 0) + flow
