"""Sequences of a run-time length that are only read. Each item is computed from its position."""

from __future__ import annotations

import copy
from collections.abc import Callable
from typing import NoReturn

from ssagraph.errors import CompileError
from ssagraph.ir import Operand
from ssagraph.ops import elementwise as ew
from ssagraph.ops import sizes
from ssagraph.ops.checks import ensure
from ssagraph.trace.arrays.handles import TracedSequence
from ssagraph.trace.flow.iteration import Indexed
from ssagraph.trace.rules import OBJECTS
from ssagraph.trace.values.indexing import normalise_slice
from ssagraph.trace.values.operands import integer


class Computed(TracedSequence, Indexed):
    """It can be measured, indexed, sliced and looped over. A subclass says what `kind` it stands for."""

    def __init__(self, length: Operand, item: Callable[[Operand], object]) -> None:
        Indexed.__init__(self, length, item)

    def __init_subclass__(cls) -> None:
        OBJECTS[cls] = cls.attribute

    def __getitem__(self, key: object) -> object:
        if isinstance(key, slice):
            span, part = normalise_slice(key, self.length), copy.copy(self)
            part.length = span.size
            part.item = lambda k: self.item(sizes.plus(span.start, sizes.times(k, span.step)))
            return part
        position = integer(key)
        position = ew.where(sizes.is_at_most(0, position), position, sizes.plus(position, self.length))
        is_inside = ew.logical_and(sizes.is_at_most(0, position), ew.less(position, self.length))
        ensure(is_inside, IndexError, f"{self.kind.__name__} index out of range")
        return self.item(position)

    def attribute(self, name: str) -> object:
        getattr(self.kind, name)  # Raises what Python does.
        self.refuse()

    def refuse(self, *_: object, **__: object) -> NoReturn:
        cause = f"this use of a {self.kind.__name__} object that only a run knows is not supported"
        self.give_up(CompileError(cause, "Loop over it, or index it."))

    def give_up(self, reason: CompileError) -> NoReturn:
        raise reason


_OPERATORS = (
    "add radd mul rmul mod eq ne lt le gt ge bool contains hash setitem delitem iadd imul repr str format"
)
for _name in ("as_array", "as_index", *(f"__{name}__" for name in _OPERATORS.split())):
    setattr(Computed, _name, Computed.refuse)
