"""The shapes of nests, and the plain conditions under which they may be rearranged."""

from __future__ import annotations

import math
from collections.abc import Set
from typing import NamedTuple

from ssagraph.ir.nests import (
    ZERO,
    Block,
    Call,
    Check,
    Compute,
    Load,
    Loop,
    Resize,
    Statement,
    Store,
    Summary,
    Swap,
    Var,
    summarise,
    variables_in,
    walk,
)

from .bounds import at_most
from .dependence import Freedom, Instances, accesses, freedom


def is_reorderable(loop: Loop) -> bool:
    """Whether its iterations may run in any order."""
    return not loop.summary.has_effect and freedom(loop) >= Freedom.REDUCTION


def can_restructure(loop: Loop) -> bool:
    """Whether it holds nothing but loads, stores and arithmetic whose order only the dependences decide."""
    summary = loop.summary
    return not (loop.proceed or summary.has_effect) and summary.kinds.isdisjoint((Call, Swap, Resize))


def is_entered(loop: Loop) -> bool:
    """Whether it is sure to run at least once."""
    return not loop.proceed and at_most(1, loop.count)


def is_rectangular(outer: Loop, inner: Loop) -> bool:
    """Whether the inner loop runs equally often throughout the outer one."""
    return not inner.proceed and inner.count.variables.isdisjoint(outer.summary.defines)


def only_loop(loop: Loop) -> Loop | None:
    """The loop that ends its body, if all the rest only computes values for that."""
    *values, last = loop.body
    return last if isinstance(last, Loop) and all(isinstance(x, (Compute, Load)) for x in values) else None


def can_reload(values: Block, inner: Loop, varying: Set[Var]) -> bool:
    """Whether the loop leaves alone the elements that `values` load, so that they may be loaded inside it."""
    loads, stores = accesses(values, inner.summary.writes), accesses(inner.body, inner.summary.writes)
    return not any(Instances(varying).conflicts(loads, stores))


class PerfectNest(NamedTuple):
    """A rectangle of loops directly inside one another. The values between them have moved into the body."""

    loops: list[Loop]
    body: Block

    @staticmethod
    def of(loop: Loop, depth: float = math.inf, *, with_loads: bool = False) -> PerfectNest:
        """The deepest, up to `depth`. Loads may move only if the nest does not write what they read."""
        loops, values = [loop], list[Statement]()
        while len(loops) < depth and (inner := only_loop(loops[-1])) and is_rectangular(loop, inner):
            between = loops[-1].body[:-1]
            if Load in summarise(between).kinds and not with_loads:
                break
            loops.append(inner)
            values += between
        return PerfectNest(loops, (*values, *loops[-1].body))


def is_contiguous(outer: Loop, inner: Loop) -> bool:
    """Whether each row of every access starts where the one before it ended."""
    counters, is_walking = {outer.counter, inner.counter}, False
    if outer.counter in inner.count.variables or not (at_most(0, outer.count) or at_most(0, inner.count)):
        return False
    for statement in walk(inner.body):
        if isinstance(statement, (Load, Store)):
            offset = statement.buffer.offset(statement.subscripts)
            slope = offset.slope(inner.counter)
            if offset.slope(outer.counter) != slope * inner.count or not counters.isdisjoint(slope.variables):
                return False
            is_walking |= slope != ZERO
        elif isinstance(statement, Loop) or (
            statement.addresses and not counters.isdisjoint(statement.summary.uses)
        ):
            return False
        if not counters.isdisjoint(variables_in(statement.operands)):
            return False
    return is_walking


def must_precede(first: Summary, second: Summary) -> bool:
    """Whether two pieces of code, in this order, may not trade places."""
    if (
        first.has_effect
        or Check in first.kinds
        or (second.has_effect and any(x.is_visible for x in first.writes))
    ):
        return True
    return not (
        first.defines.isdisjoint(second.uses)
        and first.writes.isdisjoint(second.reads)
        and first.writes.isdisjoint(second.writes)
        and first.reads.isdisjoint(second.writes)
    )
