"""Sequences of items whose length only a run knows. Lists, dicts and sets are made of these.

A store has columns of its own, or a block of rows in those of a pool. There it is known by a number, which
can be an item of another store, or be chosen by a branch. A full block moves to the end of the pool, with
twice the room.
"""

from __future__ import annotations

import copy
import functools
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NoReturn
from weakref import WeakSet

from ssagraph.ir import INT, Operand, Scope, Shape, Span, Value, current_builder, is_literal, same, type_of
from ssagraph.ops import sizes
from ssagraph.trace.arrays import layout
from ssagraph.trace.arrays.cells import Cell
from ssagraph.trace.arrays.handles import Array, Boxed, wrap
from ssagraph.trace.flow.branches import choose
from ssagraph.trace.flow.failures import Unreachable
from ssagraph.trace.objects.containers import TracedContainer
from ssagraph.trace.objects.places import Entry
from ssagraph.trace.state.context import Construct, Retry, current_trace
from ssagraph.trace.values.forms import Mismatch, contents_of, items_of, kind_of
from ssagraph.trace.values.operands import integer

from .columns import Columns, no_rows, of_literals, of_numbers
from .plans import Plan, Trait, share_pool, site_of
from .templates import (
    INTS,
    SHORT,
    Arrays,
    Numbers,
    Record,
    Reference,
    Template,
    assembled,
    inside,
    join,
    leaves,
    nodes,
    parts_of,
    template_of,
    with_arrays,
)

# The keys of an arena's state, which are also what messages call them.
_ROWS, _EXTENT, _TOP = "a container", "the length of a container", "the size of a pool"
# A block has where its items start, how many they are, and where its room ends.
_BLOCK = [INTS] * 3
_UNLIKE_ITEMS = "holding items of unlike kinds, dtypes or ranks"


class Arena:
    """The columns under one store or under a pool of them, and what is known of the items there."""

    def __init__(self, plan: Plan, name: str, call: Construct, follow: Callable[..., Any]) -> None:
        """It lasts no longer than `call`. `follow` gives the container for a `Reference` and a number."""
        self.plan, self.name, self.call, self.follow = plan, name, call, follow
        is_pooled = Trait.POOLED in plan.traits
        self._scope: Scope | None = call.scope if is_pooled else current_builder().scope
        self._first_newer_value = 0 if is_pooled else Value(INT).serial
        self._stored: WeakSet[Cell] = WeakSet()
        # Whether no array, and no record that Python could change, is in it twice.
        self.are_distinct = True
        # Whether it holds a copy of something of the caller's, who would not see a change.
        self.is_sealed = False
        # In a dict, so that loops and branches carry each entry as a place.
        self.state: dict[str, Any] = {_EXTENT: (0, 0), _TOP: 0}
        with current_builder().inside(self._scope):
            self.state |= {_EXTENT: no_rows(_BLOCK)} if is_pooled else {}
        self._lay_out(plan.templates.get(name))
        current_trace().note_birth(self.state, call if is_pooled else None)

    @property
    def template(self) -> Template | None:
        """None if it is always empty. Until that is relied on, the first item needs no new attempt."""
        self.assume_empty()
        return self._template

    def assume_empty(self) -> None:
        """If it has no template, then getting one must start the trace again."""
        self._scope = None

    @property
    def is_ragged(self) -> bool:
        return _is_ragged(self.template)

    @property
    def columns(self) -> Columns:
        self.assume_empty()
        shapes = [shape for shape in self._shapes if shape is not None]
        if len(shapes) < len(self.leaves):
            self._make_ragged()
        return Columns(self.leaves, shapes, self.state[_ROWS], self.name in self.plan.written)

    def set(self, key: str, contents: object) -> None:
        current_trace().record(Entry(self.state, key), key)
        self.state[key] = contents

    @property
    def top(self) -> Operand:
        """How many rows a pool has."""
        return integer(self.state[_TOP])

    def extend_to(self, count: Operand) -> None:
        """Have at least so many rows, of which the new ones hold zeros."""
        missing = sizes.larger(sizes.minus(count, self.top), 0)
        self.hold(self.columns.padded(missing))
        self.set(_TOP, wrap(sizes.plus(self.top, missing)))

    def without_boxes(self) -> Arena:
        """The same rows, read as arrays where they are Tensors."""
        opened = copy.copy(self)
        opened._template = with_arrays(self.template, lambda leaf: replace(leaf, box=None))
        opened.leaves = leaves(opened.template)
        return opened

    def with_state(self, state: dict[str, Any]) -> Arena:
        other = copy.copy(self)
        other.state, other._scope = state, None
        return other

    def hold(self, columns: Columns) -> None:
        self.require_unsealed()
        self.set(_ROWS, columns.vectors)

    def require_unsealed(self) -> None:
        if self.is_sealed:
            self.plan.give_up("changing a container that stands for a copy of the caller's")

    def covering(self, other: Callable[[], Template | None]) -> Any:
        try:
            return join(self._template, other())
        except Mismatch as mismatch:
            self.plan.give_up(str(mismatch) or _UNLIKE_ITEMS)

    def widen(self, template: Template | None) -> None:
        """Have this template, for which the trace may have to start again."""
        if template == self._template:
            return
        trace, plan = current_trace(), self.plan
        is_plain = Trait.POOLED not in plan.traits
        if any(isinstance(x, Arrays) and x.box and (x.is_ragged or not is_plain) for x in leaves(template)):
            plan.give_up("holding Tensors whose shapes differ, or holding them inside another container,")
        plan.templates[self.name] = template
        if _is_ragged(template) and is_plain and not trace.is_carried(self.state):
            # The loop that made it grow may have been unrolled since, and then each array can keep its shape.
            plan.reconsider()
        elif self._template is None and self._scope is not None:
            return self._lay_out(template)
        raise Retry

    def take_in(self, item: object) -> list[Any]:
        """The parts of an item that is about to be stored."""
        self.widen(self.covering(lambda: template_of(item)))
        try:
            parts = parts_of(item, self.template)
        except Mismatch:
            self.plan.give_up("holding a container of the caller's")
        self.note_shapes([part.sizes if isinstance(part, Array) else None for part in parts])
        for thing in inside(item):
            if isinstance(thing, Array):
                self._note_array(thing)
            elif isinstance(thing, TracedContainer) and thing.storage.call is not self.call:
                self.plan.give_up("holding a container from across a derivative")
            elif items_of(thing) is not None and not isinstance(thing, (tuple, Boxed)):
                self.note_repeats(not current_trace().is_of_this_iteration(contents_of(thing)))
                self._freeze(thing)
        return parts

    def note_repeats(self, may_repeat: bool) -> None:
        self.are_distinct &= not may_repeat
        if self.name in self.plan.written:
            self._allow_writes()

    def note_shapes(self, shapes: Sequence[Shape | None]) -> None:
        """Those of the parts of an item. Unless they are ragged, all arrays of a leaf must agree."""
        for k, (leaf, shape) in enumerate(zip(self.leaves, shapes, strict=True)):
            if shape is not None and _fixed_shape(leaf) is None:
                if self._shapes[k] not in (None, shape) or not all(map(self._lasts, shape)):
                    self._make_ragged()
                self._shapes[k] = shape

    def item(self, row: Operand, *, is_leaving: bool = False) -> Any:
        if self.template is None:
            raise Unreachable
        parts = list(self.columns.row(row, is_leaving=is_leaving))
        for part in parts:
            if isinstance(part, Array):
                part.cell.before_refusing_write = self._allow_writes
        return assembled(self.template, iter(parts), self._finish)

    def _lay_out(self, template: Template | None) -> None:
        assert self._scope is not None
        self._template, self.leaves = template, leaves(template)
        self._shapes: list[Shape | None] = list(map(_fixed_shape, self.leaves))
        with current_builder().inside(self._scope):
            self.state[_ROWS] = no_rows(self.leaves)

    def _finish(self, template: Record | Reference, made: object) -> object:
        if isinstance(template, Reference):
            return self.follow(template, made)
        if not issubclass(template.kind, tuple):
            current_trace().container_sites[id(contents_of(made))] = next(iter(template.sites), None)
            self._freeze(made)
        return made

    def _note_array(self, array: Array) -> None:
        if not (
            len(array.sizes) <= 1 or array.layout is None or layout.is_contiguous(array.sizes, array.layout)
        ):
            self.plan.give_up("holding an array that is not contiguous")
        is_own = any(array.cell is column[0].cell for column in self.state[_ROWS])
        self.note_repeats(is_own or array.cell.outlives_iteration or array.cell in self._stored)
        self._stored.add(array.cell)

    def _freeze(self, record: object) -> None:
        """The columns hold a copy, which would miss a change. One moves the record's site to a pool."""

        def move_to_pool(_: object) -> NoReturn:
            self.plan.templates.pop(self.name, None)
            try:
                share_pool(kind_of(record), [site_of(record)])
            except Mismatch as mismatch:
                self.plan.give_up(str(mismatch) or f"changing a {kind_of(record).__name__} in it")
            self.plan.give_up(f"changing a {kind_of(record).__name__} in it")

        current_trace().freeze(contents_of(record), move_to_pool)

    def _allow_writes(self) -> None:
        self.require_unsealed()
        if not self.are_distinct:
            self.plan.give_up("writing to an array that may be in it twice")
        if self.name not in self.plan.written:
            self.plan.written.add(self.name)
            raise Retry

    def _make_ragged(self) -> None:
        self.widen(with_arrays(self.template, lambda leaf: replace(leaf, is_ragged=None in leaf.shape)))

    def _lasts(self, size: Operand) -> bool:
        """Whether a size is the same for every item, and is still in scope wherever the arena is."""
        is_input = size in current_trace().open[0].scope.region.params
        return not isinstance(size, Value) or size.serial < self._first_newer_value or is_input


class Store:
    """One with columns of its own. Items leave either end without the others moving."""

    def __init__(self, arena: Arena) -> None:
        self.arena = arena

    @property
    def length(self) -> Operand:
        return 0 if self.arena.template is None else self._extent()[1]

    @property
    def version(self) -> object:
        """Another object once its length may have changed."""
        return self.arena.state[_EXTENT]

    def item(self, position: Operand, *, is_leaving: bool = False) -> Any:
        return self.arena.item(self._row(position), is_leaving=is_leaving)

    def parts(self, position: Operand) -> list[Any]:
        return list(self.arena.columns.row(self._row(position)))

    def contents(self) -> Columns:
        is_whole = same(self._extent()[0], 0) and Trait.POOLED not in self.arena.plan.traits
        return self.arena.columns if is_whole else self.selected(Span(0, self.length))

    def selected(self, span: Span) -> Columns:
        if same(self.length, 0):
            return replace(self.arena.columns, vectors=no_rows(self.arena.leaves))
        return self.arena.columns.selected(span._replace(start=self._row(span.start)))

    def holds_at(self, position: Operand, item: object) -> bool:
        """Whether an array is the one at a position, which `items[k] += x` assigns after writing it."""
        if not isinstance(item, Array) or self.arena.name not in self.arena.plan.written:
            return False
        return is_same_view(item, self.item(position))

    def assign(self, position: Operand, parts: Sequence[object]) -> None:
        self.arena.hold(self.arena.columns.with_row(parts, self._row(position)))

    def append(self, parts: Sequence[object]) -> None:
        start, length = self._extent()
        self._hold(start, sizes.plus(length, 1), self.arena.columns.with_row(parts))

    def extend(self, count: Operand, rows: Columns) -> None:
        start, length = self._extent()
        self._hold(start, sizes.plus(length, count), self.arena.columns.joined(rows))

    def replace(self, count: Operand, rows: Columns) -> None:
        self._hold(0, count, rows)

    def fill(self, example: object, values: Operand) -> None:
        """Hold just the numbers in a vector, each with the type of `example`."""
        self.arena.take_in(example)
        if not isinstance(leaf := self.arena.template, Numbers):
            self.arena.plan.give_up(_UNLIKE_ITEMS)
        self.replace(type_of(values).shape[0], of_numbers(leaf, values, example))

    def append_all(self, items: Sequence[object]) -> None:
        """A long run of constants is one operation."""
        if not items:
            return None
        arena, is_run = self.arena, len(items) > SHORT and all(map(is_literal, items))
        examples = {type(item): item for item in items}.values() if is_run else items
        arena.widen(arena.covering(lambda: functools.reduce(join, map(template_of, examples), None)))
        if is_run and isinstance(arena.template, Numbers):
            return self.extend(len(items), of_literals(arena.template, items))
        for item in items:
            self.append(arena.take_in(item))
        return None

    def narrow(self, first: Operand, count: Operand) -> None:
        """Keep just a run of the items, where they are."""
        (start, length), columns = self._extent(), self.arena.columns
        if same(count, 0):
            return self._hold(0, 0, replace(columns, vectors=no_rows(columns.leaves)))
        if sizes.is_equal(end := sizes.plus(first, count), length) is not True:
            columns = columns.shortened(sizes.plus(start, end))
        self._hold(sizes.plus(start, first), count, columns)

    def _extent(self) -> tuple[Operand, Operand]:
        start, length = self.arena.state[_EXTENT]
        return integer(start), integer(length)

    def _row(self, position: Operand) -> Operand:
        return sizes.plus(self._extent()[0], position)

    def _hold(self, start: Operand, length: Operand, columns: Columns) -> None:
        self.arena.set(_EXTENT, (wrap(start), wrap(length)))
        self.arena.hold(columns)


class PooledStore(Store):
    def __init__(self, arena: Arena, number: object) -> None:
        super().__init__(arena)
        self._number = number

    @staticmethod
    def allocate(arena: Arena) -> Operand:
        """The number of a new, empty one."""
        blocks = blocks_of(arena)
        arena.set(_EXTENT, blocks.with_row([0, 0, 0]).vectors)
        return blocks.vectors[0][0].sizes[0]

    def append(self, parts: Sequence[object]) -> None:
        length = self.length
        self._resize(sizes.plus(length, 1), kept=length)
        self.assign(length, parts)

    def extend(self, count: Operand, rows: Columns) -> None:
        self._write(self.length, count, rows)

    def replace(self, count: Operand, rows: Columns) -> None:
        self._write(0, count, rows)

    def narrow(self, first: Operand, count: Operand) -> None:
        start, _, end = self._block()
        self._set_block(sizes.plus(start, first), count, end)

    def _write(self, first: Operand, count: Operand, rows: Columns) -> None:
        self._resize(sizes.plus(first, count), kept=first)
        self.arena.hold(self.arena.columns.overwritten(Span(self._row(first), count), rows))

    def _resize(self, length: Operand, kept: Operand) -> None:
        """Give it a length, and keep its first items."""
        arena, (start, _, end) = self.arena, self._block()

        def move() -> tuple[object, object]:
            columns, room = arena.columns, sizes.plus(sizes.times(length, 2), 2)
            top = arena.top
            columns = columns if same(kept, 0) else columns.joined(self.selected(Span(0, kept)))
            arena.hold(columns.padded(sizes.minus(room, kept)))
            arena.set(_TOP, wrap(sizes.plus(top, room)))
            return wrap(top), wrap(sizes.plus(top, room))

        fits = wrap(sizes.is_at_most(sizes.plus(start, length), end))
        start, end = map(integer, choose(fits, lambda: (wrap(start), wrap(end)), move))
        self._set_block(start, length, end)

    def _block(self) -> list[Operand]:
        return [sizes.larger(integer(x), 0) for x in blocks_of(self.arena).row(integer(self._number))]

    def _set_block(self, *block: Operand) -> None:
        self.arena.require_unsealed()
        blocks = blocks_of(self.arena).with_row(list(map(wrap, block)), integer(self._number))
        self.arena.set(_EXTENT, blocks.vectors)

    def _extent(self) -> tuple[Operand, Operand]:
        start, length, _ = self._block()
        return start, length


def is_same_view(array: Array, other: object) -> bool:
    return isinstance(other, Array) and other.cell is array.cell and other.view == array.view


def blocks_of(pool: Arena) -> Columns:
    return Columns(_BLOCK, [()] * len(_BLOCK), pool.state[_EXTENT])


def _fixed_shape(leaf: Numbers | Arrays) -> Shape | None:
    """What `Columns` takes for its shape, unless that has to be learnt from an item."""
    if isinstance(leaf, Numbers) or leaf.is_ragged:
        return ()
    shape = tuple(size for size in leaf.shape if size is not None)
    return shape if shape == leaf.shape else None


def _is_ragged(template: Template | None) -> bool:
    return any(isinstance(node, Arrays) and node.is_ragged for node in nodes(template))
