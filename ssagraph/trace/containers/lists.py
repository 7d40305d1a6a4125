"""A list whose length only a run knows, and the array that NumPy makes of it."""

from __future__ import annotations

import copy
import functools
import itertools
from collections.abc import Hashable, Iterable, Sequence
from typing import Self

import numpy as np

from ssagraph.errors import CompileError
from ssagraph.ir import Operand, Span, Type, same, type_of
from ssagraph.ops import sizes
from ssagraph.ops.gathering import index_get
from ssagraph.ops.markers import stop_gradient
from ssagraph.ops.pointwise import cast
from ssagraph.ops.reductions import sum_
from ssagraph.ops.shapes import reshape, transpose, zeros
from ssagraph.ops.slicing import slice_, span_along
from ssagraph.trace.arrays.cells import Link
from ssagraph.trace.arrays.handles import Array, Boxed, wrap
from ssagraph.trace.flow.emptiness import has_items
from ssagraph.trace.flow.iteration import Indexed
from ssagraph.trace.flow.loops import run_for
from ssagraph.trace.flow.serials import note_copy
from ssagraph.trace.flow.traps import is_foreseen, trap_unless
from ssagraph.trace.state.context import current_trace
from ssagraph.trace.values.forms import Mismatch
from ssagraph.trace.values.operands import assemble, condition

from .arenas import Arena, blocks_of
from .columns import Columns, common_size, positions_of_runs
from .growing import CLASSES, Growing, Storage
from .plans import Trait, plan_at
from .templates import Arrays, Leaf, Numbers, Options, Record, Reference, Template, assembled, nodes


class GrowingList(Growing):
    STORES = ("items",)

    def __init__(self, storage: Storage, number: object = None) -> None:
        super().__init__(storage, number)
        self.store = self.stores["items"]
        # Whether it holds only what is appended to a list of the caller's, and so cannot be read.
        self.is_tail = False

    @property
    def length(self) -> Operand:
        self.require_whole()
        return self.store.length

    @property
    def template(self) -> Template | None:
        return self.store.arena.template

    @property
    def box(self) -> type[Boxed] | None:
        boxes = (node.box for node in nodes(self.template) if isinstance(node, Arrays))
        return next(filter(None, boxes), None)

    def require_whole(self) -> None:
        """Start the trace again, unless it holds the items that the caller's list came with."""
        if self.is_tail:
            self.plan.require(Trait.READ)

    def clear(self) -> None:
        self.require_whole()
        self.store.narrow(0, 0)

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
        note_copy(theirs, [id(mine)])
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
            if not has_items(length):
                return Array.new(assemble([]))
        return Array.new(_stacked(self.store.arena, self.store.contents(), length))

    def stacks(self) -> list[Array]:
        """For each part of an item, an array with a row for each item."""
        self.require_whole()
        if not all(map(_can_stack, nodes(self.template))):
            self.give_up("passing other than like numbers, arrays and tuples through a derivative or vmap")
        return (
            []
            if self.template is None
            else [Array.new(x) for x in self.store.contents().stacked(self.length)]
        )

    def with_stacks(self, stacks: Sequence[Array], purpose: Hashable) -> object:
        """A new list like it, of the rows of such arrays. They may have more axes, or fewer."""
        template, kinds = self.template, self.store.arena.leaves
        if template is None:
            return []

        def part(leaf: Leaf, stack: Array, position: Operand) -> object:
            row = slice_(stack.read(), span_along(stack.sizes, 0, position))
            if isinstance(leaf, Numbers) and type_of(row) == Type(leaf.dtype):
                return wrap(cast(row, to=leaf.form.storage))
            return Array.new(row) if type_of(row).shape else wrap(row)

        def item(position: Operand) -> object:
            return assembled(template, map(part, kinds, stacks, itertools.repeat(position)))

        other = new_list((purpose, template, *(len(stack.sizes) for stack in stacks)), self)
        run_for(Indexed(stacks[0].sizes[0], item), lambda item: other.append(item))
        return other

    def as_index(self) -> Array:
        if self.template is None and same(self.length, 0):
            return Array.new(assemble([], int))
        items = _unless_none(self.template)
        if not (isinstance(items, Numbers) and items.dtype.kind in "biu"):
            self.give_up("using it as an index")
        return Array.new(_stacked(self.store.arena, self.store.contents(), self.length))


CLASSES[list] = GrowingList


def new_list(purpose: Hashable, source: Growing) -> GrowingList:
    """An empty list that is made here for the items of `source`, which gives up if this one has."""
    site = current_trace().site(), purpose
    try:
        return GrowingList.create(site, plan_at(site, list))
    except Mismatch as mismatch:
        source.give_up(str(mismatch) or "this use of its items")


def _can_stack(node: Template) -> bool:
    if isinstance(node, Numbers):
        return all(type_.dtype == node.dtype for type_ in node.types)
    if isinstance(node, Arrays):
        return not (node.is_ragged or node.box)
    return isinstance(node, Record) and issubclass(node.kind, tuple) and bool(node.fields)


def _unless_none(template: Template | None) -> Template | None:
    """That of the value, for items that are a value or None."""
    if isinstance(template, Options) and template.labels == (None,) and template.value:
        return template.value
    return template


def _stacked(arena: Arena, columns: Columns, length: Operand) -> Operand:
    """What `np.array` makes of some rows. As for any list, that takes only the values of Tensors."""
    stacks = zip(columns.leaves, columns.stacked(length), strict=True)

    def stack(template: Template | None) -> Operand:
        if (value := _unless_none(template)) is not template and not is_foreseen(Options):
            _, tags = next(stacks)
            refusal = CompileError("an array of a list that holds None is not supported", "Leave None out.")
            trap_unless(condition(wrap(sum_(tags, axes=(0,))) == 0), refusal, Options)
            return stack(value)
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
        if not has_items(width):
            return zeros(Type(np.dtype(float), (length, 0)))
    flat = _stacked(pool, pool.columns.gathered(positions_of_runs(starts, width)), sizes.times(length, width))
    return reshape(flat, (length, width, *type_of(flat).shape[1:]))
