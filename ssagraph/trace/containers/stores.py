"""Sequences of items whose length only a run knows. Lists, dicts and sets are made of these.

A store has columns of its own, or a block of rows in those of a pool. There it is known by a number, which
can be an item of another store, or be chosen by a branch. A full block moves to the end of the pool, with
twice the room.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from ssagraph.ir import Operand, Span, is_literal, same, type_of
from ssagraph.ops import sizes
from ssagraph.trace.arrays.handles import Array, wrap
from ssagraph.trace.flow.branches import choose
from ssagraph.trace.values.operands import integer

from .arenas import EXTENT, TOP, UNLIKE_ITEMS, Arena, blocks_of
from .columns import Columns, no_rows, of_literals, of_numbers
from .plans import Trait
from .templates import (
    SHORT,
    Numbers,
    join,
    template_of,
)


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
        return self.arena.state[EXTENT]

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
            self.arena.plan.give_up(UNLIKE_ITEMS)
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
        start, length = self.arena.state[EXTENT]
        return integer(start), integer(length)

    def _row(self, position: Operand) -> Operand:
        return sizes.plus(self._extent()[0], position)

    def _hold(self, start: Operand, length: Operand, columns: Columns) -> None:
        self.arena.set(EXTENT, (wrap(start), wrap(length)))
        self.arena.hold(columns)


class PooledStore(Store):
    def __init__(self, arena: Arena, number: object) -> None:
        super().__init__(arena)
        self._number = number

    @staticmethod
    def allocate(arena: Arena) -> Operand:
        """The number of a new, empty one."""
        blocks = blocks_of(arena)
        arena.set(EXTENT, blocks.with_row([0, 0, 0]).vectors)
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
            arena.set(TOP, wrap(sizes.plus(top, room)))
            return wrap(top), wrap(sizes.plus(top, room))

        fits = wrap(sizes.is_at_most(sizes.plus(start, length), end))
        start, end = map(integer, choose(fits, lambda: (wrap(start), wrap(end)), move))
        self._set_block(start, length, end)

    def _block(self) -> list[Operand]:
        return [sizes.larger(integer(x), 0) for x in blocks_of(self.arena).row(integer(self._number))]

    def _set_block(self, *block: Operand) -> None:
        self.arena.require_unsealed()
        blocks = blocks_of(self.arena).with_row(list(map(wrap, block)), integer(self._number))
        self.arena.set(EXTENT, blocks.vectors)

    def _extent(self) -> tuple[Operand, Operand]:
        start, length, _ = self._block()
        return start, length


def is_same_view(array: Array, other: object) -> bool:
    return isinstance(other, Array) and other.cell is array.cell and other.view == array.view
