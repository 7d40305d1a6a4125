"""The methods and operators of a list whose length depends on data, and the other ways to make one."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Iterable

import numpy as np

from ssagraph.ir import Operand, Span, Value, is_literal, same
from ssagraph.ops import elementwise as ew
from ssagraph.ops import sizes
from ssagraph.ops.checks import ensure
from ssagraph.ops.shapes import broadcast
from ssagraph.trace.arrays.handles import Array, Boxed, wrap
from ssagraph.trace.boundary.growing import GrowingList, list_of_numbers
from ssagraph.trace.flow.branches import logical_and, logical_not
from ssagraph.trace.flow.iteration import can_push
from ssagraph.trace.flow.loops import run_for
from ssagraph.trace.language.comprehensions import Each, collect
from ssagraph.trace.language.mutation import fresh
from ssagraph.trace.objects.typing import Numeric
from ssagraph.trace.rules import OBJECTS, Rule, implements
from ssagraph.trace.state.known import depends_on_data
from ssagraph.trace.values.indexing import normalise_slice
from ssagraph.trace.values.operands import as_array, integer, is_integer, operand, strong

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
        if _comes_from_data(count) and (growing := list_of_numbers(items[0])) is not None:
            growing.fill(items[0], broadcast(strong(operand(items[0])), (sizes.larger(count, 0),)))
            return growing
    return fresh(getattr(operator, name)(a, b))


@implements(list, takes_mixed=True)
def list_(iterable: Iterable[object] = (), /) -> object:
    if isinstance(iterable, GrowingList):
        return _copy(iterable)
    if (
        isinstance(iterable, Array)
        and (growing := _of_vector(iterable, iterable.type.dtype.type(0))) is not None
    ):
        return growing
    return collect(Each(iterable, lambda item: (item,))) if can_push(iterable) else fresh(list(iterable))


@implements(method="tolist")
def tolist(a: Numeric) -> object:
    array = as_array(a)
    growing = _of_vector(array, array.type.dtype.type(0).item()) if array.type.dtype != np.uint64 else None
    return as_nested_lists(a) if growing is None else growing


def _of_vector(x: Array, example: Operand) -> GrowingList | None:
    """The elements of a vector that may be long, or whose length data decides, with the type of `example`."""
    if len(x.sizes) != 1 or (sizes.at_most(x.sizes[0], _MOST_TRACED) and not _comes_from_data(x.sizes[0])):
        return None
    if (growing := list_of_numbers(example)) is not None:
        growing.fill(example, x.read())
    return growing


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
        items.give_up("assigning to a slice")
    items.assign(_position(items, key, "list assignment index out of range"), item)


def _pop(items: GrowingList, key: object = -1, /) -> object:
    if isinstance(key, slice):
        items.give_up("removing a slice with a step")
    index = integer(key)
    ensure(sizes.is_at_most(1, items.length), IndexError, "pop from empty list")
    position = _position(items, key, "pop index out of range")
    item = items.item(position, is_leaving=True)
    items.drop(sizes.minus(items.length, 1) if same(index, -1) else position, 1)
    return item


def _insert(items: GrowingList, key: object, item: object, /) -> None:
    position, length = integer(key), items.length
    position = ew.where(sizes.is_at_most(0, position), position, sizes.plus(position, length))
    items.insert(sizes.smaller(sizes.larger(position, 0), length), item)


def _remove(items: GrowingList, item: object, /) -> None:
    items.drop(integer(ordering.index(items, item)), 1)


def _delete(items: GrowingList, key: object, /) -> None:
    if isinstance(key, slice) and key.step is None:
        span = normalise_slice(key, items.length)
        items.drop(0 if same(span.start, 0) else sizes.smaller(span.start, items.length), span.size)
    else:
        _pop(items, key)


def _extend(items: GrowingList, more: Iterable[object], /) -> None:
    if not isinstance(more, (GrowingList, Array)):
        return items.extend(more)
    run_for(_copy(items) if more is items else more, lambda item: items.append(item))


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


def _equal(items: GrowingList, other: object) -> object:
    if type(other) is not list:
        items.give_up("comparing it with other than a plain list")

    def from_(k: int) -> object:
        return k == len(other) or logical_and(
            ordering.are_equal(items.item(k), other[k]), lambda: from_(k + 1)
        )

    has_length = sizes.is_equal(items.length, len(other))
    return False if same(has_length, False) else logical_and(wrap(has_length), lambda: from_(0))


def _attribute(items: GrowingList, name: str) -> object:
    if name not in _METHODS:
        items.give_up(f"`.{name}`")
    return Rule(f"list.{name}", functools.partial(_METHODS[name], items), takes_mixed=True)


def _giving_up(operation: str) -> Callable[..., object]:
    return lambda items, *_: items.give_up(operation)


_METHODS: dict[str, Callable[..., object]] = {
    "append": GrowingList.append,
    "clear": lambda items: items.keep(normalise_slice(slice(0), items.length)),
    "copy": _copy,
    "count": ordering.count,
    "extend": _extend,
    "index": ordering.index,
    "insert": _insert,
    "pop": _pop,
    "remove": _remove,
    "reverse": lambda items: items.keep(normalise_slice(slice(None, None, -1), items.length)),
    "sort": ordering.sort_numbers,
    "__delitem__": _delete,
}
_OPERATORS: dict[str, Callable[..., object]] = {
    "add": _add,
    "eq": _equal,
    "getitem": _getitem,
    "iadd": _iadd,
    "ne": lambda items, other: logical_not(_equal(items, other)),
    "radd": _radd,
    "setitem": _setitem,
    "repr": _giving_up("printing it, or choosing between it and another object,"),
    **dict.fromkeys(("lt", "le", "gt", "ge"), _giving_up("ordering it against another")),
    **dict.fromkeys(
        ("bool", "contains", "delitem", "index", "len"),
        _giving_up("unpacking it, or handing it to Python's own code,"),
    ),
}
_ARITHMETIC = "mul imul rmul sub rsub truediv rtruediv floordiv rfloordiv rmod pow rpow"
for _name in _ARITHMETIC.split():
    _OPERATORS[_name] = _giving_up("this arithmetic")
for _name, _method in _OPERATORS.items():
    setattr(GrowingList, f"__{_name}__", _method)
OBJECTS[GrowingList] = _attribute
