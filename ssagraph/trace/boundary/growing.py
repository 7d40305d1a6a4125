"""A list that grows in a loop, or under a branch, without anything being unrolled.

A list starts out plain. When an append to it has to cross a loop or a branch, the trace starts again with a
`GrowingList` in its place; and again with a plain one, if that is asked for something that it cannot do.
"""

from __future__ import annotations

import copy
import functools
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, NoReturn, Self, TypeAlias
from weakref import WeakSet

import numpy as np

from ssagraph.errors import CompileError
from ssagraph.ir import INT, Operand, Shape, Span, Value, is_literal, same, type_of
from ssagraph.ops import sizes
from ssagraph.ops.checks import ensure
from ssagraph.ops.markers import stop_gradient
from ssagraph.ops.pointwise import cast
from ssagraph.ops.shapes import transpose
from ssagraph.trace.arrays import layout
from ssagraph.trace.arrays.cells import Cell, Link
from ssagraph.trace.arrays.handles import SCALAR_TYPES, Array, Boxed, Scalar, TracedSequence, wrap
from ssagraph.trace.flow.iteration import Indexed
from ssagraph.trace.flow.mismatches import GiveUpReason
from ssagraph.trace.objects.places import Entry
from ssagraph.trace.state.context import Retry, current_trace
from ssagraph.trace.values.forms import Mismatch
from ssagraph.trace.values.operands import assemble, integer

from .columns import (
    Arrays,
    Numbers,
    Record,
    Template,
    assembled,
    dicts_in,
    joined,
    leaves,
    parts_of,
    selected,
    shortened,
    template_of,
    without_boxes,
)
from .results import Exporter, Run

_STATE = "a list"
# A list of at most this many numbers is better off as that many variables.
_SHORT = 8
_UNLIKE_ITEMS = (
    "holding other than all numbers, all arrays of one dtype and shape, or tuples or dicts of those"
)

Columns: TypeAlias = Sequence[tuple[Array, ...]]


def before_append(plain: list[object], item: object) -> None:
    """Start the trace again if `plain` would be better off growing, and has not tried that."""
    trace = current_trace()
    site = trace.list_sites.get(id(plain))
    if site is not None and site not in trace.hints.growing and trace.is_carried(plain):
        try:
            trace.hints.growing[site] = template_of(item)
        except Mismatch:
            trace.hints.growing[site] = GiveUpReason(_UNLIKE_ITEMS, trace.builder.location)
        else:
            raise Retry


def before_index(plain: object, key: object) -> None:
    """The same, where a run-time index into a long list of numbers would otherwise unroll its loop."""
    if type(plain) is not list or not isinstance(key, Scalar) or len(plain) <= _SHORT:
        return
    if all(is_literal(item) or isinstance(item, Scalar) for item in plain):
        before_append(plain, plain[0])


def new_list(items: list[object], site: Hashable) -> list[object] | GrowingList:
    """`items`, or the growing list that an earlier attempt asked for at this site."""
    trace = current_trace()
    if not trace.hints.growing.get(site):
        trace.list_sites[id(items)] = site
        return items
    growing = GrowingList(site)
    growing.extend(items)
    items.clear()  # Nothing else holds it, and it should keep no array alive.
    return growing


def list_of_numbers(example: object) -> GrowingList | None:
    """An empty list for numbers like this one, unless the one that is made here has given up."""
    trace = current_trace()
    site = trace.site()
    return GrowingList(site) if trace.hints.growing.setdefault(site, template_of(example)) else None


class GrowingList(Indexed, TracedSequence):
    """`library.lists` gives it the methods and operators of a list."""

    kind = list

    def __init__(self, site: Hashable, *, is_tail: bool = False) -> None:
        """With `is_tail` it holds only what is appended to a list of the caller's, and cannot be read."""
        self._site = site
        self._is_tail = is_tail
        self.template: Template = current_trace().hints.growing[site]
        self._first_newer_value = Value(INT).serial
        self._shapes: list[Shape] | None = None
        self._appended: WeakSet[Cell] = WeakSet()
        self._items_are_distinct = True
        # How many items have left by the front, the length, and the columns.
        # In a dict, so that loops and branches carry them as a place.
        self.state: dict[str, Any] = {_STATE: (0, 0, tuple(leaf.empty() for leaf in leaves(self.template)))}
        (current_trace().note_outside if is_tail else current_trace().note_birth)(self.state)

    @property
    def length(self) -> Operand:
        return self.give_up("any use but appending to the caller's list") if self._is_tail else self._get()[1]

    @property
    def box(self) -> type[Boxed] | None:
        return next((leaf.box for leaf in leaves(self.template) if _is_boxed(leaf)), None)

    def with_boxes_open(self) -> Self:
        opened = copy.copy(self)
        opened.template = without_boxes(self.template)
        return opened

    def append(self, item: object) -> None:
        parts = self._taken_in(item)
        start, length, columns = self._get()
        triples = zip(leaves(self.template), columns, parts, strict=True)
        self._set(start, sizes.plus(length, 1), [leaf.appended(column, x) for leaf, column, x in triples])

    def extend(self, items: Iterable[object]) -> None:
        items = list(items)
        if len(items) <= _SHORT or not isinstance(self.template, Numbers) or not all(map(is_literal, items)):
            for item in items:
                self.append(item)
            return
        # A long run of constants is one operation.
        for example in {type(item): item for item in items}.values():
            self._admit(example)
        start, length, (column,) = self._get()
        self._set(start, sizes.plus(length, len(items)), [self.template.extended(column, items)])

    def fill(self, example: object, values: Operand) -> None:
        """Hold just the numbers in a vector, each with the type of `example`."""
        self._admit(example)
        assert isinstance(self.template, Numbers)
        self._set(0, type_of(values).shape[0], [self.template.filled(values, example)])

    def assign(self, position: Operand, item: object) -> None:
        parts = self._taken_in(item)
        start, length, columns = self._get()
        triples = zip(leaves(self.template), columns, parts, strict=True)
        position = sizes.plus(start, position)
        self._set(start, length, [leaf.assigned(column, position, x) for leaf, column, x in triples])

    def insert(self, position: Operand, item: object) -> None:
        """Put an item before the one at a position, which is at most the length."""
        length = self.length
        self.append(item)
        spans = Span(0, position), Span(length, 1), Span(position, sizes.minus(length, position))
        head, new, tail = map(self._selected, spans)
        self._set(0, sizes.plus(length, 1), list(map(joined, map(joined, head, new), tail)))

    def drop(self, position: Operand, count: Operand) -> None:
        """Remove a run of items. Those after it move, unless it starts the list."""
        after, length = sizes.plus(position, count), self.length
        rest = Span(after, sizes.minus(length, after))
        if same(position, 0):
            return self.keep(rest)
        if same(rest.size, 0):
            return self.keep(Span(0, position))
        tail = self._selected(rest)
        self.keep(Span(0, position))
        start, _, head = self._get()
        self._set(start, sizes.minus(length, count), list(map(joined, head, tail)))

    def keep(self, span: Span) -> None:
        """Hold just these of its items. If they are neighbours, none moves."""
        start, length, columns = self._get()
        if not same(span.step, 1) or same(span.size, 0):
            return self._set(0, span.size, self._selected(span))
        end = sizes.plus(span.start, span.size)
        if sizes.is_equal(end, length) is not True:
            pairs = zip(columns, self._item_shapes(), strict=True)
            columns = [shortened(column, sizes.plus(start, end), shape) for column, shape in pairs]
        self._set(sizes.plus(start, span.start), span.size, columns)

    def part(self, span: Span) -> GrowingList:
        """A new list of some of its items. It gives up along with this one."""
        other, columns = copy.copy(self), self._selected(span)
        for leaf, new, old in zip(leaves(self.template), columns, self._get()[2], strict=True):
            if not isinstance(leaf, Numbers):
                new[0].cell.link(old[0].cell, Link(overlaps=True))
        other.state = {_STATE: (0, wrap(span.size), tuple(columns))}
        current_trace().note_birth(other.state)
        return other

    def item(self, position: Operand, *, is_leaving: bool = False) -> object:
        start, _, columns = self._get()
        parts = zip(leaves(self.template), columns, self._item_shapes(), strict=True)
        position = sizes.plus(start, position)
        found = (leaf.item(column, position, shape, is_leaving) for leaf, column, shape in parts)
        item = assembled(self.template, found)
        self._forbid_changes(item)
        return item

    def take(self) -> Indexed:
        state = self.state[_STATE]

        def item(position: Operand) -> object:
            if self.state[_STATE] is not state:
                self.give_up("changing it in a loop over it")
            return self.item(position)

        return Indexed(self.length, item)

    def as_array(self) -> Array:
        length, template = self.length, self.template
        if not isinstance(template, Numbers) or template.dtype != float:
            cause = "an array made from an empty list has another type than was compiled. Test for that case."
            ensure(sizes.is_at_most(1, length), CompileError, cause)
        stacks = self._stacks()
        if not isinstance(template, Record):
            return stacks[0]
        if len(stacks) != len(template.fields) or not stacks or template.keys:
            self.give_up("making an array of dicts or of nested tuples")
        by_field = assemble(assembled(template, iter(stacks)))
        return Array.new(transpose(by_field, axes=(1, 0, *range(2, type_of(by_field).rank))))

    def as_index(self) -> Array:
        is_whole = isinstance(self.template, Numbers) and self.template.dtype.kind in "biu"
        return self.as_vector() if is_whole else self.give_up("using it as an index")

    def as_vector(self) -> Array:
        """Of a list of numbers: an array that has their dtype even if there are none."""
        return self._stacks()[0]

    def export(self, exporter: Exporter) -> Callable[[Run], list[object]]:
        """How to make the list after a run."""
        give_up = functools.partial(self.give_up, "returning one of its arrays twice")
        template, length, are_distinct = self.template, self._get()[1], self._items_are_distinct
        # Tensors see to it themselves that none misses a write to another.
        if not are_distinct and any(isinstance(leaf, Arrays) and not leaf.box for leaf in leaves(template)):
            give_up()
        makers = []
        for leaf, column, shape in self._columns():
            # An item that leaves under another name too would lose its identity.
            exporter.on_overlap[column[0].cell] = give_up
            vectors = map(leaf.boxed, column) if _is_boxed(leaf) else column
            makers.append((leaf, exporter.maker((*vectors, tuple(map(wrap, (length, *shape)))))))

        def make(run: Run) -> list[object]:
            parts = [_items(leaf, are_distinct, *make_column(run)) for leaf, make_column in makers]
            return [assembled(template, iter(row)) for row in zip(*parts, strict=True)]

        return make

    def give_up(self, operation: str) -> NoReturn:
        trace = current_trace()
        trace.hints.growing[self._site] = GiveUpReason(
            operation, trace.builder.location or trace.last_location
        )
        raise Retry

    def _get(self) -> tuple[Operand, Operand, Columns]:
        start, length, columns = self.state[_STATE]
        return integer(start), integer(length), columns

    def _set(self, start: Operand, length: Operand, columns: Columns) -> None:
        current_trace().record(Entry(self.state, _STATE), _STATE)
        self.state[_STATE] = wrap(start), wrap(length), tuple(columns)

    def _taken_in(self, item: object) -> list[Any]:
        """The parts of an item that is about to be stored, which must be shaped like those before it."""
        self._admit(item)
        parts, columns = parts_of(item), self._get()[2]
        shapes = [part.sizes if isinstance(part, Array) else () for part in parts]
        if shapes != (self._shapes or shapes) or not all(
            self._lasts(size) for shape in shapes for size in shape
        ):
            self.give_up("appending arrays whose shapes may differ")
        self._shapes = shapes
        for part in parts:
            if isinstance(part, Array):
                is_plain = layout.is_contiguous(part.sizes, part.layout) or len(part.sizes) <= 1
                repeats = part.cell.outlives_iteration or part.cell in self._appended
                self._items_are_distinct &= not repeats and all(part.cell is not c[0].cell for c in columns)
                self._appended.add(part.cell)
                if not is_plain and part.layout is not None:
                    self.give_up("appending an array that is not contiguous")
        return parts

    def _admit(self, item: object) -> None:
        """Start the trace again if the columns have no room for such an item."""
        try:
            template = template_of(item, self.template)
        except Mismatch:
            self.give_up(_UNLIKE_ITEMS)
        if template != self.template:
            current_trace().hints.growing[self._site] = template
            raise Retry
        for part in dicts_in(item):
            # An older dict could be in the list twice, or be known to the caller.
            if current_trace().is_carried(part) or not current_trace().is_alive(part):
                self.give_up("holding a dict that was not made just for it")
        self._forbid_changes(item)

    def _forbid_changes(self, item: object) -> None:
        """The columns hold copies, which would miss a change to a dict."""
        for part in dicts_in(item):
            current_trace().freeze(part, lambda _: self.give_up("changing a dict in it"))

    def _selected(self, span: Span) -> Columns:
        start, length, columns = self._get()
        if same(length, 0):
            return [leaf.empty() for leaf in leaves(self.template)]
        count, span = sizes.plus(start, length), span._replace(start=sizes.plus(start, span.start))
        pairs = zip(columns, self._item_shapes(), strict=True)
        return [selected(column, count, shape, span) for column, shape in pairs]

    def _columns(self) -> list[tuple[Any, Any, Shape]]:
        start, length, columns = self._get()
        columns = columns if same(start, 0) else self._selected(Span(0, length))
        return list(zip(leaves(self.template), columns, self._item_shapes(), strict=True))

    def _stacks(self) -> list[Array]:
        """As for any list, making an array of it takes only the values of the Tensors in it."""
        stacks = []
        for leaf, column, shape in self._columns():
            stack = leaf.stacked(column, self.length, shape)
            stacks.append(Array.new(stop_gradient(stack) if _is_boxed(leaf) else stack))
        return stacks

    def _item_shapes(self) -> list[Shape]:
        templates = list(leaves(self.template))
        if self._shapes is None and not all(isinstance(leaf, Numbers) for leaf in templates):
            self.give_up("reading it before any array is appended")
        return self._shapes or [()] * len(templates)

    def _lasts(self, size: Operand) -> bool:
        """Whether a size is the same for every item, and is still in scope wherever the list is."""
        is_input = size in current_trace().open[0].scope.region.params
        return not isinstance(size, Value) or size.serial < self._first_newer_value or is_input


def _is_boxed(leaf: Numbers | Arrays) -> bool:
    return isinstance(leaf, Arrays) and leaf.box is not None


def _items(leaf: Numbers | Arrays, are_distinct: bool, values: Any, *rest: Any) -> list[object]:
    if isinstance(leaf, Numbers):
        return [cast.run(value, to=SCALAR_TYPES[tag]) for value, tag in zip(values, rest[0], strict=True)]
    if leaf.box:
        cells = values.handle.cell.unstack(rest[0], are_distinct=are_distinct)
        return [leaf.boxed(Array(cell)) for cell in cells]
    return [np.asarray(row) for row in values.reshape(rest[0])]
