"""Splits a loop over Python objects into runs of iterations, each of which is one loop of the program.

    items:  first  dense tanh  dense tanh  ...  dense tanh  last
    runs:   alone  one loop, with both in its body           alone

A loop starts as one run. When its body meets items that are unlike, it is split, and traced again.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NoReturn

from ssagraph.errors import CompileError
from ssagraph.ir import Operand, Value
from ssagraph.trace.objects.standins import CLOCK
from ssagraph.trace.state.context import Construct, Retry, current_trace

# Fewer items are unrolled: that is quick to compile, and needs no stack.
FEWEST_ITEMS = 13
# Such as a linear map, a normalisation, an activation and a dropout, twice.
_LONGEST_PERIOD = 8
_FEWEST_ROUNDS = 3
# A nest of unrolled loops that is this deep and has this many operations is rolled, but for its inner loops.
_DEEP, _LARGE, _INNER = 4, 2000, 2


@dataclass(frozen=True)
class Run:
    """`count` rounds of `period` iterations each."""

    start: int
    period: int
    count: int

    @property
    def stop(self) -> int:
        return self.start + self.period * self.count


def run_at(start: int, kinds: Sequence[Hashable]) -> Run:
    """The longest run that starts here, given the kind of each iteration. It may be one iteration alone."""
    best = Run(start, 1, 1)
    for period in range(1, _LONGEST_PERIOD + 1):
        stop = start + period
        while stop < len(kinds) and kinds[stop] == kinds[stop - period]:
            stop += 1
        run = Run(start, period, (min(stop, len(kinds)) - start) // period)
        # A longer period must gain more than the part of a round that a shorter one leaves over.
        if run.count >= _FEWEST_ROUNDS and run.stop >= max(start + FEWEST_ITEMS, best.stop + period):
            best = run
    return best


def has_few_bodies(kinds: Sequence[Hashable]) -> bool:
    """Whether to split by these kinds leaves fewer bodies to trace than a short list has."""
    start = bodies = 0
    while start < len(kinds) and bodies < FEWEST_ITEMS:
        run = run_at(start, kinds)
        start, bodies = run.stop, bodies + run.period
    return bodies < FEWEST_ITEMS


class Split(BaseException):
    """Abandons a run of the loop at this site, which now has more kinds of iteration."""

    def __init__(self, site: Hashable) -> None:
        self.site = site


class Rounds:
    """One pass over the body of a run, in which the counter stands for every round."""

    def __init__(self, run: Run, length: int, construct: Construct, *, may_break: bool) -> None:
        assert construct.scope.parent is not None
        self.run, self.construct, self.may_break = run, construct, may_break
        self.outside = construct.scope.parent
        self.counter = construct.scope.region.params[0]
        # Whether it is rolled even where that makes slower code.
        self.is_forced = construct.site in current_trace().hints.rolled
        self.started = next(CLOCK)
        # Which iteration of the round is being traced.
        self.phase = 0
        # Whether the body has met an item of a Python container.
        self.has_items = False
        # If the counter has picked one: the `items.rounds.RoundSelection`.
        self.selection: Any = None
        self._key = construct.site, length

    def are_older(self, operands: Sequence[Operand]) -> list[bool]:
        """Whether each is known before the loop. An input is, though it may have been met only now."""
        inputs, serial = set(current_trace().open[0].scope.region.params), self.counter.serial
        return [not isinstance(x, Value) or x.serial < serial or x in inputs for x in operands]

    def split(self, kinds: Sequence[Hashable]) -> NoReturn:
        """Trace the loop again, given the kind that the present iteration has in each round."""
        run, length = self.run, self._key[1]
        if len(set(kinds)) == 1:
            self.give_up("it goes over Python objects")
        known = current_trace().hints.kinds.setdefault(self._key, [0] * length)
        numbers: dict[Hashable, int] = {}
        first = max(known) + 1
        for position, kind in zip(range(run.start + self.phase, run.stop, run.period), kinds, strict=True):
            known[position] = numbers.setdefault((known[position], kind), first + len(numbers))
        raise Split(self.construct.site)

    def give_up(self, cause: str) -> NoReturn:
        """Trace the function again, with this loop unrolled."""
        reason = CompileError(cause, "Keep the items in one array, and loop over that.")
        current_trace().unroll([self.construct.site], reason)


@contextmanager
def unrolling(site: Hashable) -> Iterator[None]:
    """Around a loop that is unrolled. Starts the trace again if the nest around it has grown too large."""
    trace = current_trace()
    hints, nest = trace.hints, trace.nest
    nest.append((site, trace.builder.count))
    try:
        if len(nest) >= _DEEP and nest[-1][1] - nest[0][1] > _LARGE and hints.may_roll:
            if untried := {site for site, _ in nest[:-_INNER]} - hints.rolled:
                hints.rolled |= untried
                hints.unrolled = {x: how for x, how in hints.unrolled.items() if x not in untried}
                raise Retry
        yield
    finally:
        nest.pop()


def open_rounds() -> Iterator[Rounds]:
    """Those of the loops that are being traced, from the innermost outwards."""
    return filter(None, (construct.rounds for construct in reversed(current_trace().open)))
