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

import numpy as np

from ssagraph.analysis.costs import weight
from ssagraph.analysis.entry_values import EntryValues
from ssagraph.analysis.polynomials import Form
from ssagraph.analysis.ranges import Oracle, inequalities
from ssagraph.ir import BOOL, INT, IRError, Operand, Operation, Region, Scope, Value, current_builder, type_of
from ssagraph.ops import elementwise as ew
from ssagraph.ops.checks import check, raise_
from ssagraph.ops.control import LoopOperation, for_
from ssagraph.ops.pointwise import astype, cast
from ssagraph.ops.sizes import INT_MAX
from ssagraph.ops.unwinding import kind_of_cleanup, report

from .narrowing import Narrowing

# Stands in for a size or a trip count that depends on data.
_GUESS = 8


class Declined(Exception):
    """The run has changed nothing, and the program must run in order."""


def with_early_checks(region: Region) -> Region | None:
    """None if no loop has a check, or if a second run could be noticed.

    Nor may an op raise by itself, since its error could not be told from that of a signal handler.
    """
    kinds = {operation.kind for operation in region.walk()} - {check, raise_, report}
    if _checked_loops(region) and not any(kind.has_effect or kind.may_fail for kind in kinds):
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
        form = Form.of(size)
        for counter in reversed(counts):
            if counter in form.atoms:
                grows = form.slope(counter).offset > 0
                form = form.substitute({counter: counts[counter] if grows else 0})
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

    def enter(self, loop: LoopOperation) -> None:
        if loop.kind is for_:
            self._counted.add(self.get(loop.counter))
        super().enter(loop)

    def emit(self, operation: Operation) -> list[Operand]:
        return [] if kind_of_cleanup(operation) else super().emit(operation)

    def apply(self, operation: Operation, args: tuple[Any, ...]) -> Any:
        return raise_(error=Declined()) if operation.kind is raise_ else super().apply(operation, args)

    def check(self, parts: list[tuple[Operand, bool]], values: Sequence[Operand], error: Exception) -> None:
        if scope := self._counted_scope():
            if isinstance(error, IndexError) and values:
                self._expect_not_negative(Form.of(values[0]), scope)
            parts = [part for part in parts if not self.facts.shows(*part) and not self._hoist(*part, scope)]
        super().check(self._as_one_comparison(parts), (), Declined(""))

    def choose(self, condition: Operand, a: Operand, b: Operand, *, oracle: Oracle | None) -> Operand:
        # A gradient's backward sweep wraps its indices again, with no checks.
        if (scope := self._counted_scope()) and type_of(a) == type_of(b) == INT:
            position = Form.of(a)
            is_by_sign = [form.terms for form in inequalities(condition, True)] == [position.terms]
            if is_by_sign and scope.region.params[0] not in (position - b).atoms:
                self._expect_not_negative(position, scope)
        return super().choose(condition, a, b, oracle=oracle)

    def _counted_scope(self) -> Scope | None:
        """The present scope, if it is the body of a `for`."""
        scope = current_builder().scope
        return scope if scope.is_loop and scope.region.params[0] in self._counted else None

    def _expect_not_negative(self, position: Form, scope: Scope) -> None:
        """If its least value is an offset that was read or computed, and so is seldom negative."""
        least = _least(position, scope)
        if least and least.terms != position.terms and min(least.terms.values(), default=0) > 0:
            has_data = any(x.limit is None and self.entry.expression(x) is None for x in least.atoms)
            if has_data and not self.facts.proves(position):
                self._hoist_inequality(position, scope)

    def _as_one_comparison(self, parts: list[tuple[Operand, bool]]) -> list[tuple[Operand, bool]]:
        """`0 <= offset < length` is one comparison of unsigned numbers."""
        forms = [form for part in parts for form in inequalities(*part)]
        if len(forms) != 2 or not all(len(inequalities(*part)) == 1 for part in parts):
            return parts
        offset, length = forms[0], forms[0] + forms[1] + 1
        # An offset that overflows upward is still too large as an unsigned number.
        goals = [length, -length + INT_MAX, offset + INT_MAX + 1, -offset + 2 * INT_MAX]
        if self.entry.expression(length) is None or not self.facts.proves(*goals):
            return parts
        return [(ew.less(*(astype(form.emit(), np.uint64) for form in (offset, length))), True)]

    def _hoist(self, condition: Operand, truth: bool, scope: Scope) -> bool:
        """Check before the loop what is invariant, or affine in the counter. Gives whether it could."""
        if isinstance(condition, Value) and condition.serial < scope.region.params[0].serial:
            with current_builder().inside(_outside(scope)):
                self._check_before(condition if truth else ew.logical_not(condition), scope)
            return True
        goals = inequalities(condition, truth)
        return bool(goals) and all(self.facts.proves(g) or self._hoist_inequality(g, scope) for g in goals)

    def _hoist_inequality(self, goal: Form, scope: Scope) -> bool:
        if (worst := _least(goal, scope)) is None:
            return False
        # As a comparison of two sides, neither of which overflows.
        for atom in reversed(worst.atoms):
            rest = worst.substitute({atom: 0})
            sign = 1 if worst.slope(atom).offset > 0 else -1
            sides = (-rest * sign, (worst - rest) * sign)[::sign]
            if self.fit(*sides):
                with current_builder().inside(_outside(scope)):
                    self._check_before(ew.less_equal(sides[0].emit(), sides[1].emit()), scope)
                self.facts.learn(worst)
                self.facts.learn(goal)
                return True
        return False

    def _check_before(self, condition: Operand, scope: Scope) -> None:
        is_empty = ew.less_equal(scope.region.params[0].limit, 0)
        check(cast(ew.logical_or(is_empty, condition), to=BOOL), error=Declined(""))


def _least(form: Form, scope: Scope) -> Form | None:
    """Its least value over the iterations of a `for`, if it is affine in the counter and else invariant."""
    counter = scope.region.params[0]
    slope = form.slope(counter)
    least = form.substitute({counter: 0 if slope.offset > 0 else Form.of(counter.limit) - 1})
    return None if slope.atoms or any(atom.serial >= counter.serial for atom in least.atoms) else least


def _outside(scope: Scope) -> Scope:
    assert scope.parent is not None
    return scope.parent
