"""Objects of the user's classes that change while a growing container holds them, or that hold each other.

Those from one site share a pool, and each is a number. Each attribute has columns with a row for each number.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any, NoReturn

from ssagraph.errors import CompileError
from ssagraph.ops import sizes
from ssagraph.ops.checks import ensure
from ssagraph.trace.arrays.handles import Array, wrap
from ssagraph.trace.objects.containers import Site, TracedContainer
from ssagraph.trace.objects.standins import Instance
from ssagraph.trace.objects.storage import LOCAL_CLASSES, is_plain, member_of
from ssagraph.trace.state.context import current_trace
from ssagraph.trace.values.operands import condition, integer

from .growing import CLASSES, Storage, innermost_call
from .plans import Trait, plan_at
from .stores import is_same_view

# The arena that has no rows, and only counts the objects.
_COUNT = "<count>"


class PooledObject(Instance, TracedContainer):
    STORES = (_COUNT,)
    storage: Storage
    # Its number in the pool. It is never an instance of int or float, for which the name means their value.
    number = None

    def __init__(self, storage: Storage, number: object) -> None:
        TracedContainer.__init__(self, storage, number)
        attributes: Any = _Attributes(self)
        Instance.__init__(self, storage.kind, None, attributes)
        # `assign` is the only change that is followed.
        current_trace().freeze(attributes, lambda _: storage.plan.give_up("this change to an object in it"))

    def assign(self, name: str, value: object) -> None:
        arena, row = self.storage.arena(name), integer(self.number)
        if name in self.storage.plan.written and isinstance(value, Array) and arena.leaves:
            if is_same_view(value, arena.item(row)[1]):
                return  # As `p.x += v` assigns.
        # The rows that are added hold False: their objects lack the attribute.
        parts = arena.take_in((True, value))
        arena.extend_to(sizes.plus(row, 1))
        arena.hold(arena.columns.with_row(parts, row))

    def __eq__(self, other: object) -> Any:
        return super().__eq__(other) if self._has_own_equality() else self.is_same(other)

    def __ne__(self, other: object) -> Any:
        return super().__ne__(other) if self._has_own_equality() else self.is_same(other) == 0

    def __hash__(self) -> NoReturn:
        self.storage.plan.give_up("using an object in it as a key")

    def _has_own_equality(self) -> bool:
        return member_of(self.kind, "__eq__") is not vars(object)["__eq__"]


class _Attributes(Mapping[str, object]):
    """An object is taken to have each attribute that any in its pool gets, and a run checks that."""

    def __init__(self, owner: PooledObject) -> None:
        self._storage, self._number = owner.storage, owner.number

    def __contains__(self, name: Any) -> bool:
        if name not in self._storage.plan.templates:
            self._storage.lacking.add(name)
            return False
        self[name]
        return True

    def __getitem__(self, name: str) -> object:
        if name not in self._storage.plan.templates:
            self._storage.lacking.add(name)
            raise KeyError(name)
        arena, row = self._storage.arena(name), integer(self._number)
        cause = f"only some of the objects that are made together have `.{name}`. Set it in `__init__`."
        ensure(sizes.is_at_most(sizes.plus(row, 1), arena.top), CompileError, cause)
        is_set, value = arena.item(row)
        ensure(condition(is_set), CompileError, cause)
        return value

    def __iter__(self) -> Iterator[str]:
        self._storage.lacking.add(None)
        return iter(list(self._storage.plan.templates))

    def __len__(self) -> int:
        return len(list(iter(self)))


def as_planned_object(plain: Instance) -> Instance:
    """A new object that has no attributes yet, or the pooled one that an earlier attempt asked for here."""
    trace = current_trace()
    site = plain.kind if trace.hints.growing.get(plain.kind) else Site(trace.site(), plain.kind)
    if not _can_pool(plain.kind):
        return plain
    if not (plan := trace.hints.growing.get(site)):
        trace.container_sites[id(plain.held)] = site
        return plain
    storage = Storage.at(site, plan, innermost_call())
    counter = storage.arenas[_COUNT]
    number = counter.top
    counter.extend_to(sizes.plus(number, 1))
    return PooledObject(storage, wrap(number))


def before_linking(holder: Instance, value: object) -> None:
    """Call before an attribute is assigned. Objects that hold their like may make a tree of any depth."""
    trace, kind = current_trace(), holder.kind
    things = value if type(value) is list else [value]
    if (
        trace.open[-1].is_call
        or holder.read is not None
        or kind in trace.hints.growing
        or not _can_pool(kind)
    ):
        return
    if any(isinstance(x, Instance) and x.kind is kind and x.read is None for x in things):
        # The class stands for all the sites of its objects.
        trace.hints.last_resorts[kind] = kind
        if trace.is_frozen(holder.held):
            plan_at(kind, kind).require(Trait.POOLED)


def _can_pool(kind: type) -> bool:
    """A class that the function defines is another in each attempt, so it can have no plan."""
    return is_plain(kind) and kind not in LOCAL_CLASSES


CLASSES[object] = PooledObject
