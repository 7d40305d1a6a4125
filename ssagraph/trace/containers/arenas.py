"""Takes items into columns and out again, and keeps those where loops and branches carry them."""

from __future__ import annotations

import copy
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NoReturn
from weakref import WeakSet

from ssagraph.ir import INT, Operand, Scope, Shape, Value, current_builder
from ssagraph.ops import sizes
from ssagraph.trace.arrays import layout
from ssagraph.trace.arrays.cells import Cell
from ssagraph.trace.arrays.handles import Array, Boxed, wrap
from ssagraph.trace.flow.failures import Unreachable
from ssagraph.trace.flow.serials import note_copy
from ssagraph.trace.objects.containers import TracedContainer
from ssagraph.trace.objects.places import Entry
from ssagraph.trace.state.context import Construct, Retry, current_trace
from ssagraph.trace.values.forms import Mismatch
from ssagraph.trace.values.operands import integer
from ssagraph.trace.values.parts import contents_of, items_of, kind_of

from .columns import Columns, no_rows
from .plans import Plan, Trait, share_pool, site_of
from .templates import (
    INTS,
    Arrays,
    Numbers,
    Record,
    Reference,
    Template,
    assembled,
    inside,
    join,
    leaves,
    parts_of,
    template_of,
    with_arrays,
)

# The keys of an arena's state, which are also what messages call them.
_ROWS, EXTENT, TOP = "a container", "the length of a container", "the size of a pool"
# A block has where its items start, how many they are, and where its room ends.
_BLOCK = [INTS] * 3
UNLIKE_ITEMS = "holding items of unlike kinds, dtypes or ranks"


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
        self.state: dict[str, Any] = {EXTENT: (0, 0), TOP: 0}
        with current_builder().inside(self._scope):
            self.state |= {EXTENT: no_rows(_BLOCK)} if is_pooled else {}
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
        return integer(self.state[TOP])

    def extend_to(self, count: Operand) -> None:
        """Have at least so many rows, of which the new ones hold zeros."""
        missing = sizes.larger(sizes.minus(count, self.top), 0)
        self.hold(self.columns.padded(missing))
        self.set(TOP, wrap(sizes.plus(self.top, missing)))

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
            self.plan.give_up(str(mismatch) or UNLIKE_ITEMS)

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
                note_copy(self, [id(contents_of(thing))])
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
            note_copy(contents_of(made), [id(self)])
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


def blocks_of(pool: Arena) -> Columns:
    return Columns(_BLOCK, [()] * len(_BLOCK), pool.state[EXTENT])


def _fixed_shape(leaf: Numbers | Arrays) -> Shape | None:
    """What `Columns` takes for its shape, unless that has to be learnt from an item."""
    if isinstance(leaf, Numbers) or leaf.is_ragged:
        return ()
    shape = tuple(size for size in leaf.shape if size is not None)
    return shape if shape == leaf.shape else None


def _is_ragged(template: Template | None) -> bool:
    return any(isinstance(node, Arrays) and node.is_ragged for node in leaves(template))
