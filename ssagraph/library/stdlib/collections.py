"""`collections.deque`, as a list that may grow, and `Counter`, as a dict."""

from __future__ import annotations

import collections
from collections.abc import Callable, Mapping
from typing import Any, NoReturn

from ssagraph.errors import CompileError
from ssagraph.ir import Operand
from ssagraph.ops import sizes
from ssagraph.ops.checks import ensure
from ssagraph.trace.arrays.handles import Array, Choice, TracedSequence, wrap
from ssagraph.trace.boundary.growing import GrowingList
from ssagraph.trace.boundary.results import Exporter, Run
from ssagraph.trace.flow.branches import choose
from ssagraph.trace.flow.iteration import Indexed
from ssagraph.trace.flow.loops import run_for
from ssagraph.trace.language import operators
from ssagraph.trace.language.attributes import attr
from ssagraph.trace.language.calls import call
from ssagraph.trace.language.mutation import fresh, prepare_change
from ssagraph.trace.objects.standins import Instance
from ssagraph.trace.objects.typing import IntLike
from ssagraph.trace.rules import OBJECTS, Rule, implements
from ssagraph.trace.state.known import holds_handles
from ssagraph.trace.values.operands import as_array, integer

# Those that do what a list's do.
_LIST_METHODS = ("clear", "count", "reverse")


class Deque(Indexed, TracedSequence):
    kind = collections.deque

    def __init__(self, maxlen: IntLike | None) -> None:
        self.items = fresh([])
        self.maxlen = maxlen

    @property
    def length(self) -> Operand:
        return integer(call(len, self.items))

    def item(self, position: Operand) -> object:
        return self[wrap(position)]

    def take(self) -> Indexed:
        if isinstance(self.items, GrowingList):
            return self.items.take()
        before = list(map(id, self.items))

        def item(position: Operand) -> object:
            if list(map(id, self.items)) != before:
                self.refuse("changing it in a loop over it")
            return self.item(position)

        return Indexed(self.length, item)

    def as_array(self) -> Array:
        return as_array(self.items)

    def as_index(self) -> Array:
        self.refuse("using it as an index")

    def export(self, exporter: Exporter) -> Callable[[Run], object]:
        make = exporter.maker((self.items, self.maxlen))
        return lambda run: collections.deque(*make(run))

    def append(self, item: object, /) -> None:
        call(attr(self.items, "append"), item)
        self._drop_excess(0)

    def appendleft(self, item: object, /) -> None:
        call(attr(self.items, "insert"), 0, item)
        self._drop_excess(-1)

    def extend(self, items: object, /) -> None:
        if items is self:
            self.refuse("extending it by itself")
        run_for(items, lambda item: self.append(item))

    def pop_at(self, position: int) -> object:
        return call(attr(self.items, "pop"), position)

    def refuse(self, operation: str) -> NoReturn:
        raise CompileError(f"{operation} is not supported for a deque", "Use a list, or an array.")

    def __getitem__(self, key: IntLike) -> object:
        return operators.getitem(self.items, wrap(integer(key)))

    def __setitem__(self, key: IntLike, item: object) -> None:
        operators.setitem(self.items, wrap(integer(key)), item)

    def _drop_excess(self, position: int) -> None:
        if self.maxlen is not None:
            choose(wrap(self.length) > self.maxlen, lambda: self.pop_at(position) is None, lambda: False)


@implements(collections.deque, takes_mixed=True)
def deque(iterable: object = (), maxlen: IntLike | None = None) -> Deque:
    if maxlen is not None:
        maxlen = wrap(integer(maxlen))
        ensure(sizes.is_at_most(0, integer(maxlen)), ValueError, "maxlen must be non-negative")
    made = Deque(maxlen)
    made.extend(iterable)
    return made


@implements(collections.Counter, takes_mixed=True)
def counter(source: object = None, /, **counts: object) -> object:
    made = fresh(collections.Counter())
    update_counter(made, source, **counts)
    return made


@implements(collections.Counter.update, takes_mixed=True)
def update_counter(self: Any, source: object = None, /, **counts: object) -> None:
    if isinstance(source, (Instance, Choice)):
        raise CompileError("counting the items of this object is not supported", "Pass a list or a dict.")
    items = source if source is None or isinstance(source, Mapping) else list(source)  # type: ignore[call-overload]
    if holds_handles(list(items or ())):
        raise CompileError("counting run-time values in a Counter is not supported", "Use np.bincount.")
    prepare_change(self)
    self.update(items, **counts)


def _attribute(queue: Deque, name: str) -> object:
    if name == "maxlen":
        return queue.maxlen
    if name in _LIST_METHODS:
        return attr(queue.items, name)
    if name in ("pop", "popleft"):
        return Rule(f"deque.{name}", lambda: queue.pop_at(-1 if name == "pop" else 0))
    if name in ("append", "appendleft", "extend"):
        return Rule(f"deque.{name}", getattr(queue, name), takes_mixed=True)
    queue.refuse(f"`.{name}`")


def _refusing(name: str) -> Callable[..., object]:
    return lambda queue, *_: queue.refuse(f"`{name}`")


OBJECTS[Deque] = _attribute
_OPERATORS = "add bool delitem eq ge gt iadd imul le lt mul ne radd rmul"
for _name in _OPERATORS.split():
    setattr(Deque, f"__{_name}__", _refusing(f"__{_name}__"))
