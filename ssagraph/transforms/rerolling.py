"""Makes a loop of a run of calls that differ only in their literals, so that later stages see one call.

    b = call(a, 0.5, callee=&f)           t = constant(value=[0.5, 0.7, ...])
    c = call(b, 0.7, callee=&f)     ->    z = for(n, [a]) (i, x) {
    ...                                     yield call(x, slice(t, [i]), callee=&f)
                                          }

Other operations may stand between the calls, if they repeat in the same way.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import chain, pairwise
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ssagraph.ir import INT, Operand, Operation, Region, Span, Value, current_builder, map_values, type_of
from ssagraph.ir.values import identity
from ssagraph.ops import sizes
from ssagraph.ops.calls import CallOperation
from ssagraph.ops.control import Loop, for_
from ssagraph.ops.definition import applies
from ssagraph.ops.pointwise import cast
from ssagraph.ops.shapes import constant, zeros
from ssagraph.ops.slicing import add_slice, set_slice, slice_

from .rewrite import Rewriter
from .specialising import POWERS

_FEWEST_ITERATIONS = 8
# Of one function in one iteration.
_MOST_CALLS = 8


class _Result(NamedTuple):
    """The result at `position` of the operation that is `step` in an iteration, so many iterations back."""

    back: int
    step: int
    position: int


# Where an operand comes from: the run itself, outside it, or with None a table of literals.
_Source: TypeAlias = _Result | Value | None


class _Run(NamedTuple):
    start: int
    iterations: list[list[Operation]]
    # For each operand of an iteration, in the order of `_operands`.
    sources: list[_Source]

    @property
    def stop(self) -> int:
        return self.start + len(self.iterations) * len(self.iterations[0])


def reroll(region: Region) -> Region:
    """`region` itself, if it has no such run."""
    runs = {home: found for home in region.tree() if (found := _runs_in(home))}
    return _Reroller(runs).rebuild(region) if runs else region


def _map_operands(operation: Operation, change: Callable[[Operand], Any]) -> tuple[Any, ...]:
    """Its arguments, with a change to each value, and to each literal that might as well be a value."""
    args = operation.args
    if isinstance(operation, CallOperation):
        return tuple(map(change, args))
    if applies(operation, slice_, set_slice, add_slice):
        array, index, *written = args
        entries = [
            Span(change(x.start), *map_values(change, x[1:])) if isinstance(x, Span) else change(x)
            for x in index
        ]
        return change(array), tuple(entries), *map(change, written)
    if operation.kind.is_elementwise and operation.kind not in POWERS:
        return tuple(change(x) if isinstance(x, (Value, float, np.floating)) else x for x in args)
    changed: tuple[Any, ...] = map_values(change, args)
    return changed


def _operands(operations: Sequence[Operation]) -> list[Operand]:
    found: list[Operand] = []
    for operation in operations:
        _map_operands(operation, found.append)
    return found


def _pattern(operation: Operation) -> object:
    """Equal for operations that one can stand for. An error has to name its own line."""
    kind, is_call = operation.kind, isinstance(operation, CallOperation)
    if not (is_call or kind.merges):
        return operation
    location = operation.location if (kind.has_effect or kind.may_fail) and not is_call else None
    parts = tuple(operation.attrs.items()), _map_operands(operation, type_of)
    return kind, identity(parts), tuple(x.type for x in operation.results), location


def _runs_in(region: Region) -> list[_Run]:
    if sum(isinstance(operation, CallOperation) for operation in region.operations) < _FEWEST_ITERATIONS:
        return []
    return list(_Search(region).runs())


class _Search:
    def __init__(self, region: Region) -> None:
        self._operations = operations = region.operations
        numbers: dict[object, int] = {}
        self._patterns = [numbers.setdefault(_pattern(operation), len(numbers)) for operation in operations]
        self._operands = [_operands([operation]) for operation in operations]
        self._defined = {x: (time, k) for time, op in enumerate(operations) for k, x in enumerate(op.results)}
        self._last_use = {x: time for time, operation in enumerate(operations) for x in operation.inputs}
        self._last_use.update(dict.fromkeys(Region([], [], region.results).captures(), len(operations)))

    def runs(self) -> Iterator[_Run]:
        """In order. The distance between two like calls is tried as the length of an iteration."""
        calls = [time for time, op in enumerate(self._operations) if isinstance(op, CallOperation)]
        alike: defaultdict[int, list[int]] = defaultdict(list)
        following: dict[int, list[int]] = {}
        for time in reversed(calls):
            following[time] = alike[self._patterns[time]][: -_MOST_CALLS - 1 : -1]
            alike[self._patterns[time]].append(time)
        free = 0
        for time in calls:
            for other in following[time] if time >= free else ():
                start, length = time, other - time
                while start > max(free, time - length + 1) and self._repeats(start - 1, length, 1):
                    start -= 1
                if run := self._run(start, length):
                    yield run
                    free = run.stop
                    break

    def _repeats(self, start: int, distance: int, count: int) -> bool:
        other = start + distance
        return self._patterns[start : start + count] == self._patterns[other : other + count]

    def _run(self, start: int, length: int) -> _Run | None:
        if not self._repeats(start, length, length):
            return None
        run = _Run(
            start, [self._operations[start : start + length]], self._sources(start, start + length, length)
        )
        for source, first in zip(run.sources, self._sources(start, start, length), strict=True):
            is_carried = isinstance(source, _Result) and source.back == 1 and not isinstance(first, _Result)
            if source != first and not is_carried:
                return None
        while self._goes_on(run, length):
            run.iterations.append(self._operations[run.stop : run.stop + length])
        return run if len(run.iterations) >= _FEWEST_ITERATIONS else None

    def _goes_on(self, run: _Run, length: int) -> bool:
        """Only the last iteration's results can be used after the loop."""
        stop = run.stop
        return (
            self._repeats(stop - length, length, length)
            and self._sources(run.start, stop, length) == run.sources
            and all(self._last_use.get(x, 0) < stop + length for op in run.iterations[-1] for x in op.results)
        )

    def _sources(self, start: int, iteration: int, length: int) -> list[_Source]:
        """For the iteration that starts at this time."""
        sources: list[_Source] = []
        for x in chain.from_iterable(self._operands[iteration : iteration + length]):
            if not isinstance(x, Value):
                sources.append(None)
            elif x in self._defined and self._defined[x][0] >= start:
                time, position = self._defined[x]
                ahead, step = divmod(time - iteration, length)
                sources.append(_Result(-ahead, step, position))
            else:
                sources.append(x)
        return sources


class _Reroller(Rewriter):
    def __init__(self, runs: dict[Region, list[_Run]]) -> None:
        super().__init__()
        self._runs = runs

    def inline(self, region: Region) -> list[Operand]:
        done = 0
        for run in self._runs.get(region, ()):
            super().inline(Region([], region.operations[done : run.start]))
            with current_builder().located(run.iterations[0][0].location):
                self._roll(run)
            done = run.stop
        return super().inline(Region([], region.operations[done:], region.results))

    def _roll(self, run: _Run) -> None:
        first, last = run.iterations[0], run.iterations[-1]
        columns = zip(*map(_operands, run.iterations), strict=True)
        loop = Loop(for_, len(run.iterations))
        # Each parameter of the loop, with the result of the first iteration that it takes next.
        carried: dict[Value, Value] = {}
        params: dict[object, Value] = {}
        operands: list[Callable[[], Operand]] = []
        for source, column in zip(run.sources, columns, strict=True):
            if source is None:
                operands.append(_table(column, loop.counter))
            elif isinstance(source, _Result) and source.back:
                if (key := (source, identity(column[0]))) not in params:
                    params[key] = loop.scope.carry(self.get(column[0]))
                    carried[params[key]] = first[source.step].results[source.position]
                operands.append(partial(params.__getitem__, key))
            else:
                operands.append(partial(self.get, column[0]))
        pairs = [
            pair
            for ops in zip(first, last, strict=True)
            for pair in zip(*(op.results for op in ops), strict=True)
        ]
        finals = {update: param for param, update in carried.items()}
        for own, _ in pairs:
            if own not in finals:
                finals[own] = loop.scope.carry(zeros(self.retyped(own.type)))
                carried[finals[own]] = own
        remaining = iter(operands)
        with current_builder().inside(loop.scope):
            for operation in first:
                with current_builder().located(operation.location):
                    results = self.apply(operation, _map_operands(operation, lambda _: next(remaining)()))
                for old, new in zip(
                    operation.results, results if isinstance(results, list) else [results], strict=True
                ):
                    self.define(old, new)
        outcomes = loop.finish({param: self.get(update) for param, update in carried.items()})
        for own, result in pairs:
            self.define(result, outcomes[finals[own]])


def _table(literals: Sequence[Operand], counter: Value) -> Callable[[], Operand]:
    """What emits the literal for the present iteration."""
    first, type_ = literals[0], type_of(literals[0])
    if len(set(map(identity, literals))) == 1:
        return lambda: first
    if type_ == INT and len({b - a for a, b in pairwise(literals)}) == 1:
        return lambda: sizes.plus(first, sizes.times(counter, literals[1] - first))
    table = constant(value=np.array(literals, type_.dtype))
    return lambda: cast(slice_(table, (counter,)), to=type_)
