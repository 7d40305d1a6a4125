"""Rewrites a program for a run that is thrown away, and done again in order, if any check fails.

Such a run needs no cleanups and no messages, and may fail early. It may even fail where the program would
not, as for a negative index that starts a loop.

    for(n) (i) {                              check(n <= 0 or 0 <= s and s + n <= m)
      if unwinding() { report(y) }            for(n) (i) {
      check(-m <= s + i and s + i < m)   ->     v = slice(x, [s + i])
      v = slice(x, [wrapped(s + i)])          }
    }
"""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from typing import Any

from ssagraph.analysis.costs import weight
from ssagraph.analysis.entry_values import EntryValues
from ssagraph.analysis.polynomials import Polynomial
from ssagraph.analysis.ranges import inequalities, within_64_bits
from ssagraph.ir import BOOL, IRError, Operand, Operation, Region, Scope, Value, current_builder
from ssagraph.ops import elementwise as ew
from ssagraph.ops.checks import check, raise_
from ssagraph.ops.control import LoopOperation, for_
from ssagraph.ops.foreign import Foreign
from ssagraph.ops.pointwise import cast
from ssagraph.ops.unwinding import kind_of_cleanup, report

from .narrowing import Narrowing

# Stands in for a size or a trip count that depends on data.
_GUESS = 8


class Declined(Exception):
    """The run has changed nothing, and the program must run in order."""


def with_early_checks(region: Region) -> Region | None:
    """None if no loop has a check, or if a second run could be noticed."""
    kinds = {operation.kind for operation in region.walk()} - {check, raise_, report}
    if _checked_loops(region) and not any(kind.has_effect or isinstance(kind, Foreign) for kind in kinds):
        with contextlib.suppress(IRError):
            return _EarlyChecks(region).run()
    return None


def checked_work(region: Region) -> str:
    """Roughly the price of the loops that have checks, as an expression over the inputs."""
    entry = EntryValues(region.params)
    counts = {
        op.counter: op.head for op in region.walk() if isinstance(op, LoopOperation) and op.kind is for_
    }

    def typical(size: Operand) -> str:
        form = Polynomial.of(size)
        for counter in reversed(counts):
            if counter in form.atoms:
                grows = form.slope(counter).constant > 0
                form = form.substituted(counter, counts[counter] if grows else 0)
        return entry.expression(form) or str(_GUESS)

    def price(operations: Sequence[Operation]) -> str:
        # By how often they are paid.
        terms: dict[str, int] = {}
        for operation in operations:
            if isinstance(operation, LoopOperation):
                trips = typical(operation.head) if operation.kind is for_ else _GUESS
                times = f"{trips} * {price(operation.body.operations)}"
            elif operation.regions:
                times = "0" if kind_of_cleanup(operation) else price(operation.regions[0].operations)
            else:
                is_array_op = operation.kind.is_by_element and operation.result.type.shape
                times = " * ".join(map(typical, operation.result.type.shape)) if is_array_op else "1"
            terms[times] = terms.get(times, 0) + weight(operation)
        return f"sum([{', '.join(f'{amount} * {times}' for times, amount in terms.items())}])"

    return price(_checked_loops(region))


def _checked_loops(region: Region) -> list[Operation]:
    """The outermost loops in which a check or a raise stands."""
    loops: list[Operation] = []
    for operation in region.operations:
        if not isinstance(operation, LoopOperation):
            loops += [loop for arm in operation.regions for loop in _checked_loops(arm)]
        elif any(inner.kind in (check, raise_) for inner in operation.body.walk()):
            loops.append(operation)
    return loops


class _EarlyChecks(Narrowing):
    def __init__(self, region: Region) -> None:
        super().__init__(region)
        # The new counters of the loops that run to their limit.
        self._counted: set[Value] = set()

    def loop_body(self, loop: LoopOperation) -> list[Operand]:
        if loop.kind is for_:
            self._counted.add(self.get(loop.counter))
        return super().loop_body(loop)

    def emit(self, operation: Operation) -> list[Operand]:
        return [] if kind_of_cleanup(operation) else super().emit(operation)

    def apply(self, operation: Operation, args: tuple[Any, ...]) -> Any:
        return raise_(error=Declined()) if operation.kind is raise_ else super().apply(operation, args)

    def check(self, parts: list[tuple[Operand, bool]], values: Sequence[Operand], error: Exception) -> None:
        scope = current_builder().scope
        if scope.is_loop and scope.region.params[0] in self._counted:
            counter = scope.region.params[0]
            if isinstance(error, IndexError) and values and self._starts_at_data(values[0], counter):
                self._hoist_inequality(Polynomial.of(values[0]), scope)
            parts = [part for part in parts if not self.facts.shows(*part) and not self._hoist(*part, scope)]
        super().check(parts, (), Declined(""))

    def _starts_at_data(self, position: Operand, counter: Value) -> bool:
        """Whether it counts up from an offset that was read or computed, and so is seldom negative."""
        form = Polynomial.of(position)
        has_data = any(x.limit is None and self.entry.expression(x) is None for x in form.atoms)
        return has_data and counter in form.atoms and min(form.terms.values()) > 0

    def _hoist(self, condition: Operand, truth: bool, scope: Scope) -> bool:
        """Check before the loop what is invariant, or affine in the counter. Gives whether it could."""
        if isinstance(condition, Value) and condition.serial < scope.region.params[0].serial:
            with current_builder().inside(_outside(scope)):
                self._check_before(condition if truth else ew.logical_not(condition), scope)
            return True
        goals = inequalities(condition, truth)
        return bool(goals) and all(self.facts.proves(g) or self._hoist_inequality(g, scope) for g in goals)

    def _hoist_inequality(self, goal: Polynomial, scope: Scope) -> bool:
        counter = scope.region.params[0]
        slope = goal.slope(counter)
        worst = goal.substituted(counter, 0 if slope.constant > 0 else Polynomial.of(counter.limit) - 1)
        if slope.atoms or any(atom.serial >= counter.serial for atom in worst.atoms):
            return False
        # As a comparison of two sides, neither of which overflows.
        for atom in reversed(worst.atoms):
            rest = worst.substituted(atom, 0)
            sign = 1 if worst.slope(atom).constant > 0 else -1
            sides = (-rest * sign, (worst - rest) * sign)[::sign]
            if self.facts.proves(*within_64_bits(sides[0]), *within_64_bits(sides[1])):
                with current_builder().inside(_outside(scope)):
                    self._check_before(ew.less_equal(sides[0].emit(), sides[1].emit()), scope)
                self.facts.learn(worst)
                self.facts.learn(goal)
                return True
        return False

    def _check_before(self, condition: Operand, scope: Scope) -> None:
        is_empty = ew.less_equal(scope.region.params[0].limit, 0)
        check(cast(ew.logical_or(is_empty, condition), to=BOOL), error=Declined(""))


def _outside(scope: Scope) -> Scope:
    assert scope.parent is not None
    return scope.parent
