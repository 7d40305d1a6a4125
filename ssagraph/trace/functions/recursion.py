"""Traces a recursive function once for all its calls, and emits it as a loop with stacks.

As for a loop, the body is traced until nothing widens: the forms of the arguments and of the result, the
places that it changes, and the older arrays that it writes. Until a path has been seen to return, a recursive
call ends its own path.
"""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Hashable, Iterator, Sequence
from itertools import count, takewhile
from typing import Any

from ssagraph.errors import CompileError
from ssagraph.ir import INT, Operand, Region, ResultSize, Scope, Size, Type, Value, type_of
from ssagraph.ops import elementwise as ew
from ssagraph.ops import sizes
from ssagraph.ops.checks import ensure
from ssagraph.ops.definition import applies
from ssagraph.ops.recursion import recurse, store
from ssagraph.trace.arrays.cells import Cell, Contents
from ssagraph.trace.boundary.outside import CURRENT_OUTSIDE
from ssagraph.trace.containers.plans import Plan
from ssagraph.trace.flow.failures import Unreachable, attempt
from ssagraph.trace.flow.junction import State
from ssagraph.trace.flow.mismatches import refusal
from ssagraph.trace.flow.serials import call_serial
from ssagraph.trace.objects.places import Place
from ssagraph.trace.state.context import Construct, LoopSummary, Retry, current_trace
from ssagraph.trace.state.float_errors import MODES, QUIET
from ssagraph.trace.state.warning import FILTERS
from ssagraph.trace.values.forms import Absent, Mismatch
from ssagraph.trace.values.operands import integer
from ssagraph.trace.values.text import PRINT_OPTIONS
from ssagraph.transforms.recursion import StackMachine

from .activations import Activation
from .arguments import Arguments
from .outcomes import RESULT, Outcomes

# Forms only widen, so a fixed point comes quickly. This is a backstop.
_MOST_PASSES = 50


class Recursion:
    def __init__(self, activation: Activation, site: Hashable, outer: Sequence[Recursion]) -> None:
        """For the outermost call, which is inside those of the `outer` recursive functions."""
        assert activation.arguments is not None
        self.activation = activation
        self._trace = trace = current_trace()
        self._site = site
        self._outside, self._first_newer_value = trace.builder.scope, Value(INT).serial
        self._surroundings = _surroundings()
        self._limit = integer(CURRENT_OUTSIDE.get().fetch(trace.guards.root(sys), _recursion_limit, None))
        self._first_depth = sizes.plus(*activation.depth)
        self._arguments = Arguments(activation.arguments, self._freeze, self._is_older)
        self._outcomes = Outcomes(self._freeze, self._is_older)
        # Of the results of the body, once a path through it has been seen to return.
        self._types: tuple[Type, ...] | None = None
        self._places: list[Place] = []
        # The older arrays that it writes, but for those that an outer function has in memory.
        self._written: list[Contents] = []
        self._outer = outer
        self._construct = Construct(self._outside, site, summary=LoopSummary())
        self._is_settled = self._recurses = False
        self._call_numbers = count(1)

    def run(self) -> object:
        """Emit the outermost call, and give its result."""
        for _ in range(_MOST_PASSES):
            self._is_settled, self._recurses = True, False
            body, args = self._trace_body()
            if not self._recurses:
                return self.activation.call_with(self._arguments.first)
            if self._is_settled:
                return self._returned(self._emit(body, args), self._arguments.first)
        raise CompileError(
            "the arguments of this recursive function do not settle on one type each",
            "Pass values of the same types to every call.",
        )

    def accept(self, activation: Activation) -> State | None:
        """What a recursive call passes, if this function can serve for it."""
        if activation.arguments is None:
            return None
        state = activation.arguments | self._held()
        try:
            self._is_settled &= not self._arguments.widen(state)
        except Mismatch as mismatch:
            if isinstance(mismatch.holder, Place):
                raise _differing(mismatch) from None
            return None
        return state

    def call(self, activation: Activation, state: State) -> object:
        """Emit a recursive call that has been accepted, and give its result."""
        builder = self._trace.builder
        if _surroundings() != self._surroundings:
            raise CompileError(
                "a recursive call inside a try or a with statement is not supported",
                "Put the statement around the outermost call, or around what may fail.",
            )
        self._recurses = True
        depth = sizes.plus(*activation.depth)
        ensure(ew.less(depth, self._limit), RecursionError, "maximum recursion depth exceeded")
        args = _with_sizes([depth, *self._arguments.flatten(state)], [(), *self._arguments.shapes()])
        if self._trace.hints.numbered:
            args.insert(0, call_serial(next(self._call_numbers)))
        results = builder.append(recurse, tuple(args), {"target": self, "types": self._types or ()}).results
        for scope in takewhile(lambda scope: scope is not self._outside, builder.scope.outward()):
            # To use a value again would be to keep it on a stack.
            scope.available.clear()
        for contents in self._all_written():
            if cell := contents.cell():
                cell.update_others(lambda other: not self._is_older(other))
        for place in self._places:
            self._trace.record(place, str(place), self._trace.open[self._trace.open.index(self._construct) :])
        return self._returned(results, state)

    def _trace_body(self) -> tuple[Region, list[Operand]]:
        """One pass. Returns the body, and the operands of the outermost call."""
        trace, arguments, summary = self._trace, self._arguments, self._construct.summary
        assert summary is not None
        summary.visits.clear()
        scope = Scope(self._outside, is_loop=True)
        self._construct = Construct(scope, self._site, summary=summary)
        if trace.hints.numbered:
            scope.carry(0)  # The serial of the call.
        depth = scope.carry(self._first_depth)
        depth.limit = 2**62
        self.activation.depth = depth, 0
        pairs = zip(arguments.flatten(arguments.first), arguments.shapes(), strict=True)
        params = [scope.carry(init, shape) for init, shape in pairs]
        inits = dict(scope.inits)
        with trace.inside(self._construct), self._in_memory():
            given = arguments.rebuild(params)
            copies = arguments.copied(given)
            for place in self._places:
                trace.record(place, str(place), [self._construct])
                place.set(given[place])
            older_sites = len(trace.container_sites)
            outcome = attempt(lambda: [self.activation.call_with(given)])
            results = []
            if not isinstance(outcome, Absent):
                if self._types is None:
                    _grow_lists(outcome[0], list(trace.container_sites.values())[older_sites:])
                end = {RESULT: outcome[0], **self._held()}
                try:
                    self._is_settled &= not self._outcomes.widen(end, given, copies)
                except Mismatch as mismatch:
                    raise _differing(mismatch) from None
                operands = self._outcomes.flatten(end, copies)
                results = _with_sizes(operands, self._outcomes.shapes)
                self._types = _types_of(operands, self._outcomes.shapes)
        self._note_changes(scope)
        if self._is_settled:
            arguments.require_apart(copies, scope.entered, self._all_written())
        return Region(list(inits), scope.region.operations, results), list(inits.values())

    def _note_changes(self, scope: Scope) -> None:
        for place in self._construct.undo():
            if place not in self._places:
                self._places.append(place)
                self._arguments.add(place, place.get())
                self._is_settled = False
        # An argument that an earlier pass wrote may since have come to be passed by value.
        stored = {operation.variable for operation in scope.region.walk() if applies(operation, store)}
        written = [contents for contents in self._written if contents in stored]
        for variable, param in scope.entered.items():
            if scope.variables[variable] is not param:
                if not isinstance(variable, Contents):
                    raise CompileError("a recursive function cannot write to a parameter", "Use a loop.")
                written.append(variable)
        self._is_settled &= written == self._written
        self._written = written

    def _held(self) -> dict[Hashable, object]:
        return {place: place.get() for place in self._places}

    def _all_written(self) -> list[Contents]:
        return [contents for recursion in (*self._outer, self) for contents in recursion._written]

    @contextlib.contextmanager
    def _in_memory(self) -> Iterator[None]:
        written = list(self._written)
        for contents in written:
            contents.is_in_memory = True
        try:
            yield
        finally:
            for contents in written:
                contents.is_in_memory = False

    def _emit(self, body: Region, args: list[Operand]) -> list[Operand]:
        trace, scope = self._trace, self._construct.scope
        machine = StackMachine(body, self, {param: scope.inits[param] for param in scope.entered.values()})
        trace.loops.append(Construct(machine.loop_builder.scope, self._site))
        # The body has its cleanups of objects. Only those of inputs, which follow variables, are made anew.
        journal, trace.open[0].journal = trace.open[0].journal, {}
        try:
            with trace.builder.unwatched():
                return machine.run(args)
        finally:
            trace.open[0].journal = journal

    def _returned(self, results: Sequence[Operand], given: State) -> object:
        if self._types is None:
            raise Unreachable
        operands = _without_sizes(results, self._outcomes.shapes)
        state = self._outcomes.rebuild(operands, given, self._arguments.copied(given))
        for place in (place for place in self._places if place in state):
            place.set(state[place])
        return state[RESULT]

    def _is_older(self, thing: Cell | Value) -> bool:
        """Whether it is made outside the function. Inputs are, whenever they are first read."""
        if isinstance(thing, Cell):
            return thing.variable.home in self._outside.outward()
        return thing.serial < self._first_newer_value or thing in self._trace.open[0].scope.region.params

    def _freeze(self, thing: object) -> None:
        self._trace.freeze(thing, lambda reason: self._trace.unroll([self._site], reason))


def _surroundings() -> object:
    """What `try` and `with` statements have made of errors, warnings and text where the trace stands."""
    loud = {kind: mode for modes in MODES.get()[-1:] for kind, mode in modes.items() if mode not in QUIET}
    filters = {entry for entries in FILTERS.get() for entry in entries}
    return current_trace().builder.watcher, loud, filters, dict(PRINT_OPTIONS.get())


def _grow_lists(result: object, sites: Sequence[Any]) -> None:
    """A returned list is likely to differ in length from call to call. It is from one of these sites."""
    trace = current_trace()
    parts = result if isinstance(result, tuple) else [result]
    if any(type(part) is list and not trace.is_carried(part) for part in parts):
        if new := [site for site in sites if site and site[-1] is list and site not in trace.hints.growing]:
            trace.hints.growing.update({site: Plan(list) for site in new})
            raise Retry


def _recursion_limit(module: object, _: None) -> int:
    return sys.getrecursionlimit()


def _differing(mismatch: Mismatch) -> CompileError:
    return refusal(mismatch, "as the recursion goes on", "in every call")


def _with_sizes(operands: Sequence[Operand], shapes: Sequence[Sequence[Size | None]]) -> list[Operand]:
    """Each operand comes after those of its sizes that vary."""
    flat = []
    for operand, shape in zip(operands, shapes, strict=True):
        flat += [size for size, known in zip(type_of(operand).shape, shape, strict=True) if known is None]
        flat.append(operand)
    return flat


def _without_sizes(flat: Sequence[Operand], shapes: Sequence[Sequence[Size | None]]) -> list[Operand]:
    operands, position = [], 0
    for shape in shapes:
        position += list(shape).count(None) + 1
        operands.append(flat[position - 1])
    return operands


def _types_of(operands: Sequence[Operand], shapes: Sequence[Sequence[Size | None]]) -> tuple[Type, ...]:
    """The types of what `_with_sizes` gives, as the results of an operation."""
    types: list[Type] = []
    for operand, shape in zip(operands, shapes, strict=True):
        own: list[Operand] = []
        for size in shape:
            own.append(ResultSize(len(types)) if size is None else size)
            types += [INT] * (size is None)
        types.append(type_of(operand)._replace(shape=tuple(own)))
    return tuple(types)
