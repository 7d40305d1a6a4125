"""Reverses a loop a segment at a time. Each is run again from a checkpoint, taped, and pulled back."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from functools import reduce

from ssagraph.analysis.dataflow import dependencies, reachable
from ssagraph.ir import (
    INT,
    Operand,
    Operation,
    Region,
    Span,
    Value,
    Variable,
    current_builder,
    type_of,
    values_in,
)
from ssagraph.ops import elementwise as ew
from ssagraph.ops import sizes
from ssagraph.ops.control import Loop, LoopOperation, for_, when, while_
from ssagraph.ops.pointwise import astype, cast
from ssagraph.ops.shapes import reshape, zeros
from ssagraph.ops.slicing import read_tape, set_slice

from ..regions import captured_by, placeholders, region_of, retyped
from ..rewrite import Rewriter
from .replay import Replay, effect_tapes
from .reverse import Sweeps
from .schedule import Schedule, next_stop
from .tapes import Tape


def overhead(tape: Tape) -> int:
    """A tape that outgrows its memory is moved to twice as much, and holds both meanwhile."""
    return 3 if tape.grows else 1


def bytes_of(arrays: Iterable[Operand]) -> Operand:
    types = map(type_of, arrays)
    return reduce(sizes.plus, [sizes.times(sizes.product(t.shape), t.dtype.itemsize) for t in types], 0)


def _tape_bytes(tapes: Iterable[Tape], known: Mapping[Value, Operand]) -> Operand:
    return reduce(sizes.plus, [sizes.times(bytes_of([known[t.placeholder]]), overhead(t)) for t in tapes], 0)


class Segment:
    """Some iterations of a loop, without their effects, as a region that has a placeholder for all it uses.

    Its results are the next `state`: the carried values, and then how far each tape of draws has been read.
    """

    def __init__(self, loop: LoopOperation) -> None:
        captured, draws = captured_by(loop.body), effect_tapes(loop.body)
        fresh = placeholders([*captured, *loop.params])
        self.start, self.length = Value(INT), Value(INT)
        self.tapes = list(draws.values())
        self.outside = [fresh[value] for value in captured]
        self.state = [*(fresh[param] for param in loop.params), *(Value(INT) for _ in draws)]

        def emit() -> list[Operand]:
            tapes = zip(self.tapes, self.state[len(loop.params) :], strict=True)
            replay = _Resumed(fresh, dict(zip(draws, tapes, strict=True)), loop.counter, self.start)
            # Each parameter stands for its own first value, until the new loop defines it.
            body = Region(loop.body.params, loop.body.operations, loop.updates)
            inits = placeholders(loop.params)
            replay.replacements.update({inits[param]: fresh[param] for param in loop.params})
            finals = replay.emit(Operation(for_, (self.length, tuple(inits.values()), body), {}))
            return [*finals, *replay.positions]

        self.region = region_of([], emit)


class _Resumed(Replay):
    """Replays a loop from the iteration `start`."""

    def __init__(
        self,
        replacements: Mapping[Value, Operand],
        tapes: Mapping[Value, tuple[Operand, Operand]],
        counter: Value,
        start: Value,
    ) -> None:
        super().__init__(replacements, tapes)
        self._counter, self._start = counter, start

    def define(self, old: Value, new: Operand) -> None:
        super().define(old, sizes.plus(self._start, new) if old is self._counter else new)


class Reversal:
    """The backward sweep of one run of a loop.

    The parameters of `sweeps` are the parts of the state that have a cotangent, and then outside values.
    The other arguments are what that run started from, captured and drew, and how many steps it took.
    """

    def __init__(
        self,
        segment: Segment,
        sweeps: Sweeps,
        inits: Sequence[Operand],
        captured: Sequence[Operand],
        tapes: Sequence[Operand],
        count: Operand,
    ) -> None:
        self._segment, self._sweeps = segment, sweeps
        self._given = dict(zip([*segment.outside, *segment.tapes], [*captured, *tapes], strict=True))
        for placeholder, tape in zip(segment.tapes, tapes, strict=True):
            self._given.update(zip(values_in(placeholder.type.shape), type_of(tape).shape, strict=True))
        self._first = dict(zip(segment.state, [*inits, *[0] * len(tapes)], strict=True))
        self.count = sizes.larger(count, 0)
        # A checkpoint holds only what the backward sweep comes to depend on.
        taped = [x if isinstance(x, Value) else x.result for x, _ in (tape.entry for tape in sweeps.tapes)]
        shapes = values_in([x.type.shape for x in segment.state])
        needed = reachable([*sweeps.saved(), *taped, *shapes], dependencies(sweeps.region))
        self._kept = [x for x in segment.state if x in needed]
        self._measure()

    def pull_back(self, schedule: Schedule, cotangents: Sequence[Operand]) -> list[Operand]:
        """From the cotangents of the final state to those of the parameters."""
        builder, sweeps = current_builder(), self._sweeps
        slots = _Slots(self._kept, self._largest, schedule.slots)
        slots.store(0, 0, self._first)
        top, end = Variable(0), Variable(schedule.segments)
        moving = sweeps.region.params[: len(cotangents)]
        adjoints = [_Resizable(g, self._varies(x)) for x, g in zip(moving, cotangents, strict=True)]
        totals = [Variable(zeros(type_of(self._given[x]))) for x in sweeps.region.params[len(moving) :]]

        def reverse(stop: Operand, state: dict[Value, Operand]) -> None:
            start = ew.multiply(stop, schedule.stride)
            length = ew.minimum(schedule.stride, ew.subtract(self.count, start))
            _, known = sweeps.forward(self._inputs(start, length, state))
            gradients = sweeps.pull(known, [adjoint.get() for adjoint in adjoints])
            for adjoint, g in zip(adjoints, gradients, strict=False):
                adjoint.set(g)
            for total, g in zip(totals, gradients[len(adjoints) :], strict=True):
                total.set(ew.add(total.get(), g))
            end.set(stop)

        def push(stop: Operand, state: dict[Value, Operand]) -> None:
            top.set(ew.add(top.get(), 1))
            slots.store(top.get(), stop, state)

        loop = Loop(while_, ew.less(0, schedule.segments))
        with builder.inside(loop.scope):
            at, state = slots.load(top.get(), self._given)
            distance = next_stop(ew.subtract(end.get(), at), ew.subtract(schedule.slots, top.get()))
            start, length = (ew.multiply(n, schedule.stride) for n in (at, distance))
            advanced = Rewriter(self._inputs(start, length, state)).inline(sweeps.region)
            state = {x: new for x, new in zip(self._segment.state, advanced, strict=True) if x in state}
            stop = ew.add(at, distance)
            is_last = ew.equal(ew.add(stop, 1), end.get())
            when(ew.logical_not(is_last), lambda: push(stop, state))
            when(is_last, lambda: reverse(stop, state))
            top.set(ew.subtract(top.get(), cast(ew.equal(distance, 0), to=INT)))
            goes_on = ew.less(0, end.get())
        loop.finish({}, goes_on)
        return [variable.get() for variable in adjoints] + [total.get() for total in totals]

    def _varies(self, x: Value) -> bool:
        return any(size in self._first for size in values_in(x.type.shape))

    def _inputs(
        self, start: Operand, length: Operand, state: Mapping[Value, Operand]
    ) -> dict[Value, Operand]:
        """What the segment's placeholders are. The state that is not kept does not matter."""
        known = {**self._given, **state, self._segment.start: start, self._segment.length: length}
        return known | {x: zeros(retyped(x.type, known)) for x in self._segment.state if x not in state}

    def _measure(self) -> None:
        """Find the most that a step tapes, and the largest state. Unless data decides, only ints run."""
        first, builder = self._first, current_builder()
        step = Variable(0)
        largest = {x: Variable(sizes.product(type_of(first[x]).shape)) for x in self._segment.state}
        loop = Loop(for_, self.count)
        state: dict[Value, Operand] = {}
        for x in self._kept:
            state[x] = loop.scope.carry(first[x], retyped(x.type, {**self._given, **state}).shape)
        with builder.inside(loop.scope):
            finals, known = self._sweeps.forward(self._inputs(loop.counter, 1, state))
            step.set(ew.maximum(step.get(), _tape_bytes(self._sweeps.tapes, known)))
            following = dict(zip(self._segment.state, finals, strict=True))
            for x in filter(self._varies, self._segment.state):
                largest[x].set(ew.maximum(largest[x].get(), sizes.product(type_of(following[x]).shape)))
        loop.finish({state[x]: following[x] for x in state})
        self._largest = {x: variable.get() for x, variable in largest.items()}

        def room_for(parts: Iterable[Value]) -> Operand:
            return reduce(
                sizes.plus, [sizes.times(self._largest[x], x.type.dtype.itemsize) for x in parts], 0
            )

        self.step_bytes = step.get()
        self.state_bytes = sizes.plus(room_for(self._kept), INT.dtype.itemsize)
        # The state as it is loaded and advanced, and each adjoint with a term that is added to it.
        outside = [self._given[x] for x in self._sweeps.region.params if x not in first]
        adjoints = sizes.plus(
            room_for(x for x in self._sweeps.region.params if x in first), bytes_of(outside)
        )
        self.working_bytes = sizes.times(sizes.plus(self.state_bytes, adjoints), 2)


class _Slots:
    """The checkpoints: for each part of the state, and for the position in the loop, a vector of slots."""

    def __init__(self, parts: Sequence[Value], largest: Mapping[Value, Operand], count: Operand) -> None:
        self._position = Value(INT)
        self._widths = {self._position: 1, **{x: largest[x] for x in parts}}
        self._vectors = {
            x: Variable(zeros(x.type.with_shape((sizes.times(count, width),))))
            for x, width in self._widths.items()
        }

    def store(self, slot: Operand, position: Operand, state: Mapping[Value, Operand]) -> None:
        for x, vector in self._vectors.items():
            value = astype(position if x is self._position else state[x], x.type.dtype)
            size = sizes.product(type_of(value).shape)
            index = (Span(sizes.times(slot, self._widths[x]), size),)
            vector.set(set_slice(vector.get(), index, reshape(value, (size,))))

    def load(self, slot: Operand, given: Mapping[Value, Operand]) -> tuple[Operand, dict[Value, Operand]]:
        state: dict[Value, Operand] = {}
        for x, vector in self._vectors.items():
            shape = retyped(x.type, {**given, **state}).shape
            state[x] = cast(
                read_tape(vector.get(), sizes.times(slot, self._widths[x]), shape), to=x.type.element
            )
        return state.pop(self._position), state


class _Resizable:
    """A variable. If its sizes vary it holds a vector, which whoever reads it has to reshape."""

    def __init__(self, first: Operand, varies: bool) -> None:
        self._varies, self._type = varies, type_of(first)
        self._variable = Variable(self._stored(first), grows=varies)

    def get(self) -> Operand:
        return self._variable.get()

    def set(self, operand: Operand) -> None:
        self._variable.set(self._stored(operand))

    def _stored(self, x: Operand) -> Operand:
        shape = (sizes.product(type_of(x).shape),) if self._varies else self._type.shape
        return reshape(x, shape) if shape else x
