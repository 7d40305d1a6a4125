"""Containers that change in a loop, or under a branch, without anything being unrolled.

`plans.py` says when one stands for a plain container. `library.stdlib` gives them their methods.
"""

from __future__ import annotations

import copy
import dis
import sys
from collections.abc import Callable, Hashable, Iterator
from typing import Any, ClassVar, NoReturn, Self

from ssagraph.ir import Operand
from ssagraph.ops import sizes
from ssagraph.ops.checks import ensure
from ssagraph.trace.arrays.handles import TracedSequence, wrap
from ssagraph.trace.flow.iteration import Indexed
from ssagraph.trace.objects import containers
from ssagraph.trace.state.context import Construct, Retry, current_trace
from ssagraph.trace.values.forms import Mismatch

from .arenas import Arena
from .plans import Plan, Trait, plan_at, share_pool, site_of
from .stores import PooledStore, Store
from .templates import Numbers, Options, Record, Reference, Template, Text, nodes

# What stands for each kind of plain container, and under `object` for the user's objects.
CLASSES: dict[type, Any] = {}


class Storage(containers.Storage):
    """An arena for each of the stores that a container is made of."""

    call: Construct

    def __init__(self, site: Hashable, plan: Plan, call: Construct) -> None:
        self.site, self.plan, self.kind, self.call = site, plan, plan.kind, call
        self.is_pool = Trait.POOLED in plan.traits
        self.is_outside = False
        # Whether it is being exported just now.
        self.is_leaving = False
        # Of a pool that starts with copies of the caller's containers: the read of the list of those.
        self.originals: int | None = None
        # Of a defaultdict, once one has been made.
        self.factories: list[object] = []
        # Of objects: the attributes that they have been taken to lack, with None for all others.
        self.lacking: set[str | None] = set()
        self.stand_in = CLASSES.get(plan.kind) or CLASSES[object]
        self.arenas = {name: Arena(plan, name, call, self._follow) for name in self.stand_in.STORES}

    @staticmethod
    def at(site: Hashable, plan: Plan, call: Construct) -> Storage:
        """A new one, or the pool for this call."""
        pools = current_trace().pools
        if Trait.POOLED not in plan.traits:
            return Storage(site, plan, call)
        if (plan, call) not in pools:
            pools[plan, call] = Storage(site, plan, call)
        pool: Storage = pools[plan, call]
        return pool

    @property
    def is_alive(self) -> bool:
        return all(current_trace().is_alive(arena.state) for arena in self.arenas.values())

    def arena(self, name: str) -> Arena:
        """That for an attribute of objects."""
        if name not in self.arenas:
            self.arenas[name] = Arena(self.plan, name, self.call, self._follow)
            if not self.lacking.isdisjoint((name, None)):
                self.arenas[name].assume_empty()
        return self.arenas[name]

    def seal(self) -> None:
        """Rule out changes to the items. An empty container can still be made."""
        for name in self.arenas.keys() - {"slots", "tally"}:
            self.arenas[name].is_sealed = True

    def share_with(self, other: object) -> None:
        try:
            share_pool(self.kind, [self.site, other.site if isinstance(other, Storage) else site_of(other)])
            if other is not self:
                raise Mismatch
        except Mismatch as mismatch:
            self.plan.give_up(str(mismatch) or "choosing between it and an object of another kind")

    def _follow(self, reference: Reference, number: object) -> object:
        try:
            share_pool(reference.kind, [reference.site])
        except Mismatch as mismatch:
            self.plan.give_up(str(mismatch) or "holding such containers")
        pool = Storage.at(reference.site, plan_at(reference.site, reference.kind), self.call)
        return pool.stand_in(pool, number)


class Growing(Indexed, TracedSequence, containers.TracedContainer):
    # The names of the stores that it is made of.
    STORES: ClassVar[tuple[str, ...]]
    storage: Storage

    def __init__(self, storage: Storage, number: object = None) -> None:
        containers.TracedContainer.__init__(self, storage, number)
        self.kind, self.plan = storage.kind, storage.plan
        self.stores = {
            name: Store(arena) if number is None else PooledStore(arena, number)
            for name, arena in storage.arenas.items()
        }

    @classmethod
    def create(cls, site: Hashable, plan: Plan) -> Self:
        """An empty one."""
        storage = Storage.at(site, plan, innermost_call())
        # The stores of a pool are all numbered alike.
        numbers = [wrap(PooledStore.allocate(arena)) for arena in storage.arenas.values() if storage.is_pool]
        return cls(storage, *numbers[:1])

    @property
    def states(self) -> list[object]:
        """The holders of the places that a change to it is made in."""
        return [arena.state for arena in self.storage.arenas.values()]

    @property
    def holds_only_values(self) -> bool:
        """Whether Python could change none of its items."""
        return all(
            isinstance(x, (Numbers, Options, Text)) or (isinstance(x, Record) and issubclass(x.kind, tuple))
            for x in self._templates()
        )

    def load(self, plain: Any) -> None:
        """Start with what a plain container holds."""
        raise NotImplementedError

    def copied_state(self, copy_of: Callable[[object], Callable[[Any], Any]]) -> Callable[[Any], Growing]:
        """How to make it again outside a staged call, given how to make each part of its state."""
        if self.number is not None or any(isinstance(x, Reference) for x in self._templates()):
            self.give_up("passing containers inside containers out of a derivative")
        makers = {name: copy_of(arena.state) for name, arena in self.storage.arenas.items()}

        def make(leaves: object) -> Growing:
            storage = copy.copy(self.storage)
            storage.arenas = {name: x.with_state(makers[name](leaves)) for name, x in storage.arenas.items()}
            return type(self)(storage)

        return make

    def __iter__(self) -> Iterator[object]:
        return iterate(self)

    def give_up(self, operation: str) -> NoReturn:
        self.plan.give_up(operation)

    def watched(
        self, length: Operand, item: Callable[[Operand], object], now: Callable[[], Operand]
    ) -> Indexed:
        """For a loop. If a length may change in that, the loop must ask `now` before each item."""
        site, versions, is_asked = current_trace().site(), self._versions(), False

        def checked_item(position: Operand) -> object:
            if not is_asked and any(a is not b for a, b in zip(versions, self._versions(), strict=True)):
                if site in self.plan.changing_loops:
                    self.give_up("changing it in such a loop over it")
                self.plan.changing_loops.add(site)
                raise Retry
            return item(position)

        def ask() -> Operand:
            nonlocal is_asked
            is_asked = True
            return now()

        return Indexed(length, checked_item, ask if site in self.plan.changing_loops else None)

    def _versions(self) -> list[object]:
        return [store.version for store in self.stores.values()]

    def _templates(self) -> list[Template]:
        return [node for arena in self.storage.arenas.values() for node in nodes(arena.template)]


def innermost_call() -> Construct:
    return next(construct for construct in reversed(current_trace().open) if construct.is_call)


def iterate(sequence: Indexed) -> Iterator[object]:
    """For the `__iter__` of a sequence of unknown length. `a, b = sequence` says what that must be."""
    caller = sys._getframe(2)
    opcode, count = caller.f_code.co_code[caller.f_lasti : caller.f_lasti + 2]
    if dis.opname[opcode] != "UNPACK_SEQUENCE":
        return Indexed.__iter__(sequence)
    rows, message = sequence.take(), f"wrong number of values to unpack (expected {count}, got {{}})"
    ensure(sizes.is_equal(rows.length, count), ValueError, message, rows.length)
    return map(rows.item, range(count))
