"""Index-set splitting: finds the interior of a loop in lanes, where no subscript wraps and no guard fails.

for i < n in 8 lanes:                ...
    v = remainder(i - 1, n)    ->    but from 1 to n in 16 lanes:
    y[i] = x[v]                          y[i] = x[i - 1]

The vectors that reach past the interior run the loop's own body, under a mask.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ssagraph.analysis.nests.bounds import cannot_wrap
from ssagraph.ir.nests import (
    BOOL,
    INT64,
    ZERO,
    Block,
    DType,
    Index,
    Interior,
    Loop,
    Scalar,
    Var,
    dtype_of,
)
from ssagraph.loops.building.builder import Builder
from ssagraph.loops.building.cloning import Cloner
from ssagraph.loops.building.walks import outermost_first
from ssagraph.loops.machine import Machine


def split(block: Block, machine: Machine) -> Block:
    return outermost_first(block, lambda loop: _with_interior(loop, machine) if loop.interleave else None)


def _with_interior(loop: Loop, machine: Machine) -> Block:
    builder, simplified = Builder(), _Interior(loop, machine)
    interior = Interior(*simplified.range(builder), simplified.finish())
    return *builder.finish(), replace(loop, interior=interior)


def interior_body(loop: Loop, machine: Machine) -> Block | None:
    """What the body of the interior would be, if that is simpler."""
    simplified = _Interior(loop, machine)
    return simplified.finish() if simplified.assumptions else None


def peel(loop: Loop, machine: Machine) -> tuple[Block, Block]:
    """A loop over the interior, after the values that it needs, and one over the iterations at both ends.

    The iterations must be free to run in any order. The interior is the same in every run of the loop.
    """
    simplified = _Interior(loop, machine, is_fixed=True)
    if not simplified.assumptions:
        return (loop,), ()
    inner, border = Cloner(), Cloner()
    start, stop = simplified.range(inner)
    inner.clone_range(replace(loop, body=simplified.finish()), start, stop - start)
    skipped = border.integer("maximum", stop - start, 0)
    with border.loop(loop.count - skipped, loop.counter.name) as step:
        border.values[loop.counter] = border.choose(border.less_equal(start, step), step + skipped, step)
        border.clone(loop.body)
    return inner.finish(), border.finish()


class _Interior(Cloner):
    """Clones a body, and assumes of each test on the counters what holds in most iterations.

    If it `is_fixed`, only what bounds the loop's own counter, whatever the other counters are.
    """

    def __init__(self, loop: Loop, machine: Machine, *, is_fixed: bool = False) -> None:
        super().__init__()
        self._loop, self._machine, self._is_fixed = loop, machine, is_fixed
        # Every variable that is made from here on belongs to the new body.
        self._first = Var()
        # None of these is negative in the interior.
        self.assumptions: dict[Index, None] = {}
        self.clone(loop.body)

    def range(self, builder: Builder) -> tuple[Index, Index]:
        start, stop, tests = ZERO, self._loop.count, []
        for slope, rest in (x.split(self._loop.counter) for x in self.assumptions):
            if slope.offset > 0:
                start = builder.integer("maximum", start, -rest)
            elif slope.offset < 0:
                stop = builder.integer("minimum", stop, rest + 1)
            else:
                tests.append(builder.less_equal(0, rest))
        holds = builder.reduce("logical_and", np.True_, tests)
        return start, builder.choose(holds, stop, ZERO)

    def scalar(self, x: Scalar) -> Scalar:
        if isinstance(x, Var) and x not in self.values and x.dtype == BOOL and (test := x.definition):
            # A test on the counters of outer loops has been hoisted.
            if test.op in (
                "logical_and",
                "logical_or",
                "logical_not",
                "less",
                "less_equal",
                "equal",
                "not_equal",
            ):
                if all(dtype_of(y) in (BOOL, INT64) for y in test.arguments):
                    outcome = self.compute(test.op, *map(self.scalar, test.arguments), dtype=BOOL)
                    self.values[x] = outcome if isinstance(outcome, np.bool_) else x
        return super().scalar(x)

    def compute(
        self, op: str, *operands: Scalar, dtype: DType | None = None, may_wrap: bool = False
    ) -> Scalar:
        result = super().compute(op, *operands, dtype=dtype, may_wrap=may_wrap)
        a, b, var = operands[0], operands[-1], result.variable if isinstance(result, Index) else result
        if isinstance(var, Var) and var.definition and var.definition.op == op and len(operands) == 2:
            for outcome, conditions in (
                _cases(op, a, b) if isinstance(a, Index) and isinstance(b, Index) else ()
            ):
                if self._assume(conditions, must_vary=self._is_fixed or isinstance(outcome, Index)):
                    return outcome
        return result

    def _varies(self, var: Var) -> bool:
        """Whether the range of the interior may not depend on it."""
        is_other_counter = var.is_counter and var is not self._loop.counter
        return var.serial > self._first.serial or (self._is_fixed and is_other_counter)

    def _assume(self, conditions: list[Index], *, must_vary: bool) -> bool:
        loop, bounds = self._loop, []
        for condition in conditions:
            bound: Index | None = condition
            # The bounds of one variable may bring in another.
            while bound is not None and (unwanted := set(filter(self._varies, bound.variables))):
                bound = bound.lower_bound(unwanted)
            if bound is None:
                return False
            slope = bound.slope(loop.counter).constant
            if slope not in ((1, -1) if must_vary else (1, 0, -1)) or not cannot_wrap(bound):
                return False
            bounds.append(bound)
        if not self._machine.accepts(all(map(_mostly_holds, bounds))):
            return False
        self.assumptions |= dict.fromkeys(bounds)
        return True


def _cases(op: str, a: Index, b: Index) -> Iterator[tuple[Scalar, list[Index]]]:
    """What an operation may give, each with the expressions that are not negative if it does."""
    match op:
        case "less" | "less_equal":
            gap = b - a - (op == "less")
            yield from ((np.True_, [gap]), (np.False_, [-gap - 1]))
        case "equal" | "not_equal":
            yield from ((np.bool_(op == "not_equal"), [gap - 1]) for gap in (a - b, b - a))
        case "minimum" | "maximum":
            low, high = (a, b) if op == "minimum" else (b, a)
            yield from ((low, [b - a]), (high, [a - b]))
        case "remainder":
            yield from ((a - b * turns, [a - b * turns, b * (turns + 1) - 1 - a]) for turns in (0, 1))


def _mostly_holds(x: Index) -> bool:
    """Whether it would with each counter an eighth of the way from its worse end."""

    def value_of(var: Var) -> float:
        return var.typical * (0.25 if x.slope(var).typical > 0 else 1.75) if var.is_counter else var.typical

    return any(var.is_counter for var in x.variables) and x.evaluate(value_of) >= 0
