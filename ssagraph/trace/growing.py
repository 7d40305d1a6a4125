"""A list that grows in a loop, or under a branch, without anything being unrolled.

A list starts out plain. When an append to it has to cross a loop or a branch, the trace starts again with a
`GrowingList` in its place; and again with a plain one, if that is asked for something that it cannot do.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable
from typing import Any, NoReturn
from weakref import WeakSet

import numpy as np

from ssagraph.errors import CompileError
from ssagraph.ir import INT, Operand, Shape, Value, type_of
from ssagraph.ops import elementwise as ew
from ssagraph.ops import sizes
from ssagraph.ops.checks import ensure
from ssagraph.ops.pointwise import cast
from ssagraph.ops.shapes import transpose

from . import layout
from .cells import Cell
from .columns import Numbers, Record, Template, assembled, leaves, template_of
from .context import Retry, current_trace
from .forms import Mismatch
from .handles import SCALAR_TYPES, Array, ArrayLike, wrap
from .iteration import Indexed
from .operands import assemble, integer
from .places import Entry
from .results import Exporter
from .rules import OBJECTS, Rule

_STATE = "a list"


def before_append(plain: list[Any], item: Any) -> None:
    """Start the trace again if `plain` would be better off growing, and has not tried that."""
    trace = current_trace()
    site = trace.list_sites.get(id(plain))
    if site is not None and site not in trace.hints.growing and trace.is_carried(plain):
        try:
            trace.hints.growing[site] = template_of(item)
        except Mismatch:
            trace.hints.growing[site] = None
        else:
            raise Retry


def new_list(items: list[Any], site: Hashable) -> Any:
    """`items`, or the growing list that an earlier attempt asked for at this site."""
    trace = current_trace()
    if trace.hints.growing.get(site) is None:
        trace.list_sites[id(items)] = site
        return items
    growing = GrowingList(site)
    growing.extend(items)
    items.clear()  # Nothing else holds it, and it should keep no array alive.
    return growing


class GrowingList(Indexed, ArrayLike):
    kind = list

    def __init__(self, site: Hashable, *, is_tail: bool = False) -> None:
        """With `is_tail` it holds only what is appended to a list of the caller's, and cannot be read."""
        self._site = site
        self._is_tail = is_tail
        self._template: Template = current_trace().hints.growing[site]
        self._first_newer_value = Value(INT).serial
        self._shapes: list[Shape] | None = None
        self._appended: WeakSet[Cell] = WeakSet()
        self._items_are_distinct = True
        # The length and the columns. In a dict, so that loops and branches carry them as a place.
        self.state: dict[str, Any] = {_STATE: (0, tuple(leaf.empty() for leaf in leaves(self._template)))}
        (current_trace().note_outside if is_tail else current_trace().note_birth)(self.state)

    @property
    def length(self) -> Operand:
        return self.give_up() if self._is_tail else integer(self.state[_STATE][0])

    def append(self, item: Any) -> None:
        trace = current_trace()
        try:
            template = template_of(item, self._template)
        except Mismatch:
            self.give_up()
        if template != self._template:
            trace.hints.growing[self._site] = template
            raise Retry
        shapes = [part.sizes if isinstance(part, Array) else () for part in leaves(item)]
        if shapes != (self._shapes or shapes) or not all(
            self._lasts(size) for shape in shapes for size in shape
        ):
            self.give_up()
        self._shapes = shapes
        for part in leaves(item):
            if isinstance(part, Array):
                is_plain = layout.is_contiguous(part.sizes, part.layout) or len(part.sizes) <= 1
                repeats = part.cell.outlives_iteration or part.cell in self._appended
                self._items_are_distinct &= not repeats
                self._appended.add(part.cell)
                if not is_plain and part.layout is not None:
                    self.give_up()
        trace.record(Entry(self.state, _STATE), _STATE)
        length, columns = self.state[_STATE]
        parts = zip(leaves(template), columns, leaves(item), strict=True)
        columns = tuple(leaf.appended(column, part) for leaf, column, part in parts)
        self.state[_STATE] = wrap(sizes.plus(integer(length), 1)), columns

    def item(self, position: Operand) -> Any:
        parts = [leaf.item(column, position, shape) for leaf, column, shape in self._columns()]
        return assembled(self._template, iter(parts))

    def take(self) -> Indexed:
        state = self.state[_STATE]
        # A loop over a list also visits what is appended meanwhile.
        return Indexed(self.length, lambda k: self.item(k) if self.state[_STATE] is state else self.give_up())

    def as_array(self) -> Array:
        length, template = self.length, self._template
        if not isinstance(template, Numbers) or template.dtype != float:
            cause = "an array made from an empty list has another type than was compiled. Test for that case."
            ensure(sizes.is_at_most(1, length), CompileError, cause)
        stacks = [Array.new(leaf.stacked(column, length, shape)) for leaf, column, shape in self._columns()]
        if not isinstance(template, Record):
            return stacks[0]
        by_field = assemble(assembled(template, iter(stacks)))
        if len(stacks) != len(template.fields) or not stacks:
            self.give_up()
        return Array.new(transpose(by_field, axes=(1, 0, *range(2, type_of(by_field).rank))))

    def export(self, exporter: Exporter) -> Callable[[Any], list[Any]]:
        """How to make the list after a run."""
        if not self._items_are_distinct:
            self.give_up()
        template, length = self._template, integer(self.state[_STATE][0])
        makers = []
        for leaf, column, shape in self._columns():
            # An item that leaves under another name too would lose its identity.
            exporter.on_overlap[column[0].cell] = self.give_up
            makers.append((leaf, exporter.maker((*column, tuple(map(wrap, (length, *shape)))))))

        def make(run: Any) -> list[Any]:
            parts = [_items(leaf, *make_column(run)) for leaf, make_column in makers]
            return [assembled(template, iter(row)) for row in zip(*parts, strict=True)]

        return make

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, slice):
            self.give_up()
        position, length = integer(key), self.length
        position = ew.where(sizes.is_at_most(0, position), position, sizes.plus(position, length))
        is_inside = ew.logical_and(sizes.is_at_most(0, position), ew.less(position, length))
        ensure(is_inside, IndexError, "list index out of range")
        return self.item(position)

    def extend(self, items: Iterable[Any]) -> None:
        for item in list(items):
            self.append(item)

    def __iadd__(self, items: Iterable[Any]) -> GrowingList:
        self.extend(items)
        return self

    def give_up(self, *_: Any, **__: Any) -> NoReturn:
        current_trace().hints.growing[self._site] = None
        raise Retry

    def _columns(self) -> list[tuple[Any, Any, Shape]]:
        templates = list(leaves(self._template))
        if self._shapes is None and not all(isinstance(leaf, Numbers) for leaf in templates):
            self.give_up()
        return list(zip(templates, self.state[_STATE][1], self._shapes or [()] * len(templates), strict=True))

    def _lasts(self, size: Operand) -> bool:
        """Whether a size is the same for every item, and is still in scope wherever the list is."""
        is_input = size in current_trace().open[0].scope.region.params
        return not isinstance(size, Value) or size.serial < self._first_newer_value or is_input


def _items(leaf: Any, values: Any, *rest: Any) -> list[Any]:
    if isinstance(leaf, Numbers):
        return [cast.run(value, to=SCALAR_TYPES[tag]) for value, tag in zip(values, rest[0], strict=True)]
    return [np.asarray(row) for row in values.reshape(rest[0])]


def _attribute(growing: GrowingList, name: str) -> Any:
    methods: dict[str, Callable[..., None]] = {"append": growing.append, "extend": growing.extend}
    return Rule(f"list.{name}", methods[name], takes_mixed=True) if name in methods else growing.give_up()


OBJECTS[GrowingList] = _attribute
_OTHER_USES = "setitem delitem add radd mul rmul imul eq ne lt le gt ge contains len bool repr"
for _name in _OTHER_USES.split():
    setattr(GrowingList, f"__{_name}__", GrowingList.give_up)
