"""Tuples whose length depends on data: `tuple(items)`, and those that `zip(*rows)` gives."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from ssagraph.ir import Value
from ssagraph.trace.arrays.handles import Array, TracedSequence
from ssagraph.trace.boundary.makers import Maker
from ssagraph.trace.boundary.results import Exporter
from ssagraph.trace.containers.growing import iterate
from ssagraph.trace.containers.lists import GrowingList
from ssagraph.trace.flow.iteration import Indexed
from ssagraph.trace.language.operators import getitem
from ssagraph.trace.rules import OBJECTS, implements

from ..containers import attach_operators, bound_method, giving_up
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
