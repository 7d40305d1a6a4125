"""Calls that end with `*items`, where only a run knows how many those are."""

from __future__ import annotations

import inspect
from types import FunctionType, MethodType
from typing import Any

from ssagraph.errors import CompileError
from ssagraph.ir import Value
from ssagraph.ops import elementwise as ew
from ssagraph.ops import sizes
from ssagraph.ops.checks import ensure
from ssagraph.trace.arrays.handles import TracedSequence, wrap
from ssagraph.trace.containers.lists import GrowingList, new_list
from ssagraph.trace.containers.templates import Numbers, Record
from ssagraph.trace.flow.branches import choose
from ssagraph.trace.flow.iteration import Guarded
from ssagraph.trace.language.calls import call
from ssagraph.trace.language.operators import getitem
from ssagraph.trace.objects.standins import Function

from ..containers import for_each
from .lists import list_
from .printing import print_all
from .tuples import GrownTuple


def spread(function: Any, /, *args: Any, **kwargs: object) -> object:
    """`function(*args[:-1], *args[-1], **kwargs)`."""
    *fixed, rest = args
    if isinstance(rest, TracedSequence) and isinstance(rest.length, Value) and not rest.box:
        items = rest if isinstance(rest, GrowingList) else list_(rest)
        if isinstance(items, GrowingList):
            if (result := _with_items(function, fixed, items, kwargs)) is not NotImplemented:
                return result
    return call(function, *fixed, *rest, **kwargs)


def _with_items(function: Any, fixed: list[object], items: GrowingList, kwargs: dict[str, object]) -> object:
    template = items.template
    if function is zip and not (fixed or kwargs):
        if isinstance(template, Record) and issubclass(template.kind, (tuple, list)):
            return _unzipped(items, len(template.fields))
    if (function is max or function is min) and isinstance(template, Numbers):
        if not fixed and "default" not in kwargs:
            ensure(sizes.is_at_most(2, items.length), TypeError, f"{function.__name__} needs two numbers")
            return call(function, items, **kwargs)
    if function is print and items.holds_only_values:
        print_all(fixed, items, **kwargs)
        return None
    if not kwargs and (counts := _counts(function, len(fixed))):
        fits = sizes.is_at_most(counts[0], items.length), sizes.is_at_most(items.length, counts[-1])
        ensure(ew.logical_and(*fits), TypeError, "the function cannot take {} more arguments", items.length)
        return _by_count(function, fixed, items, counts)
    return NotImplemented


def _counts(function: object, given: int) -> range:
    """How many more positional arguments it takes. Empty if that is not known, or has no limit."""
    if isinstance(function, MethodType):
        return _counts(function.__func__, given + 1)
    function = function.loaded if isinstance(function, Function) else function
    if not isinstance(function, FunctionType) or function.__code__.co_flags & inspect.CO_VARARGS:
        return range(0)
    most = function.__code__.co_argcount - given
    return range(max(most - len(function.__defaults__ or ()), 0), most + 1)


def _by_count(function: object, fixed: list[object], items: GrowingList, counts: range) -> object:
    return choose(
        len(counts) == 1 or wrap(sizes.is_equal(items.length, counts[0])),
        lambda: call(function, *fixed, *map(items.item, range(counts[0]))),
        lambda: _by_count(function, fixed, items, counts[1:]),
    )


def _unzipped(rows: GrowingList, width: int) -> Guarded:
    ensure(sizes.is_at_most(1, rows.length), CompileError, "`zip(*rows)` has no rows. Test for that.")
    columns = Guarded(iter([_column(rows, position) for position in range(width)]))
    columns.kind = zip
    return columns


def _column(rows: GrowingList, position: int) -> GrownTuple:
    column = new_list(f"column {position}", rows)
    for_each(rows, lambda row: column.append(getitem(row, position)))
    return GrownTuple(column)
