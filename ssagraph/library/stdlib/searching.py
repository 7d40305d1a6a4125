"""`bisect` and `heapq`, in plain Python that is traced just as the user's is."""

from __future__ import annotations

import bisect
import heapq
import operator
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, TypeAlias, TypeVar

from ssagraph.trace.language.calls import call_rewritten
from ssagraph.trace.rules import Rule, implements

from .ordering import compare

F = TypeVar("F", bound=Callable[..., object])
Key: TypeAlias = Callable[..., Any] | None

_is_less = Rule("<", lambda a, b: compare(operator.lt, a, b), takes_mixed=True)


def _stands_for(*functions: Callable[..., object]) -> Callable[[F], F]:
    """The decorated function gets the rule too, so that the others here can call it."""

    def register(implementation: F) -> F:
        implements(*functions, implementation, takes_mixed=True)(partial(call_rewritten, implementation))
        return implementation

    return register


@_stands_for()
def _search(
    a: Sequence[object],
    is_before: Callable[..., object],
    lo: int,
    hi: int | None,
    key: Key,
) -> int:
    if lo < 0:
        raise ValueError("lo must be non-negative")
    hi = len(a) if hi is None else hi
    while lo < hi:
        middle = (lo + hi) // 2
        if is_before(a[middle] if key is None else key(a[middle])):
            lo = middle + 1
        else:
            hi = middle
    return lo


@_stands_for(bisect.bisect_left)
def _bisect_left(
    a: Sequence[object],
    x: object,
    lo: int = 0,
    hi: int | None = None,
    *,
    key: Key = None,
) -> int:
    return _search(a, lambda item: _is_less(item, x), lo, hi, key)


@_stands_for(bisect.bisect_right)
def _bisect_right(
    a: Sequence[object],
    x: object,
    lo: int = 0,
    hi: int | None = None,
    *,
    key: Key = None,
) -> int:
    return _search(a, lambda item: not _is_less(x, item), lo, hi, key)


@_stands_for(bisect.insort_left)
def _insort_left(a: list[object], x: object, lo: int = 0, hi: int | None = None, *, key: Key = None) -> None:
    a.insert(_bisect_left(a, x if key is None else key(x), lo, hi, key=key), x)


@_stands_for(bisect.insort_right)
def _insort_right(a: list[object], x: object, lo: int = 0, hi: int | None = None, *, key: Key = None) -> None:
    a.insert(_bisect_right(a, x if key is None else key(x), lo, hi, key=key), x)


@_stands_for(heapq.nsmallest)
def _smallest(n: int, iterable: Iterable[Any], key: Key = None) -> list[object]:
    return sorted(iterable, key=key)[: max(n, 0)]


@_stands_for(heapq.nlargest)
def _largest(n: int, iterable: Iterable[Any], key: Key = None) -> list[object]:
    return sorted(iterable, key=key, reverse=True)[: max(n, 0)]


# These two move items in the very steps that CPython does, since the order of a heap's list can be seen.
@_stands_for()
def _raise_item(heap: list[object], item: object, position: int, top: int) -> None:
    while position > top and _is_less(item, heap[(position - 1) // 2]):
        heap[position] = heap[(position - 1) // 2]
        position = (position - 1) // 2
    heap[position] = item


@_stands_for()
def _sink_item(heap: list[object], item: object, top: int) -> None:
    position, child = top, 2 * top + 1
    while child < len(heap):
        if child + 1 < len(heap) and not _is_less(heap[child], heap[child + 1]):
            child += 1
        heap[position] = heap[child]
        position, child = child, 2 * child + 1
    _raise_item(heap, item, position, top)


@_stands_for(heapq.heappush)
def _push(heap: list[object], item: object, /) -> None:
    heap.append(item)
    _raise_item(heap, item, len(heap) - 1, 0)


@_stands_for(heapq.heapreplace)
def _replace(heap: list[object], item: object, /) -> object:
    least = heap[0]
    _sink_item(heap, item, 0)
    return least


@_stands_for(heapq.heappop)
def _pop(heap: list[object], /) -> object:
    last = heap.pop()
    return _replace(heap, last) if heap else last


@_stands_for(heapq.heappushpop)
def _push_and_pop(heap: list[object], item: object, /) -> object:
    return _replace(heap, item) if heap and _is_less(heap[0], item) else item


@_stands_for(heapq.heapify)
def _heapify(heap: list[object], /) -> None:
    for top in reversed(range(len(heap) // 2)):
        _sink_item(heap, heap[top], top)
