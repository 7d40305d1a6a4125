"""The cheapest set of nodes that separates some nodes of a graph from its ends."""

from __future__ import annotations

import math
from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Sequence

_END = object()


def minimum_cut(
    starts: Sequence[Hashable],
    successors: Callable[[Hashable], Sequence[Hashable] | None],
    cost: Callable[[Hashable], int],
) -> list[Hashable]:
    """Of the cheapest cuts, the one nearest to `starts`. An end is a node whose successors are None."""
    # Each node becomes an edge from its entry to its exit, so that cutting edges cuts nodes.
    residual: defaultdict[object, dict[object, float]] = defaultdict(dict)
    nodes = dict.fromkeys(starts)
    pending = list(nodes)
    while pending:
        node = pending.pop()
        residual[node, "entry"][node, "exit"] = cost(node)
        following = successors(node)
        if following is None:
            residual[node, "exit"][_END] = math.inf
        for successor in following or ():
            residual[node, "exit"][successor, "entry"] = math.inf
            if successor not in nodes:
                nodes[successor] = None
                pending.append(successor)

    # What one start can reach without finding an end stays cut off from the ends for good.
    stuck: set[object] = set()
    for start in starts:
        while _END in (parents := _search((start, "entry"), residual, stuck)):
            _augment(parents, residual)
        stuck.update(parents)
    return [node for node in nodes if (node, "entry") in stuck and (node, "exit") not in stuck]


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
