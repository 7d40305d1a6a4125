"""Python's sorting, searching and comparing of sequences, on values that are known only at run time.

What Python does with a NaN depends on which object it is, and on the steps of its sort. A run refuses those.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable
from itertools import takewhile
from typing import Any

import numpy as np

from ssagraph.errors import CompileError
from ssagraph.ir import Operand, Span, Type, Value, is_literal
from ssagraph.ops import sizes
from ssagraph.ops.checks import ensure
from ssagraph.ops.foreign import call_foreign
from ssagraph.trace.arrays.handles import Array, Scalar, TracedSequence, wrap
from ssagraph.trace.containers.lists import GrowingList, new_list
from ssagraph.trace.containers.promotion import ask_for_list, grow, growing_list, has_plan, varies
from ssagraph.trace.containers.tables import Table
from ssagraph.trace.containers.templates import Numbers, Record, Template, nodes
from ssagraph.trace.flow.branches import choose, logical_and, logical_not, logical_or, truth
from ssagraph.trace.flow.choices import with_key
from ssagraph.trace.flow.iteration import Indexed, can_push, is_indexed, zip_
from ssagraph.trace.flow.traps import is_foreseen, trap_unless
from ssagraph.trace.language.calls import call
from ssagraph.trace.language.comprehensions import fold
from ssagraph.trace.language.mutation import fresh, prepare_change
from ssagraph.trace.objects.storage import member_of
from ssagraph.trace.objects.typing import BoolLike, IntLike
from ssagraph.trace.rules import implements
from ssagraph.trace.state.known import known
from ssagraph.trace.values.indexing import normalise_slice
from ssagraph.trace.values.operands import condition, operand
from ssagraph.trace.values.text import Deferred, holds_run_time_values

from ..containers import for_each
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


def compare_lists(relation: Callable[..., object], items: GrowingList, other: Any) -> object:
    """The first items that differ decide, or else the lengths."""

    def step(_: object, pair: tuple[object, object]) -> Any:
        def decide() -> tuple[object, object]:
            is_equality = relation in (operator.eq, operator.ne)
            return True, relation is operator.ne if is_equality else compare(relation, *pair)

        return choose(are_equal(*pair), lambda: (False, by_length), decide)

    others = other if isinstance(other, GrowingList) else _grown(other, items)
    by_length = truth(relation(wrap(items.length), wrap(others.length)))
    return fold(step, zip_(items, others), (False, by_length), until=operator.itemgetter(0))[1]


@implements(sorted, takes_mixed=True)
def sorted_(iterable: Any, /, *, key: object = None, reverse: BoolLike = False) -> object:
    if isinstance(iterable, Table):
        # Without a key no two members of a set tie, so their order before makes no difference.
        iterable = iterable.entries(iterable.key_at, in_order=key is not None)
    items: GrowingList | None
    if isinstance(iterable, GrowingList):
        items = iterable.part(Span(0, iterable.length))
    elif (_is_long(iterable) or has_plan("sorted")) and (items := growing_list("sorted")) is not None:
        for_each(iterable, items.append)
    else:
        return fresh(_in_order(list(iterable), key, reverse, lambda: ask_for_list("sorted")))
    sort_growing(items, key=key, reverse=reverse)
    return items


@implements(list.sort, takes_mixed=True)
def sort(items: list[object], /, *, key: object = None, reverse: BoolLike = False) -> None:
    ordered = _in_order(items, key, reverse, lambda: grow(items))
    prepare_change(items)
    items[:] = ordered


def sort_growing(items: GrowingList, /, *, key: object = None, reverse: BoolLike = False) -> None:
    """A stable sort by each number of the keys in turn, from the last to the first."""
    keys = items
    if key is not None:
        keys = new_list("keys", items)
        for_each(items, lambda item: keys.append(call(key, item)))
    if keys.template is None:
        return
    numbers = list(takewhile(_is_orderly, nodes(keys.template)))
    count, length = sum(isinstance(node, Numbers) for node in numbers), items.length
    if not count:
        items.give_up("sorting other than by real numbers, or tuples that start with some,")
    columns = [Array.new(x) for x in keys.store.contents().values(count, length)]
    # Reversing before as well as after keeps equal items in their order.
    way = slice(None, None, -1 if known(reverse, "the order of a sort") else 1)
    order = xp.arange(wrap(length))[way]
    for column in reversed(columns):
        if not is_foreseen(_NAN_SORTED):
            _trap_nan(condition(xp.all(xp.equal(column, column)) | (wrap(length) < 2)))
        order = order[xp.argsort(column[order], kind="stable")]
    if len(numbers) < len(list(nodes(keys.template))):
        ties = functools.reduce(
            operator.and_, [column[order[1:]] == column[order[:-1]] for column in columns]
        )
        ensure(
            condition(~xp.any(ties)), CompileError, "the numbers that items start with tie. Sort by a key."
        )
    if is_foreseen(_NAN_SORTED):
        order, way = _pythons_order(_rows_of, columns, length, way.step == -1), slice(None)
    items.permute(operand(order[way]))


def _is_orderly(node: Template) -> bool:
    """Whether a column orders these numbers as Python does, or Python orders these records by field."""
    if isinstance(node, Numbers):
        inexact = {type_.dtype for type_ in node.types if type_.dtype.kind in "fc"}
        return node.dtype.kind != "c" and len(inexact) <= 1
    return isinstance(node, Record) and member_of(node.kind, "__lt__") in (tuple.__lt__, list.__lt__)


def _is_long(iterable: Any) -> bool:
    """Whether it may have too many items to be gone through while tracing."""
    if can_push(iterable) or (isinstance(iterable, TracedSequence) and isinstance(iterable.length, Value)):
        return True
    if isinstance(iterable, (Array, Indexed)) and is_indexed(iterable):
        lengths = iterable.sizes[:1] if isinstance(iterable, Array) else [iterable.length]
        return not all(sizes.at_most(length, _MOST_SORTED) for length in lengths)
    return False


def _grown(plain: list[object], source: GrowingList) -> GrowingList:
    items = new_list("compared", source)
    items.load(plain)
    return items


@implements(list.count, tuple.count, takes_mixed=True)
def count(items: Any, sought: object, /) -> object:
    if not isinstance(items, GrowingList) and not holds_run_time_values((items, sought)):
        return items.count(sought)
    return fold(lambda total, item: total + are_equal(item, sought), items, 0)


@implements(list.index, tuple.index, takes_mixed=True)
def index(items: Any, sought: object, /, *bounds: object) -> object:
    first: IntLike = 0
    if isinstance(items, GrowingList):
        span, item = normalise_slice(slice(*[*bounds, None, None][:2]), items.length), items.item
        first, items = wrap(span.start), Indexed(span.size, lambda k: item(sizes.plus(span.start, k)))
    elif bounds or not holds_run_time_values((items, sought)):
        return items.index(sought, *bounds)

    def step(state: tuple[object, IntLike], item: object) -> tuple[object, IntLike]:
        return are_equal(item, sought), state[1] + 1

    found, position = fold(step, items, (False, first - 1), until=operator.itemgetter(0))
    ensure(condition(found), ValueError, "the item is not in the sequence")
    return position


def _in_order(
    items: list[object], key: object, reverse: BoolLike, if_long: Callable[[], None]
) -> list[object]:
    """`if_long` may start the trace again, to sort at run time what is too long to sort by branches."""
    rows: list[tuple[object, ...]] = []
    for item in items:
        rows.append((item,) if key is None else (call(key, item), item))
        if len(items) > _MOST_SORTED and varies(rows[-1][0]):
            if_long()
    is_reversed = known(reverse, "the order of a sort")
    if len(rows) > _MOST_SORTED or not any(holds_run_time_values(row[0]) for row in rows):
        return [row[-1] for row in sorted(rows, key=operator.itemgetter(0), reverse=is_reversed)]
    if is_foreseen(_NAN_SORTED):
        order = _pythons_order(list, [row[0] for row in rows], len(rows), is_reversed)
        return [with_key(items, order[k], items.__getitem__) for k in range(len(items))]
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
        _trap_nan(condition(logical_not(key != key)))


def _trap_nan(has_none: Operand) -> None:
    trap_unless(has_none, CompileError(_NAN_SORTED), _NAN_SORTED)


def _pythons_order(
    keys_of: Callable[[Any], list[Any]], source: object, length: Operand, reverse: bool
) -> Array:
    """The positions of the sorted keys. With a NaN among them, each step of the sort counts."""

    def order(source: object) -> object:
        keys = keys_of(source)
        return np.array(sorted(range(len(keys)), key=keys.__getitem__, reverse=reverse), np.int64)

    sorting = Deferred(order, source)
    return Array.new(*call_foreign(sorting.run, sorting.operands, [Type(np.dtype(np.int64), (length,))]))


def _rows_of(columns: list[Any]) -> list[Any]:
    return (
        columns[0].tolist() if len(columns) == 1 else list(zip(*[x.tolist() for x in columns], strict=True))
    )


def _is_number(x: object) -> bool:
    return isinstance(x, Scalar) or is_literal(x)


def _are_sequences(a: object, b: object) -> bool:
    """Whether Python would compare them item by item. A subclass may have its own way."""
    return any(
        isinstance(a, kind) and isinstance(b, kind) and type(a).__lt__ is type(b).__lt__ is kind.__lt__
        for kind in (tuple, list)
    )
