"""Takes out of a loop what each round makes, such as the elements of a list comprehension.

Each number and each new array goes into a row of a stack. After the loop, the rows are the parts of as many
Python objects as there were rounds, which share just what those of the unrolled loop would.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NoReturn, TypeAlias, TypeGuard

from ssagraph.ir import Operand, Type, Value, Variable, current_builder, is_literal, type_of, values_in
from ssagraph.ops.shapes import reshape, zeros
from ssagraph.ops.stacking import unstacked, with_item
from ssagraph.trace.arrays import layout
from ssagraph.trace.arrays.cells import Cell
from ssagraph.trace.arrays.handles import Array, Scalar
from ssagraph.trace.flow.junction import Junction, State
from ssagraph.trace.flow.runs import Rounds
from ssagraph.trace.objects.signatures import BY_VALUE, is_constant
from ssagraph.trace.objects.standins import Function
from ssagraph.trace.state.context import current_trace
from ssagraph.trace.state.known import tabulated
from ssagraph.trace.values.parts import contents_of, items_of, kind_of, rebuild
from ssagraph.trace.values.text import RunTimeText

from .selection import Pool, through

# Gives a thing for each round. It is called after the loop.
Column: TypeAlias = Callable[[], Sequence[Any]]


class Collector:
    def __init__(self, rounds: Rounds, originals: Callable[[object], Sequence[object] | None]) -> None:
        """`originals` gives the items that a stand-in is for."""
        self._rounds, self._originals = rounds, originals
        self._count = rounds.run.count
        self._wanted: list[tuple[object, Callable[[int, object], object], Column | None]] = []
        # By id, with the thing itself, or by cell.
        self._columns: dict[Hashable, tuple[object, Column]] = {}
        # The variables that the loop carries, by the cell that each starts a round with, and ends it with.
        self._starting: dict[Cell, Hashable] = {}
        self._ending: dict[Cell, list[Hashable]] = {}
        self._entry: State = {}
        self._last: State = {}
        self._carried: set[Cell] = set()
        self._nested: set[Cell] = set()

    def add(self, thing: object, use: Callable[[int, object], object]) -> None:
        """After the loop, call `use` with the number of each round and what `thing` was at its end."""
        self._wanted.append((thing, use, None))

    @property
    def things(self) -> list[object]:
        return [thing for thing, _, _ in self._wanted]

    def close(self, junction: Junction, entry: State, first: State, last: State) -> None:
        if not self._wanted:
            return
        if self._rounds.may_break:
            self._give_up()
        self._entry, self._last = entry, last
        self._starting = {x.cell: name for name, x in first.items() if self._is_new(x)}
        for name, x in last.items():
            if self._is_new(x):
                self._ending.setdefault(x.cell, []).append(name)
        arrays = [*junction.arrays(first).items(), *junction.arrays(last).items()]
        self._carried = {x.cell for _, x in arrays}
        # Only a variable that holds a whole array can be given the last round's.
        self._nested = {x.cell for path, x in arrays if len(path) > 1 or not self._is_new(x)}
        self._wanted = [(thing, use, self._column(thing)) for thing, use, _ in self._wanted]

    def finish(self, assign: Callable[[dict[Hashable, object]], None]) -> None:
        columns = [(use, column()) for _, use, column in self._wanted if column]
        ending = [
            (name, cell) for cell, names in self._ending.items() if cell in self._columns for name in names
        ]
        assign({name: self._columns[cell][1]()[-1] for name, cell in ending})
        for k in range(self._count):
            for use, things in columns:
                use(k, things[k])

    def _column(self, thing: object) -> Column:
        key = thing.cell if self._is_new(thing) else id(thing)
        if key not in self._columns:
            self._columns[key] = thing, functools.cache(self._new_column(thing))
        return self._columns[key][1]

    def _new_column(self, thing: Any) -> Column:
        trace = current_trace()
        if (originals := self._originals(thing)) is not None and not isinstance(thing, Scalar):
            return lambda: originals
        if isinstance(thing, RunTimeText):
            parts = [
                tabulated(x, self._rounds.counter, self._count) or self._give_up()
                for x in thing.call.operands
            ]
            texts = list(map(thing.call.run, *parts))
            return lambda: texts
        if isinstance(thing, Scalar) and thing.bound is True:
            values, tags = self._rows(thing.stored), self._rows(thing.tag)
            return lambda: [Scalar(x, thing.types, tag) for x, tag in zip(values(), tags(), strict=True)]
        if isinstance(thing, Array) and thing.bound is True:
            return self._arrays(thing)
        holder = contents_of(thing)
        # What `anywhere.py` gives for a container is a frozen copy, for which another serves.
        is_copy = trace.is_frozen(holder) and id(holder) not in trace.twins
        if isinstance(thing, tuple) or is_copy or trace.is_born_in(holder, self._rounds.construct):
            if (items := items_of(thing)) is not None:
                columns = {key: self._column(item) for key, item in items.items()}
                note = trace.freeze if is_copy else trace.note_birth
                return lambda: _rebuilt(
                    kind_of(thing), {k: x() for k, x in columns.items()}, self._count, note
                )
        elif trace.is_alive(holder) or _is_immutable(thing):
            return lambda: [thing] * self._count
        self._give_up()

    def _arrays(self, array: Array) -> Column:
        cell = array.cell
        if array.writable is None and current_trace().has_copies and isinstance(cell, Pool):
            # Nothing writes to it, or asks which array it is. So a copy serves.
            return self._copies(array)
        if not cell.is_local or not array.is_whole:
            return self._views(array)
        if cell in self._nested:
            self._give_up()
        if cell in self._starting:
            name = self._starting[cell]
            if cell.is_written or not self._is_new(end := self._last[name]) or end.cell in self._starting:
                self._give_up()
            entry, earlier = self._entry[name], self._column(end)
            return lambda: [entry, *earlier()[:-1]]
        if any(
            not other.is_local or other in self._carried or other in self._columns for other in cell.related
        ):
            self._give_up()
        return self._copies(array)

    def _copies(self, array: Array) -> Column:
        rows, strides = self._rows(array.read()), array.layout
        is_dense = layout.is_contiguous(array.sizes, strides)
        if not is_dense and (not array.type.is_static or not array.is_whole):
            self._give_up()

        def make() -> list[Array]:
            copies = [Array.new(row, "C" if is_dense else strides) for row in rows()]
            for copy in copies:
                copy.writable, copy.cell.is_shared = array.writable, array.writable is None
            return copies

        return make

    def _views(self, array: Array) -> Column:
        cell, view, count = array.cell, array.view, self._count
        if not cell.is_local and array.is_whole:
            return lambda: [array] * count
        if isinstance(cell, Pool):
            self._give_up()
        bases = self._column(Array(cell)) if cell.is_local else lambda: [Array(cell)] * count
        numbers = {value: self._numbers(value) for value in view.values()}

        def in_round(k: int, base: Array) -> Array:
            moved = through(base, view.mapped(lambda value: numbers[value][k]))
            moved.writable = array.writable
            return moved

        return lambda: list(map(in_round, range(count), bases()))

    def _rows(self, operand: Operand) -> Column:
        if not isinstance(operand, Value):
            return lambda: [operand] * self._count
        dtype, shape, weak = type_of(operand)
        shapes: list[Any] = list(zip(*map(self._numbers, shape), strict=True)) or [()] * self._count
        if len(set(shapes)) > 1 and values_in(shapes):
            self._give_up()
        row = shapes[0] if len(set(shapes)) == 1 else (max(map(math.prod, shapes)),)
        if row != shape and len(set(shapes)) == 1:
            operand = reshape(operand, row)
        with current_builder().inside(self._rounds.outside):
            rows = Variable(zeros(Type(dtype, (self._count, *row))))
        rows.set(with_item(rows.get(), self._rounds.counter, operand))
        return lambda: unstacked(rows.get(), shapes, weak=weak)

    def _numbers(self, number: Operand) -> Sequence[Operand]:
        """What a size or a position is in each round."""
        if not isinstance(number, Value) or all(self._rounds.are_older([number])):
            return [number] * self._count
        return tabulated(number, self._rounds.counter, self._count) or self._give_up()

    def _is_new(self, thing: object) -> TypeGuard[Array]:
        return isinstance(thing, Array) and thing.bound is True and thing.is_whole and thing.cell.is_local

    def _give_up(self) -> NoReturn:
        self._rounds.give_up("what it makes for each item cannot be kept in rows")


def _rebuilt(
    kind: type, columns: dict[Hashable, Sequence[object]], count: int, note: Callable[[object], None]
) -> list[object]:
    things = [rebuild(kind, {key: column[k] for key, column in columns.items()}) for k in range(count)]
    for thing in things:
        note(contents_of(thing))
    return things


def _is_immutable(thing: object) -> bool:
    is_value = is_literal(thing) or (type(thing) in BY_VALUE and type(thing) is not set)
    return is_value or isinstance(thing, Function) or is_constant(thing)
