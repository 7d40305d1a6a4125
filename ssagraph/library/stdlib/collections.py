"""`collections.deque`, as a list that may grow."""

from __future__ import annotations

import collections
import functools
import operator
from collections.abc import Callable
from typing import Any, NoReturn

from ssagraph.errors import CompileError
from ssagraph.ir import Operand, Span
from ssagraph.ops import elementwise as ew
from ssagraph.ops import sizes
from ssagraph.ops.checks import ensure
from ssagraph.trace.arrays.handles import Array, TracedSequence, wrap
from ssagraph.trace.boundary.makers import Run
from ssagraph.trace.boundary.outside import CURRENT_OUTSIDE
from ssagraph.trace.boundary.results import Exporter
from ssagraph.trace.containers.lists import GrowingList
from ssagraph.trace.containers.promotion import grow, varies
from ssagraph.trace.flow.branches import choose, logical_not
from ssagraph.trace.flow.iteration import Indexed
from ssagraph.trace.language import operators
from ssagraph.trace.language.mutation import fresh, prepare_change
from ssagraph.trace.objects.typing import IntLike
from ssagraph.trace.rules import IMPORTS, OBJECTS, Rule, implements
from ssagraph.trace.state.context import current_trace
from ssagraph.trace.state.known import known
from ssagraph.trace.values.operands import as_array, condition, integer

from ..containers import Method, for_each, length_of, listed, send
from . import ordering


class Deque(Indexed, TracedSequence):
    kind = collections.deque

    def __init__(self, items: Any, maxlen: IntLike | None) -> None:
        self.items = items
        self.maxlen = maxlen

    @property
    def length(self) -> Operand:
        return length_of(self.items)

    def item(self, position: Operand) -> object:
        return self[wrap(position)]

    def take(self) -> Indexed:
        items = self.items
        if isinstance(items, GrowingList):
            rows = items.take()
            if rows.now is not None:
                self.refuse("changing it in a loop over it")
            return rows
        before = list(map(id, items))

        def item(position: Operand) -> object:
            if list(map(id, items)) != before:
                self.refuse("changing it in a loop over it")
            return self.item(position)

        return Indexed(self.length, item)

    def as_array(self, *, has_dtype: bool = False) -> Array:
        return as_array(self.items)

    def as_index(self) -> Array:
        self.refuse("using it as an index")

    def export(self, exporter: Exporter) -> Callable[[Run], object]:
        make = exporter.maker((self.items, self.maxlen))
        return lambda run: collections.deque(*make(run))

    def append(self, item: object, /) -> None:
        send(self.items, "append", item)
        self._drop_excess(0)

    def appendleft(self, item: object, /) -> None:
        send(self.items, "insert", 0, item)
        self._drop_excess(-1)

    def extend(self, items: object, /) -> None:
        for_each(listed(items) if items is self else items, self.append)

    def extendleft(self, items: object, /) -> None:
        for_each(listed(items) if items is self else items, self.appendleft)

    def insert(self, position: IntLike, item: object, /) -> None:
        if self.maxlen is not None:
            ensure(
                condition(wrap(self.length) < self.maxlen), IndexError, "deque already at its maximum size"
            )
        send(self.items, "insert", position, item)

    def rotate(self, steps: IntLike = 1, /) -> None:
        items, length = self.items, self.length
        cut = ew.remainder(ew.negative(integer(steps)), sizes.larger(length, 1))
        if isinstance(items, GrowingList):
            return items.arrange(Span(cut, sizes.minus(length, cut)), Span(0, cut))
        if varies(wrap(cut)):
            grow(items)
        cut = known(wrap(cut), "rotating these items")
        prepare_change(items)
        items[:] = items[cut:] + items[:cut]

    def copy(self) -> Deque:
        return deque(self, self.maxlen)

    def refuse(self, operation: str) -> NoReturn:
        raise CompileError(f"{operation} is not supported for a deque", "Use a list, or an array.")

    def __getitem__(self, key: IntLike) -> object:
        return operators.getitem(self.items, wrap(integer(key)))

    def __setitem__(self, key: IntLike, item: object) -> None:
        operators.setitem(self.items, wrap(integer(key)), item)

    def __iadd__(self, items: object) -> Deque:
        self.extend(items)
        return self

    def __add__(self, other: object) -> Deque:
        return self.copy().__iadd__(other) if isinstance(other, Deque) else NotImplemented

    def _drop_excess(self, position: int) -> None:
        if self.maxlen is not None:
            is_over = wrap(self.length) > self.maxlen
            choose(is_over, lambda: operators.delitem(self.items, position), lambda: None)


@implements(collections.deque, takes_mixed=True)
def deque(iterable: object = (), maxlen: IntLike | None = None) -> Deque:
    if maxlen is not None:
        maxlen = wrap(integer(maxlen))
        ensure(sizes.is_at_most(0, integer(maxlen)), ValueError, "maxlen must be non-negative")
    made = Deque(fresh([]), maxlen)
    made.extend(iterable)
    return made


def _from_outside(read: int, name: str | None) -> Deque:
    outside = CURRENT_OUTSIDE.get()
    if type(current_trace().guards.examples[read]) is not collections.deque:
        raise CompileError("a subclass of deque is not supported", "Use a deque itself.")
    queue = Deque(outside.container(read, name), outside.fetch(read, getattr, "maxlen"))
    outside.origins[id(queue)] = read
    return queue


def _on_items(name: str) -> Method:
    return lambda queue, *args: send(queue.items, name, *args)


def _comparison(relation: Callable[..., object]) -> Method:
    def method(queue: Deque, other: object) -> object:
        if not isinstance(other, Deque):
            return NotImplemented
        if type(queue.items) is not list or type(other.items) is not list:
            return relation(queue.items, other.items)
        if relation not in (operator.eq, operator.ne):
            return ordering.compare(relation, queue.items, other.items)
        are_equal = ordering.are_equal(queue.items, other.items)
        return are_equal if relation is operator.eq else logical_not(are_equal)

    return method


_METHODS: dict[str, Method] = {
    **{name: _on_items(name) for name in ("clear", "count", "index", "remove", "reverse")},
    **{
        name: getattr(Deque, name)
        for name in ["append", "appendleft", "copy", "extend", "extendleft", "insert", "rotate"]
    },
    "pop": lambda queue: send(queue.items, "pop"),
    "popleft": lambda queue: send(queue.items, "pop", 0),
    "__delitem__": lambda queue, key: operators.delitem(queue.items, wrap(integer(key))),
}


def _attribute(queue: Deque, name: str) -> object:
    if name == "maxlen":
        return queue.maxlen
    getattr(collections.deque, name)  # Raises what Python does.
    if name not in _METHODS:
        queue.refuse(f"`.{name}`")
    return Rule(f"deque.{name}", functools.partial(_METHODS[name], queue), takes_mixed=True)


def _refusing(name: str) -> Method:
    return lambda queue, *_: queue.refuse(f"`{name}`")


OBJECTS[Deque] = _attribute
IMPORTS[collections.deque] = _from_outside
for _name in ("eq", "ne", "lt", "le", "gt", "ge"):
    setattr(Deque, f"__{_name}__", _comparison(getattr(operator, _name)))
for _name in ("bool", "imul", "mul", "rmul"):
    setattr(Deque, f"__{_name}__", _refusing(f"__{_name}__"))
