"""The methods and operators of a list whose length depends on data, and the other ways to make one."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from ssagraph.errors import CompileError
from ssagraph.ir import Operand, Span, Type, Value, is_literal, same
from ssagraph.ops import elementwise as ew
from ssagraph.ops import sizes
from ssagraph.ops.checks import ensure
from ssagraph.ops.shapes import broadcast, iota, zeros
from ssagraph.ops.slicing import set_slice
from ssagraph.trace.arrays.handles import Array, Boxed, TracedSequence
from ssagraph.trace.containers.lists import GrowingList
from ssagraph.trace.containers.promotion import growing_list
from ssagraph.trace.flow.iteration import Indexed, Once, Range, can_push, is_indexed
from ssagraph.trace.language.mutation import fresh
from ssagraph.trace.language.operators import getitem
from ssagraph.trace.objects.typing import Numeric
from ssagraph.trace.rules import OBJECTS, implements
from ssagraph.trace.state.known import depends_on_data
from ssagraph.trace.values.indexing import normalise_slice, true_positions
from ssagraph.trace.values.operands import as_array, integer, is_integer, operand, strong

from ..containers import (
    Method,
    attach_operators,
    bound_method,
    for_each,
    giving_up,
    is_traced,
    length_of,
    listed,
    send,
)
from ..numpy.scalar_conversions import as_nested_lists
from . import ordering

# To trace each item of a longer vector takes too long.
_MOST_TRACED = 256


def combine(name: str, a: object, b: object) -> object:
    """`a + b` or `a * b`, which may make a list."""
    items, other = (a, b) if type(a) is list else (b, a)
    if type(items) is not list or (type(other) is not list and not (name == "mul" and _is_count(other))):
        return getattr(operator, name)(a, b)
    if name == "mul" and len(items) == 1 and is_literal(items[0]) and _is_count(other):
        count = integer(other)
        if _comes_from_data(count) and (growing := growing_list("repeated")) is not None:
            growing.store.fill(items[0], broadcast(strong(operand(items[0])), (sizes.larger(count, 0),)))
            return growing
    return fresh(getattr(operator, name)(a, b))


@implements(list, takes_mixed=True)
def list_(iterable: Any = (), /) -> object:
    if isinstance(iterable, GrowingList):
        return _copy(iterable)
    if (
        isinstance(iterable, Array)
        and (growing := _of_vector(iterable, iterable.type.dtype.type(0))) is not None
    ):
        return growing
    if _has_open_length(iterable) and (growing := growing_list("items")) is not None:
        _extend(growing, iterable)
        return growing
    return listed(iterable) if can_push(iterable) else fresh(list(iterable))


def spliced(*pieces: object) -> object:
    """`[a, *b]`, which is given as `spliced((a,), b)`."""
    made = fresh([])
    for piece in pieces:
        send(made, "extend", list_(piece) if isinstance(piece, Array) else piece)
    return made


def starred(value: Any, before: int, after: int) -> tuple[object, ...]:
    """What `a, *b, c = value` assigns to each name."""
    items = list_(value)
    length = length_of(items)
    message = f"not enough values to unpack (expected at least {before + after}, got {{}})"
    ensure(sizes.is_at_most(before + after, length), ValueError, message, length)
    ends = [getitem(items, k) for k in (*range(before), *range(-after, 0))]
    return *ends[:before], getitem(items, slice(before, -after or None)), *ends[before:]


@implements(method="tolist")
def tolist(a: Numeric) -> object:
    array = as_array(a)
    growing = _of_vector(array, array.type.dtype.type(0).item()) if array.type.dtype != np.uint64 else None
    return as_nested_lists(a) if growing is None else growing


def _of_vector(x: Array, example: Operand) -> GrowingList | None:
    """The elements of a vector that may be long, or whose length data decides, with the type of `example`."""
    if len(x.sizes) != 1 or (sizes.at_most(x.sizes[0], _MOST_TRACED) and not _comes_from_data(x.sizes[0])):
        return None
    if (growing := growing_list("elements")) is not None:
        growing.store.fill(example, x.read())
    return growing


def _has_open_length(x: Any) -> bool:
    """Whether data decides how many items it gives."""
    if isinstance(x, TracedSequence):
        return isinstance(x.length, Value)
    if isinstance(x, Once):
        return is_indexed(x) and _comes_from_data(x.remaining)
    is_sized = isinstance(x, Range) or (isinstance(x, Array) and x.sizes)
    return (
        bool(is_sized)
        and is_indexed(x)
        and _comes_from_data(x.sizes[0] if isinstance(x, Array) else x.length)
    )


def _is_count(x: object) -> bool:
    return is_integer(x) and not isinstance(x, (Array, Boxed))


def _comes_from_data(size: Operand) -> bool:
    return isinstance(size, Value) and depends_on_data(size)


def _position(items: GrowingList, key: object, message: str) -> Operand:
    position, length = integer(key), items.length
    position = ew.where(sizes.is_at_most(0, position), position, sizes.plus(position, length))
    ensure(ew.logical_and(sizes.is_at_most(0, position), ew.less(position, length)), IndexError, message)
    return position


def _getitem(items: GrowingList, key: object) -> object:
    if isinstance(key, slice):
        return items.part(normalise_slice(key, items.length))
    return items.item(_position(items, key, "list index out of range"))


def _copy(items: GrowingList) -> GrowingList:
    return items.part(Span(0, items.length))


def _setitem(items: GrowingList, key: object, item: object) -> None:
    if isinstance(key, slice):
        return _assign_slice(items, key, list_(item))
    items.assign(_position(items, key, "list assignment index out of range"), item)


def _assign_slice(items: GrowingList, key: slice, new: object) -> None:
    length, span = items.length, normalise_slice(key, items.length)
    _extend(items, new)
    added = Span(length, length_of(new))
    if same(span.step, 1):
        start = sizes.smaller(span.start, length)
        end = sizes.plus(start, span.size)
        return items.arrange(Span(0, start), added, Span(end, sizes.minus(length, end)))
    if isinstance(span.step, Value):
        ensure(ew.not_equal(span.step, 1), CompileError, "a step that turns out to be 1. Leave it out.")
    message = "attempt to assign sequence of size {} to extended slice of size {}"
    ensure(sizes.is_equal(added.size, span.size), ValueError, message, added.size, span.size)
    items.permute(set_slice(iota(length), (span,), ew.add(iota(span.size), length)))


def _pop(items: GrowingList, key: object = -1, /) -> object:
    index = integer(key)
    ensure(sizes.is_at_most(1, items.length), IndexError, "pop from empty list")
    position = _position(items, key, "pop index out of range")
    item = items.item(position, is_leaving=True)
    items.drop(sizes.minus(items.length, 1) if same(index, -1) else position, 1)
    return item


def _insert(items: GrowingList, key: object, item: object, /) -> None:
    length = items.length
    position = sizes.smaller(normalise_slice(slice(key, None), length).start, length)
    items.append(item)
    items.arrange(Span(0, position), Span(length, 1), Span(position, sizes.minus(length, position)))


def _remove(items: GrowingList, item: object, /) -> None:
    items.drop(integer(ordering.index(items, item)), 1)


def _delete(items: GrowingList, key: object, /) -> None:
    if not isinstance(key, slice):
        _pop(items, key)
    elif same((span := normalise_slice(key, items.length)).step, 1):
        items.drop(0 if same(span.start, 0) else sizes.smaller(span.start, items.length), span.size)
    else:
        is_gone = set_slice(zeros(Type(np.dtype(bool), (items.length,))), (span,), np.True_)
        items.permute(*true_positions(ew.logical_not(is_gone)))


def _extend(items: GrowingList, more: Any, /) -> None:
    if isinstance(more, GrowingList) and more.storage is items.storage:
        # It may be the list itself, whose new items are not to be gone through.
        more = Indexed(more.length, more.item)
    if is_traced(more) or can_push(more):
        for_each(more, items.append)
    else:
        items.load(more)


def _iadd(items: GrowingList, more: Iterable[object]) -> GrowingList:
    if isinstance(more, Array):
        items.give_up("`+=` with an array")
    _extend(items, more)
    return items


def _add(items: GrowingList, more: object) -> GrowingList:
    if not isinstance(more, (list, GrowingList)):
        items.give_up("`+` with other than a list")
    return _iadd(_copy(items), more)


def _radd(items: GrowingList, first: object) -> GrowingList:
    if type(first) is not list:
        items.give_up("`+` with other than a list")
    return _iadd(_iadd(items.part(Span(0, 0)), first), items)


def _repeat(items: GrowingList, times: object) -> GrowingList:
    if not _is_count(times):
        items.give_up("this arithmetic")
    length, count = items.length, sizes.times(items.length, sizes.larger(integer(times), 0))
    items.store.arena.note_repeats(True)
    items.permute(ew.remainder(iota(count), sizes.larger(length, 1)))
    return items


def _relation(relation: Callable[..., object]) -> Method:
    def method(items: GrowingList, other: object) -> object:
        if type(other) is not list and not isinstance(other, GrowingList):
            items.give_up("comparing it with other than a list")
        return ordering.compare_lists(relation, items, other)

    return method


_METHODS: dict[str, Method] = {
    "append": GrowingList.append,
    "clear": GrowingList.clear,
    "copy": _copy,
    "count": ordering.count,
    "extend": _extend,
    "index": ordering.index,
    "insert": _insert,
    "pop": _pop,
    "remove": _remove,
    "reverse": lambda items: items.arrange(normalise_slice(slice(None, None, -1), items.length)),
    "sort": ordering.sort_growing,
    "__delitem__": _delete,
}
_ARITHMETIC = "sub rsub truediv rtruediv floordiv rfloordiv rmod pow rpow"
attach_operators(
    GrowingList,
    {
        "add": _add,
        "getitem": _getitem,
        "iadd": _iadd,
        "imul": _repeat,
        "radd": _radd,
        "setitem": _setitem,
        **dict.fromkeys(("mul", "rmul"), lambda items, times: _repeat(_copy(items), times)),
        **{name: _relation(getattr(operator, name)) for name in ("eq", "ne", "lt", "le", "gt", "ge")},
        **dict.fromkeys(_ARITHMETIC.split(), giving_up("this arithmetic")),
    },
)
OBJECTS[GrowingList] = lambda items, name: bound_method(items, _METHODS, name)
