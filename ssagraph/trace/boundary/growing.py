"""Containers that change in a loop, or under a branch, without anything being unrolled.

`plans.py` says when one stands for a plain container. `library.stdlib` gives them their methods.
"""

from __future__ import annotations

import copy
import dis
import functools
import sys
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import Any, ClassVar, NoReturn, Self

import numpy as np

from ssagraph.errors import CompileError
from ssagraph.ir import Operand, Region, Span, Type, Value, same, type_of
from ssagraph.ops import sizes
from ssagraph.ops.checks import ensure
from ssagraph.ops.gathering import index_get
from ssagraph.ops.markers import stop_gradient
from ssagraph.ops.shapes import reshape, transpose, zeros
from ssagraph.trace.arrays.cells import Link
from ssagraph.trace.arrays.handles import Array, Boxed, TracedSequence, wrap
from ssagraph.trace.flow.iteration import Indexed
from ssagraph.trace.flow.loops import run_for
from ssagraph.trace.flow.traps import speculate
from ssagraph.trace.objects import containers
from ssagraph.trace.state.context import Construct, Retry, current_trace
from ssagraph.trace.values.forms import Mismatch
from ssagraph.trace.values.operands import assemble

from .columns import Columns, common_size, positions_of_runs
from .exports import Reader, export_store
from .plans import Plan, Trait, plan_at, share_pool, site_of
from .results import Exporter, Maker, Run
from .stores import Arena, PooledStore, Store, blocks_of
from .templates import Arrays, Numbers, Options, Record, Reference, Template, nodes

# What stands for each kind of plain container, and under `object` for the user's objects.
CLASSES: dict[type, Any] = {}
_EMPTY_ARRAY = "an array made from an empty list has another type than one made from its items"


class Storage(containers.Storage):
    """An arena for each of the stores that a container is made of."""

    call: Construct

    def __init__(self, site: Hashable, plan: Plan, call: Construct) -> None:
        self.site, self.plan, self.kind, self.call = site, plan, plan.kind, call
        self.is_pool = Trait.POOLED in plan.traits
        self.is_outside = False
        # Of a pool that starts with copies of the caller's containers: the read of the list of those.
        self.originals: int | None = None
        # Of a defaultdict, once one has been made.
        self.factories: list[object] = []
        # Of objects: the attributes that they have been taken to lack, with None for all others.
        self.lacking: set[str | None] = set()
        self._is_exporting = False
        self._stand_in = CLASSES.get(plan.kind) or CLASSES[object]
        self.arenas = {name: Arena(plan, name, call, self._follow) for name in self._stand_in.STORES}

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

    def export(self, exporter: Exporter) -> Maker:
        """How a run gives the function from a number to a plain container."""
        if self._is_exporting:
            self.plan.give_up("returning one that holds its like")
        self._is_exporting = True
        example = self._stand_in(self, 0 if self.is_pool else None)
        build, makers = example.builder(exporter)
        self._is_exporting, originals = False, self.originals

        def make(run: Run) -> Callable[[Any], object]:
            readers = [make_reader(run) for make_reader in makers]
            made: Any = {} if originals is None else dict(enumerate(run.reads[originals]))  # type: ignore[arg-type]

            def container(number: int | None) -> object:
                if number not in made:
                    made[number] = build(run, *[read(number) for read in readers])
                return made[number]

            return container

        return make

    def export_one(self, number: object, exporter: Exporter) -> Maker:
        make, make_number = exporter.maker(self), exporter.maker(number)
        return lambda run: make(run)(make_number(run))

    def _follow(self, reference: Reference, number: object) -> object:
        try:
            share_pool(reference.kind, [reference.site])
        except Mismatch as mismatch:
            self.plan.give_up(str(mismatch) or "holding such containers")
        pool = Storage.at(reference.site, plan_at(reference.site, reference.kind), self.call)
        return pool._stand_in(pool, number)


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
            isinstance(x, (Numbers, Options)) or (isinstance(x, Record) and issubclass(x.kind, tuple))
            for x in self._templates()
        )

    def load(self, plain: Any) -> None:
        """Start with what a plain container holds."""
        raise NotImplementedError

    def builder(self, exporter: Exporter) -> tuple[Callable[..., object], list[Reader]]:
        """What makes the plain container from a run and what these readers give."""
        raise NotImplementedError

    def export(self, exporter: Exporter) -> Maker:
        return self.storage.export_one(self.number, exporter)

    def snapshot(self) -> tuple[list[Operand], Callable[[Sequence[Operand]], object]]:
        region = Region()
        make = self.export(Exporter(region, {}, {}))
        return region.results, lambda values: make(Run([], [], list(values)))

    def write_back(self, exporter: Exporter) -> tuple[Callable[..., None], Maker]:
        """For one of the caller's: what takes the original and its new contents, and how to make those."""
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


class GrowingList(Growing):
    STORES = ("items",)

    def __init__(self, storage: Storage, number: object = None) -> None:
        super().__init__(storage, number)
        self.store = self.stores["items"]
        # Whether it holds only what is appended to a list of the caller's, and so cannot be read.
        self.is_tail = False

    @property
    def length(self) -> Operand:
        return (
            self.give_up("any use but appending to the caller's list") if self.is_tail else self.store.length
        )

    @property
    def template(self) -> Template | None:
        return self.store.arena.template

    @property
    def box(self) -> type[Boxed] | None:
        boxes = (node.box for node in nodes(self.template) if isinstance(node, Arrays))
        return next(filter(None, boxes), None)

    def with_boxes_open(self) -> Self:
        opened = copy.copy(self)
        opened.store = copy.copy(self.store)
        opened.store.arena = self.store.arena.without_boxes()
        return opened

    def item(self, position: Operand, *, is_leaving: bool = False) -> object:
        return self.store.item(position, is_leaving=is_leaving)

    def take(self) -> Indexed:
        return self.watched(self.length, self.item, lambda: self.length)

    def load(self, plain: Iterable[object]) -> None:
        self.store.append_all(list(plain))

    def append(self, item: object) -> None:
        self.store.append(self.store.arena.take_in(item))

    def assign(self, position: Operand, item: object) -> None:
        if not self.store.holds_at(position, item):
            self.store.assign(position, self.store.arena.take_in(item))

    def arrange(self, *spans: Span) -> None:
        """Hold just these runs of its items, in this order."""
        count = functools.reduce(sizes.plus, [span.size for span in spans])
        self.store.replace(count, functools.reduce(Columns.joined, map(self.store.selected, spans)))

    def permute(self, positions: Operand) -> None:
        """Hold just the items at a vector of positions."""
        if self.template is not None:
            self.store.replace(type_of(positions).shape[0], self.store.contents().gathered(positions))

    def drop(self, position: Operand, count: Operand) -> None:
        """Remove a run of items. Those after it move, unless it starts the list."""
        after = sizes.plus(position, count)
        rest = Span(after, sizes.minus(self.length, after))
        if same(position, 0):
            return self.store.narrow(after, rest.size)
        tail = None if same(rest.size, 0) else self.store.selected(rest)
        self.store.narrow(0, position)
        if tail is not None:
            self.store.extend(rest.size, tail)

    def part(self, span: Span) -> GrowingList:
        """A new list of some of its items."""
        other = new_list("a part", self)
        mine, theirs = self.store.arena, other.store.arena
        theirs.widen(theirs.covering(lambda: self.template))
        if other.template != self.template or (other.storage.is_pool and mine.is_ragged):
            rows = Indexed(span.size, lambda k: self.item(sizes.plus(span.start, sizes.times(k, span.step))))
            run_for(rows, lambda item: other.append(item))
            return other
        columns = self.store.selected(span)
        theirs.note_shapes(columns.shapes)
        theirs.note_repeats(not mine.are_distinct or mine is theirs)
        for leaf, new, old in zip(columns.leaves, columns.vectors, mine.columns.vectors, strict=True):
            new[0].cell.link(old[0].cell, Link(overlaps=isinstance(leaf, Arrays)))
        other.store.replace(span.size, columns)
        return other

    def as_array(self, *, has_dtype: bool = False) -> Array:
        length, template = self.length, self.template
        if template is None:
            return Array.new(assemble([]))
        if not isinstance(template, Numbers) or not (has_dtype or template.dtype == float):
            if not _has_items(length):
                return Array.new(assemble([]))
        return Array.new(_stacked(self.store.arena, self.store.contents(), length))

    def as_index(self) -> Array:
        if self.template is None and same(self.length, 0):
            return Array.new(assemble([], int))
        is_whole = isinstance(self.template, Numbers) and self.template.dtype.kind in "biu"
        return self.as_array(has_dtype=True) if is_whole else self.give_up("using it as an index")

    def builder(self, exporter: Exporter) -> tuple[Callable[..., object], list[Reader]]:
        return lambda _, items: items, [export_store(self.store, exporter)]

    def write_back(self, exporter: Exporter) -> tuple[Callable[..., None], Maker]:
        return list.extend if self.is_tail else _refill, self.export(exporter)


CLASSES[list] = GrowingList


def innermost_call() -> Construct:
    return next(construct for construct in reversed(current_trace().open) if construct.is_call)


def new_list(purpose: str, source: Growing) -> GrowingList:
    """An empty list that is made here for the items of `source`, which gives up if this one has."""
    site = current_trace().site(), purpose
    try:
        return GrowingList.create(site, plan_at(site, list))
    except Mismatch as mismatch:
        source.give_up(str(mismatch) or "this use of its items")


def iterate(sequence: Indexed) -> Iterator[object]:
    """For the `__iter__` of a sequence of unknown length. `a, b = sequence` says what that must be."""
    caller = sys._getframe(2)
    opcode, count = caller.f_code.co_code[caller.f_lasti : caller.f_lasti + 2]
    if dis.opname[opcode] != "UNPACK_SEQUENCE":
        return Indexed.__iter__(sequence)
    rows, message = sequence.take(), f"wrong number of values to unpack (expected {count}, got {{}})"
    ensure(sizes.is_equal(rows.length, count), ValueError, message, rows.length)
    return map(rows.item, range(count))


def _has_items(length: Operand) -> bool:
    """The array of an empty list is a vector of floats, so it needs a program of its own."""
    has_items = sizes.is_at_most(1, length)
    if not isinstance(has_items, Value):
        return bool(has_items)
    refusal = CompileError(_EMPTY_ARRAY, "Test for that case, or give the array a dtype.")
    return speculate(has_items, refusal, "items", usually=True)


def _refill(original: Any, items: list[object]) -> None:
    original.clear()
    original.extend(items)


def _stacked(arena: Arena, columns: Columns, length: Operand) -> Operand:
    """What `np.array` makes of some rows. As for any list, that takes only the values of Tensors."""
    stacks = zip(columns.leaves, columns.stacked(length), strict=True)

    def stack(template: Template | None) -> Operand:
        if isinstance(template, Record) and issubclass(template.kind, (tuple, list)) and template.fields:
            by_field = assemble([Array.new(stack(inner)) for inner in template.fields])
            return transpose(by_field, axes=(1, 0, *range(2, type_of(by_field).rank)))
        if isinstance(template, Reference) and template.kind is list:
            return _nested(arena.follow(template, 0).store.arena, next(stacks)[1], length)
        if not isinstance(template, (Numbers, Arrays)):
            arena.plan.give_up("making an array of other than numbers, arrays, tuples and lists")
        leaf, values = next(stacks)
        return stop_gradient(values) if isinstance(leaf, Arrays) and leaf.box else values

    return stack(arena.template)


def _nested(pool: Arena, numbers: Operand, length: Operand) -> Operand:
    """The same, for the lists with these numbers in a pool."""
    starts, lengths = (index_get(column[0].read(), (numbers,)) for column in blocks_of(pool).vectors[:2])
    width = common_size(lengths)
    if pool.template is None:
        return zeros(Type(np.dtype(float), (length, 0)))
    if not isinstance(pool.template, Numbers) or pool.template.dtype != float:
        ensure(sizes.is_at_most(1, width), CompileError, f"{_EMPTY_ARRAY}. Test for that case.")
    flat = _stacked(pool, pool.columns.gathered(positions_of_runs(starts, width)), sizes.times(length, width))
    return reshape(flat, (length, width, *type_of(flat).shape[1:]))
