"""Python's sorting, searching and comparing of sequences, on values that are known only at run time.

What Python does with a NaN depends on which object it is, and on the steps of its sort. A run refuses those.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable
from typing import Any

from ssagraph.errors import CompileError
from ssagraph.ir import is_literal
from ssagraph.ops.checks import ensure
from ssagraph.trace.arrays.handles import Scalar
from ssagraph.trace.boundary.columns import Numbers
from ssagraph.trace.boundary.growing import GrowingList
from ssagraph.trace.flow.branches import choose, logical_and, logical_not, logical_or, truth
from ssagraph.trace.language.calls import call
from ssagraph.trace.language.comprehensions import fold
from ssagraph.trace.language.mutation import fresh, prepare_change
from ssagraph.trace.objects.typing import BoolLike, IntLike
from ssagraph.trace.rules import implements
from ssagraph.trace.state.known import known
from ssagraph.trace.values.operands import condition
from ssagraph.trace.values.text import holds_run_time_values

from ..traced_numpy import xp

# Each pair of items is a branch.
_MOST_SORTED = 16
_NAN_SORTED = "Python's order for a NaN is not reproduced. Use np.sort, or leave the NaN out."


def are_equal(a: Any, b: Any) -> object:
    """How a container compares its items: an object equals itself."""
    if a is b:
        return True
    if _are_sequences(a, b):
        equal: object = len(a) == len(b)
        for x, y in zip(a, b, strict=False):
            equal = logical_and(equal, lambda x=x, y=y: are_equal(x, y))  # type: ignore[misc]
        return equal
    if _is_number(a) and _is_number(b) and holds_run_time_values((a, b)):
        cause = "whether two NaNs are one object is not known. Leave them out."
        ensure(condition(logical_or(a == a, lambda: b == b)), CompileError, cause)
    return truth(a == b)


def compare(relation: Callable[..., object], a: Any, b: Any) -> object:
    """`a < b` or `a > b`. Between sequences, the first items that differ decide."""
    if not _are_sequences(a, b):
        return relation(a, b)
    if not a or not b:
        return relation(len(a), len(b))
    return choose(
        are_equal(a[0], b[0]), lambda: compare(relation, a[1:], b[1:]), lambda: compare(relation, a[0], b[0])
    )


@implements(sorted, takes_mixed=True)
def sorted_(iterable: Iterable[object], /, *, key: object = None, reverse: BoolLike = False) -> object:
    if isinstance(iterable, GrowingList):
        numbers = iterable[:]  # type: ignore[index]
        sort_numbers(numbers, key=key, reverse=reverse)
        return numbers
    return fresh(_in_order(list(iterable), key, reverse))


@implements(list.sort, takes_mixed=True)
def sort(items: list[object], /, *, key: object = None, reverse: BoolLike = False) -> None:
    ordered = _in_order(items, key, reverse)
    prepare_change(items)
    items[:] = ordered


def sort_numbers(items: GrowingList, /, *, key: object = None, reverse: BoolLike = False) -> None:
    types = items.template.types if isinstance(items.template, Numbers) else frozenset()
    if key is not None or len(types) != 1 or next(iter(types)).dtype.kind == "c":
        items.give_up("sorting by a key, or other than real numbers of one type,")
    # Reversing before as well as after keeps equal items in their order.
    way = slice(None, None, -1 if known(reverse, "the order of a sort") else 1)
    values = items.as_vector()
    ensure(condition(xp.all(xp.equal(values, values))), CompileError, _NAN_SORTED)
    items.fill(next(iter(types)).scalar(0), xp.sort(values[way], kind="stable")[way].read())


@implements(list.count, tuple.count, takes_mixed=True)
def count(items: Any, sought: object, /) -> object:
    if not isinstance(items, GrowingList) and not holds_run_time_values((items, sought)):
        return items.count(sought)
    return fold(lambda total, item: total + are_equal(item, sought), items, 0)


@implements(list.index, tuple.index, takes_mixed=True)
def index(items: Any, sought: object, /, *bounds: object) -> object:
    if isinstance(items, GrowingList):
        if bounds:
            items.give_up("`.index` with bounds")
    elif bounds or not holds_run_time_values((items, sought)):
        return items.index(sought, *bounds)

    def step(state: tuple[object, IntLike], item: object) -> tuple[object, IntLike]:
        return are_equal(item, sought), state[1] + 1

    found, position = fold(step, items, (False, -1), until=operator.itemgetter(0))
    ensure(condition(found), ValueError, "the item is not in the sequence")
    return position


def _in_order(items: list[object], key: object, reverse: BoolLike) -> list[object]:
    rows = [(item,) if key is None else (call(key, item), item) for item in items]
    is_reversed = known(reverse, "the order of a sort")
    if len(rows) > _MOST_SORTED or not any(holds_run_time_values(row[0]) for row in rows):
        return [row[-1] for row in sorted(rows, key=operator.itemgetter(0), reverse=is_reversed)]
    for row in rows if len(rows) > 1 else ():
        _refuse_nan(row[0])
    # An insertion sort, which is stable since it exchanges only neighbours that are out of order.
    for end in range(1, len(rows)):
        for k in range(end, 0, -1):
            rows[k - 1], rows[k] = _ordered(rows[k - 1], rows[k], is_reversed)
    return [row[-1] for row in rows]


def _ordered(a: tuple[object, ...], b: tuple[object, ...], is_reversed: bool) -> Any:
    low, high = (b, a) if is_reversed else (a, b)
    return choose(compare(operator.lt, high[0], low[0]), lambda: (b, a), lambda: (a, b))


def _refuse_nan(key: object) -> None:
    if isinstance(key, (tuple, list)):
        for part in key:
            _refuse_nan(part)
    elif _is_number(key):
        ensure(condition(logical_not(key != key)), CompileError, _NAN_SORTED)


def _is_number(x: object) -> bool:
    return isinstance(x, Scalar) or is_literal(x)


def _are_sequences(a: object, b: object) -> bool:
    """Whether Python would compare them item by item. A subclass may have its own way."""
    return any(
        isinstance(a, kind) and isinstance(b, kind) and type(a).__lt__ is type(b).__lt__ is kind.__lt__
        for kind in (tuple, list)
    )
