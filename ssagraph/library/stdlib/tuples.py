"""Tuples whose length depends on data: `tuple(items)`, and those that `zip(*rows)` gives."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from ssagraph.errors import CompileError
from ssagraph.ir import Value
from ssagraph.ops import sizes
from ssagraph.ops.checks import ensure
from ssagraph.trace.arrays.handles import Array, TracedSequence
from ssagraph.trace.boundary.results import Exporter, Maker
from ssagraph.trace.containers.growing import iterate
from ssagraph.trace.containers.lists import GrowingList, new_list
from ssagraph.trace.containers.templates import Record
from ssagraph.trace.flow.iteration import Guarded, Indexed
from ssagraph.trace.language.calls import call
from ssagraph.trace.language.operators import getitem
from ssagraph.trace.rules import OBJECTS, implements

from ..containers import attach_operators, bound_method, for_each, giving_up
from . import ordering
from .lists import list_


class GrownTuple(Indexed, TracedSequence):
    """A list that nothing else holds, and so never changes."""

    kind = tuple

    def __init__(self, items: GrowingList) -> None:
        super().__init__(items.length, items.item)
        self.items, self.give_up = items, items.give_up

    def __iter__(self) -> Iterator[object]:
        return iterate(self)

    def as_array(self, *, has_dtype: bool = False) -> Array:
        return self.items.as_array(has_dtype=has_dtype)

    def as_index(self) -> Array:
        self.give_up("using a tuple of its items as an index")

    def export(self, exporter: Exporter) -> Maker:
        make = exporter.maker(self.items)
        return lambda run: tuple(make(run))


@implements(tuple, takes_mixed=True)
def tuple_(iterable: Any = (), /) -> object:
    if isinstance(iterable, GrownTuple):
        return iterable
    if isinstance(iterable, TracedSequence) and isinstance(iterable.length, Value) and not iterable.box:
        iterable = list_(iterable)
    return GrownTuple(iterable) if isinstance(iterable, GrowingList) and not iterable.box else tuple(iterable)


def unzip(function: object, rows: Any) -> object:
    """`function(*rows)`, where the function is called `zip`."""
    if function is zip and isinstance(rows, TracedSequence) and isinstance(rows.length, Value):
        items = list_(rows)
        if isinstance(items, GrowingList) and isinstance(items.template, Record) and not items.box:
            if issubclass(items.template.kind, (tuple, list)):
                ensure(
                    sizes.is_at_most(1, items.length),
                    CompileError,
                    "`zip(*rows)` has no rows. Test for that.",
                )
                columns = Guarded(iter([_column(items, k) for k in range(len(items.template.fields))]))
                columns.kind = zip
                return columns
    return call(function, *rows)


def _column(rows: GrowingList, position: int) -> GrownTuple:
    column = new_list(f"column {position}", rows)
    for_each(rows, lambda row: column.append(getitem(row, position)))
    return GrownTuple(column)


def _getitem(self: GrownTuple, key: object) -> object:
    found = getitem(self.items, key)
    return GrownTuple(found) if isinstance(key, slice) and isinstance(found, GrowingList) else found


_METHODS = {
    "count": lambda self, *args: ordering.count(self.items, *args),
    "index": lambda self, *args: ordering.index(self.items, *args),
}
_OTHERS = "add radd mul rmul eq ne lt le gt ge hash setitem"
attach_operators(
    GrownTuple,
    {"getitem": _getitem, **dict.fromkeys(_OTHERS.split(), giving_up("this use of a tuple of its items"))},
)
OBJECTS[GrownTuple] = lambda self, name: bound_method(self, _METHODS, name)
