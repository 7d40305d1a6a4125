"""How a tape is laid out, and the forward sweep that fills it.

A tape has an axis for each loop around its value, and then the value's own. Both sweeps subscript it by their
counters, so it puts the iterations in no order:

    for i in range(n):                  t = tape(n, m)
        for j in range(m):      ->      for i in range(n):
            y = ...                         for j in range(m):
                                                y = t[i, j] = ...

An axis whose length varies with a counter is padded to its longest, if it is the only one. The axes end at a
`while`, at a length that data decides, and at a branch that may save more than a few elements. What they span
is a *block*. If there are loops further out, each block is appended to a vector once it is full.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

from ssagraph.analysis.calls import reaches
from ssagraph.analysis.costs import volume
from ssagraph.ir import INT, Operand, Operation, Region, Shape, Type, Value, Variable, type_of
from ssagraph.ops import elementwise as ew
from ssagraph.ops import sizes
from ssagraph.ops.checks import check
from ssagraph.ops.control import LoopOperation, for_
from ssagraph.ops.definition import Index, WriteOperation
from ssagraph.ops.pointwise import Pointwise, astype
from ssagraph.ops.shapes import zeros
from ssagraph.ops.slicing import extend_tape, read_tape, set_slice, whole
from ssagraph.ops.tapes import tape as blank

from ..rewrite import Rewriter
from .extents import FEW, Extent, extent_of
from .nesting import Nesting

# No machine has room for more elements. A loop that long is meant to be left early.
_LARGEST_BLOCK = 2**44
NO_ROOM = "the tapes of this gradient do not fit in memory; `grad` with a memory_limit needs less"


class Entry(NamedTuple):
    """What a tape holds for each run of `region`: a value, or the elements that a write overwrites."""

    source: Value | WriteOperation
    region: Region

    @property
    def type(self) -> Type:
        source = self.source
        return source.type if isinstance(source, Value) else source.result.type.with_shape(source.window)


@dataclass(eq=False)
class Tape:
    entry: Entry
    # The loops that a block spans, from the outermost, and the region that makes it.
    loops: list[LoopOperation]
    home: Region
    # Of a block's axes. Without loops there are none, and the block is the entry itself.
    extents: list[Extent]
    # Whether there are many blocks, one after another in a vector.
    grows: bool
    # Stands for the whole tape in the backward sweep.
    placeholder: Value

    def block_shape(self, get: Callable[[Value], Operand]) -> Shape:
        return tuple(extent.emit(get) for extent in self.extents) or _mapped(self.entry.type.shape, get)

    def index(self, get: Callable[[Value], Operand]) -> Index:
        """Where in its block the present iteration has its entry."""
        return (*(get(loop.counter) for loop in self.loops), *whole(_mapped(self.entry.type.shape, get)))


def lay_out(entry: Entry, nesting: Nesting) -> Tape:
    """A tape whose blocks span as many loops as they can."""
    axes, inside = list(entry.type.shape), set()
    loops: list[LoopOperation] = []
    extents: list[Extent] = []
    home = entry.region
    for region, operation, outer in nesting.outward(entry.region):
        inside.add(region)
        if not isinstance(operation, LoopOperation):
            if volume(axes, math.inf) > FEW:
                break
            continue
        if operation.kind is not for_:
            break
        axes.insert(0, operation.count)
        counts = {loop.counter: loop.count for loop in (operation, *loops)}
        wider = _extents(axes, lambda value: nesting.home(value) in inside, counts)
        if wider is None:
            break
        loops, extents, home = [operation, *loops], wider, outer

    grows = bool(nesting.loops_around(home))
    lengths = [None] if grows else [extent.constant for extent in extents] or [None] * entry.type.rank
    if lengths and home is not nesting.top:
        lengths[0] = None  # It is empty if its branch is not taken.
    shape = [Value(INT) if length is None else length for length in lengths]
    return Tape(entry, loops, home, extents, grows, Value(entry.type.with_shape(shape)))


def _extents(
    axes: list[Operand], varies: Callable[[Value], bool], counts: dict[Value, Operand]
) -> list[Extent] | None:
    extents = [extent for size in axes if (extent := extent_of(size, varies, counts))]
    wastes = sum(extent.is_padded for extent in extents) > 1
    is_too_large = math.prod(extent.constant or 1 for extent in extents) > _LARGEST_BLOCK
    return None if len(extents) < len(axes) or wastes or is_too_large else extents


def _mapped(shape: Shape, get: Callable[[Value], Operand]) -> Shape:
    return tuple(get(size) if isinstance(size, Value) else size for size in shape)


class Taping(Rewriter):
    """The forward sweep: the function itself, and the writes that fill the tapes."""

    def __init__(self, tapes: Iterable[Tape], nesting: Nesting, room: int | None = None) -> None:
        super().__init__()
        self._room, self._bytes = room, Variable(0.0)
        self._wholes: dict[Tape, Variable] = {}
        self._blocks: dict[Tape, Variable] = {}
        # By the outermost loop of their blocks.
        self._spanning: defaultdict[Operation, list[Tape]] = defaultdict(list)
        # By when they are written: as a value is defined, before a write, or on entry to a branch.
        self._due: defaultdict[Value | Operation | Region, list[Tape]] = defaultdict(list)
        for tape in tapes:
            (source, region), type_ = tape.entry, tape.placeholder.type
            nothing = zeros(type_.with_shape(_mapped(type_.shape, lambda _: 0)))
            self._wholes[tape] = Variable(nothing, grows=tape.grows)
            is_captured = isinstance(source, Value) and nesting.home(source) is not region
            self._due[region if is_captured else source].append(tape)
            if tape.loops:
                self._spanning[tape.loops[0]].append(tape)

    def define(self, old: Value, new: Operand) -> None:
        super().define(old, new)
        for tape in self._due.get(old, ()):
            if tape.grows and not tape.loops and old.type.shape and _is_pointwise(old):
                (position,) = type_of(self._wholes[tape].get()).shape
                self._record(tape)
                # With the tape as its only user, the value is computed straight into it.
                super().define(old, read_tape(self._wholes[tape].get(), position, type_of(new).shape))
            else:
                self._record(tape)

    def inline(self, region: Region) -> list[Operand]:
        for tape in self._due.get(region, ()):
            self._record(tape)
        return super().inline(region)

    def emit(self, operation: Operation) -> list[Operand]:
        for tape in self._due.get(operation, ()):
            self._record(tape)
        spanning = self._spanning.get(operation, ())
        for tape in spanning:
            type_ = tape.entry.type.with_shape(tape.block_shape(self.get))
            self._claim(type_, is_kept=not tape.grows)
            self._blocks[tape] = Variable(_new_block(type_))
        results = super().emit(operation)
        for tape in spanning:
            self._keep(tape, self._blocks[tape].get())
        return results

    def finish(self) -> dict[Value, Operand]:
        """What the values that the backward sweep captures have become."""
        for tape, variable in self._wholes.items():
            filled = self.replacements[tape.placeholder] = variable.get()
            for old, new in zip(tape.placeholder.type.shape, type_of(filled).shape, strict=True):
                if isinstance(old, Value):
                    self.replacements[old] = new
        return self.replacements

    def _record(self, tape: Tape) -> None:
        source = tape.entry.source
        if isinstance(source, Value):
            entry = astype(self.get(source), source.type.dtype)
        else:
            entry = source.kind.overwritten(self.get(source.array), self.get(source.index))
        if tape.loops:
            self._blocks[tape].set(set_slice(self._blocks[tape].get(), tape.index(self.get), entry))
        else:
            self._keep(tape, entry)

    def _keep(self, tape: Tape, block: Operand) -> None:
        if tape.grows:
            self._claim(type_of(block), is_kept=True)
            block = extend_tape(self._wholes[tape].get(), block)
            block.name = "tape"
        self._wholes[tape].set(block)

    def _claim(self, block: Type, *, is_kept: bool) -> None:
        """The system may grant more memory than it has, and end the process once that is written."""
        if self._room is not None:
            total = ew.add(self._bytes.get(), _product([*block.shape, block.dtype.itemsize]))
            _require_at_most(total, self._room)
            if is_kept:
                self._bytes.set(total)


def _is_pointwise(value: Value) -> bool:
    return value.operation is not None and isinstance(value.operation.kind, Pointwise)


def _new_block(type_: Type) -> Operand:
    _require_at_most(_product(sizes.larger(size, 1) for size in type_.shape), _LARGEST_BLOCK)
    block = blank(zeros(type_))
    block.name = "tape"
    return block


def claims_room(operation: Operation) -> bool:
    """Whether it is a check that a tape fits, or a call that makes one."""
    return reaches(operation, _is_check_of_room)


def _is_check_of_room(operation: Operation) -> bool:
    return operation.kind is check and operation.attrs["error"].args == (NO_ROOM,)


def _product(factors: Iterable[Operand]) -> Operand:
    """A trip count may be any int. In floats, their product cannot wrap."""
    return reduce(ew.multiply, factors, 1.0)


def _require_at_most(amount: Operand, most: int) -> None:
    check(ew.less_equal(amount, most), error=MemoryError(NO_ROOM))
