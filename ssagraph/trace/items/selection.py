"""Makes one stand-in for many like items, from the rows of stacks.

    [(W0, b0), (W1, b1), ...][k]      ->      (stack([W0, W1, ...])[k], stack([b0, b1, ...])[k])

A stack is a copy. The subclasses see to it that no write can tell it from the items.
"""

from __future__ import annotations

import math
from collections.abc import Hashable, Sequence
from contextlib import AbstractContextManager
from types import MethodType
from typing import Any, NoReturn

import numpy as np

from ssagraph.ir import INT, Operand, Shape, Value, is_literal, same, type_of
from ssagraph.ops import sizes
from ssagraph.ops.pointwise import cast
from ssagraph.ops.shapes import constant
from ssagraph.ops.stacking import item_of, stack, window_of
from ssagraph.trace.arrays import layout
from ssagraph.trace.arrays.cells import Cell
from ssagraph.trace.arrays.handles import Array, Scalar, wrap
from ssagraph.trace.arrays.views import View
from ssagraph.trace.objects.standins import Function, Instance
from ssagraph.trace.state.context import current_trace
from ssagraph.trace.state.known import known
from ssagraph.trace.values.forms import ScalarForm
from ssagraph.trace.values.operands import mixes_signs
from ssagraph.trace.values.parts import items_of, rebuild
from ssagraph.trace.values.text import Deferred, RunTimeText

from .likeness import details_of, kind_of_item
from .objects import AnyOf

# Items of different sizes may take this many times their own room.
_MOST_PADDING = 16


class Pool(Cell):
    """The arrays in `members`, as its rows."""

    def __init__(self, members: Sequence[Cell], row: Shape) -> None:
        first = members[0]
        is_dense = layout.is_contiguous(first.type.shape, first.strides)
        strides = layout.dense((len(members), *row)) if is_dense else first.strides and (0, *first.strides)
        super().__init__(stack(tuple(member.read() for member in members), row), strides)
        self.members = members
        current_trace().picked.add(self)


class Selection:
    """Picks from any sequence of like items the one at `position`."""

    # What is unrolled, if text that differs between the items is needed as a string.
    site: Hashable = None

    def __init__(self, position: Operand) -> None:
        self.position = position
        # By the ids of the originals, which are kept alive: each stand-in that is no number.
        self._picked: dict[tuple[int, ...], tuple[Sequence[object], object]] = {}

    def pick(self, items: Sequence[Any]) -> object:
        first = items[0]
        if all(item is first for item in items):
            return first
        key = tuple(map(id, items))
        if key not in self._picked:
            self.require_alike(list(map(kind_of_item, items)))
            self.consider(list(map(details_of, items)))
            self._picked[key] = items, self._pick_alike(items)
        return self._picked[key][1]

    def require_alike(self, kinds: Sequence[Hashable]) -> None:
        if len(set(kinds)) > 1:
            self.unlike(kinds)

    def unlike(self, kinds: Sequence[Hashable]) -> NoReturn:
        raise NotImplementedError

    def give_up(self, cause: str) -> NoReturn:
        raise NotImplementedError

    def consider(self, details: Sequence[Hashable]) -> None:
        """A chance to keep apart the items that differ in their details."""

    def picking(self) -> AbstractContextManager[object]:
        """Goes back to where the position was given."""
        raise NotImplementedError

    def column(self, operands: Sequence[Operand]) -> Operand:
        """The stack of these scalars."""
        raise NotImplementedError

    def row_of(self, cells: Sequence[Cell], row: Shape) -> tuple[Pool, list[int]]:
        """A pool that holds these cells, and the row of each."""
        raise NotImplementedError

    def copied(self, copy: object, originals: Sequence[object]) -> None:
        """Take note of a stand-in for containers or objects."""
        raise NotImplementedError

    def _pick_alike(self, items: Sequence[Any]) -> object:
        first = items[0]
        if is_literal(first) or isinstance(first, Scalar):
            return self._scalar(items)
        if isinstance(first, Array):
            return self._array(items) if first.is_whole else self._view(items)
        if isinstance(first, Function) or (isinstance(first, str) and len(set(items)) == 1):
            return first
        if isinstance(first, str):
            return RunTimeText(Deferred(tuple(items).__getitem__, wrap(self.position)), self.site)
        if isinstance(first, MethodType):
            function: Any = self.pick([x.__func__ for x in items])
            return MethodType(function, self.pick([x.__self__ for x in items]))
        if isinstance(first, Instance):
            copy: object = AnyOf(items, self)
        else:
            copy = rebuild(type(first), {k: self.pick([x[k] for x in items]) for k in items_of(first) or ()})
            if not isinstance(copy, tuple):
                current_trace().picked.add(id(copy))
        self.copied(copy, items)
        return copy

    def _scalar(self, items: Sequence[object]) -> object:
        scalars = [x if isinstance(x, Scalar) else Scalar(x) for x in items]
        form = ScalarForm(frozenset().union(*{x.types for x in scalars}), maybe_unbound=False)
        if len(form.types) == 1:
            return wrap(self._operand([x.stored for x in scalars]))
        # Only a constant can change its dtype without an operation of its own.
        stored = [form.stored(x) if is_literal(x.stored) else x.stored for x in scalars]
        if mixes_signs(form.types) or any(type_of(x).dtype != form.storage.dtype for x in stored):
            self.unlike([x.types for x in scalars])
        value = cast(self._operand(stored), to=form.storage)
        return Scalar(value, form.types, self._operand([x.tag for x in scalars]))

    def _operand(self, operands: Sequence[Operand]) -> Operand:
        first = operands[0]
        if all(same(x, first) for x in operands):
            return first
        if all(type(x) is int for x in operands):
            step = operands[1] - first
            if step and list(operands) == list(range(first, first + step * len(operands), step)):
                return sizes.plus(first, sizes.times(self.position, step))
            rows = constant(value=np.array(operands, INT.dtype))
        else:
            rows = self.column(operands)
        return item_of(rows, self.position, (), weak=type_of(first).weak)

    def _array(self, arrays: Sequence[Array]) -> Array:
        cells = [array.cell for array in arrays]
        if len(set(cells)) == 1:
            current_trace().picked.add(cells[0])
            return Array(cells[0], writable=arrays[0].writable)
        shapes: list[Any] = [cell.type.shape for cell in cells]
        shape = row = shapes[0]
        if len(set(shapes)) > 1:
            shapes = [tuple(map(_constant_size, shape)) for shape in shapes]
            counts = list(map(math.prod, shapes))
            if max(counts) * len(counts) > _MOST_PADDING * sum(counts):
                self.unlike([count == max(counts) for count in counts])
            shape, row = self._numbers(shapes), (max(counts),)
        pool, rows = self.row_of(cells, row)
        view = pool.whole.narrowed(dict(enumerate(window_of(pool.type.shape, self._operand(rows), shape))))
        return Array(pool, view if view.shape == shape else view.reshaped(shape), writable=arrays[0].writable)

    def _view(self, arrays: Sequence[Array]) -> Array:
        """The same view, but for its numbers, of one array or of like ones."""
        whole = {x.cell: Array(x.cell, writable=x.writable) for x in arrays}
        base = self.pick([whole[x.cell] for x in arrays])
        assert isinstance(base, Array)
        current_trace().picked.add(base.cell)
        view: View = self._numbers([x.view for x in arrays])
        return through(base, view)

    def _numbers(self, trees: Sequence[Any]) -> Any:
        """From tuples that differ only in their ints."""
        first = trees[0]
        if isinstance(first, tuple):
            self.require_alike(list(map(len, trees)))
            parts = [self._numbers(column) for column in zip(*trees, strict=True)]
            return getattr(first, "_make", tuple)(parts)
        return first if first is None or isinstance(first, str) else self._operand(trees)


def may_be_picked(thing: object) -> bool:
    """Whether it may be a stand-in, of which it is not known which object it is."""
    trace = current_trace()
    if not isinstance(thing, Array):
        return id(thing) in trace.picked
    cells = {thing.cell, *thing.cell.related}
    return (thing.writable is None and trace.has_copies) or not trace.picked.isdisjoint(cells)


def through(base: Array, view: View) -> Array:
    """A view of an array that may be a view itself."""
    return base.viewed(view if base.is_whole else base.view.followed_by(view, base.sizes))


def _constant_size(size: Operand) -> int:
    """The program then serves for this size alone."""
    number: int = (
        known(wrap(size), "a list of arrays of different sizes") if isinstance(size, Value) else size
    )
    return number
