"""Proves inequalities between integers, from what is known at one place in a program.

A fact and a goal are both a polynomial that is not negative. A proof eliminates the goal's newest atom with
one of that atom's bounds, as Fourier and Motzkin do, until a constant is left. For `i + j < n + m` in a loop
over `i < n` and `j < m`, the goal `n + m - i - j - 1` becomes `n - i`, and then `1`.
"""

from __future__ import annotations

import operator
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple, TypeAlias

import numpy as np

from ssagraph.ir import BOOL, INT, Operand, Operation, Value, is_literal, map_values, type_of
from ssagraph.ops import elementwise as ew
from ssagraph.ops.checks import fits
from ssagraph.ops.control import if_
from ssagraph.ops.definition import made_by
from ssagraph.ops.pointwise import Pointwise, cast
from ssagraph.ops.reductions import max_, min_
from ssagraph.ops.shapes import broadcast, constant, iota, reshape, transpose
from ssagraph.ops.sizes import INT_MAX
from ssagraph.ops.slicing import slice_

from .polynomials import ARITHMETIC, Form, is_int64

# Says whether a goal may be assumed, or with None that it has no view and the search should go on.
Oracle: TypeAlias = Callable[[Form], bool | None]
# The goals that a proof assumes, or None if there is no proof.
Proof: TypeAlias = list[Form] | None

# Bounds on effort. Past them a proof fails, which costs a run-time check and nothing else.
_STEPS, _QUICK_STEPS, _RECENT_FACTS, _DERIVATIONS, _COPY_DEPTH = 100, 8, 6, 4, 8
_ONE = Form.of(1)
# Each comparison of `a` with `b` as `sign * (b - a) - gap >= 0`.
_ORDERS = {"less_equal": (1, 0), "less": (1, 1), "greater_equal": (-1, 0), "greater": (-1, 1)}


class _Bound(NamedTuple):
    """`form >= 0`, where the slope of `form` in the bounded atom is the positive `scale`, or minus that."""

    form: Form
    scale: Form = _ONE
    # A condition and its value, where the bound holds only then.
    case: tuple[Operand, bool] | None = None


# Premises, and bounds of which at least one holds if those do.
_Candidate: TypeAlias = tuple[list[Form], list[_Bound]]


def literals(condition: Operand, truth: bool) -> list[tuple[Operand, bool]]:
    """Conditions with values, which all hold just if `condition` has the value `truth`."""
    if negation := made_by(condition, ew.logical_not):
        return literals(negation.x, not truth)
    if (conversion := made_by(condition, cast)) and _is_bool(conversion.x):
        return literals(conversion.x, truth)
    if junction := made_by(condition, ew.logical_and if truth else ew.logical_or):
        return [*literals(junction.lhs, truth), *literals(junction.rhs, truth)]
    return [(condition, truth)]


def inequalities(condition: Operand, truth: bool) -> list[Form]:
    """Forms that are all at least 0 just if a comparison has the value `truth`. Perhaps there are none."""
    if (test := made_by(condition, fits)) and truth:
        return within_64_bits(getattr(operator, test.of)(Form.of(test.lhs), test.rhs))
    if (comparison := _comparison(condition)) is None:
        return []
    name, distance = comparison
    if name not in _ORDERS:
        return [distance, -distance] if truth == (name == "equal") else []
    sign, gap = _ORDERS[name]
    form = distance * sign - gap
    return [form if truth else -form - 1]


def within_64_bits(form: Form) -> list[Form]:
    return [-form + INT_MAX, form + INT_MAX + 1]


def _is_huge(form: Form) -> bool:
    """Whether it is about overflow."""
    return abs(form.offset) >= 2**40


def _is_bool(x: Operand) -> bool:
    return type_of(x).dtype == BOOL.dtype


def _comparison(condition: Operand) -> tuple[str, Form] | None:
    """The name of a comparison of integers, and its right side less its left."""
    operation = condition.operation if isinstance(condition, Value) else None
    if operation and operation.kind.name in (*_ORDERS, "equal", "not_equal"):
        lhs, rhs = operation.args
        if is_int64(lhs) and is_int64(rhs):
            return operation.kind.name, Form.of(rhs) - lhs
    return None


class Facts:
    """What holds at the place that a walk through a program has reached."""

    def __init__(self) -> None:
        # By atom, and by 1 for a lower bound or -1 for an upper one.
        self._known: defaultdict[tuple[Value, int], list[_Bound]] = defaultdict(list)
        self._filed: list[tuple[Value, int]] = []
        self._assumed: defaultdict[Value, list[Form]] = defaultdict(list)
        self._defined: dict[tuple[Value, int], list[_Candidate]] = {}
        self._steps = 0
        # The goals that were assumed for want of a proof. They hold everywhere.
        self.assumptions: list[Form] = []

    @contextmanager
    def scope(self) -> Iterator[None]:
        """What is learnt inside is forgotten afterwards."""
        count = len(self._filed)
        yield
        while len(self._filed) > count:
            self._known[self._filed.pop()].pop()

    def learn(self, form: Form) -> None:
        """That `form >= 0`."""
        self._steps = _STEPS
        self._learn(form, _DERIVATIONS)

    def learn_that(self, condition: Operand, truth: bool = True) -> None:
        self._steps = _STEPS
        self._learn_that(condition, truth)

    def proves(self, *goals: Form, oracle: Oracle | None = None) -> bool:
        """Whether no goal is negative, if need be under new assumptions that `oracle` allows."""
        return self._settle(partial(self._prove_all, goals), oracle)

    def shows(self, condition: Operand, truth: bool = True, oracle: Oracle | None = None) -> bool:
        """Whether `condition` has the value `truth`, in each element if it is an array."""
        return self._settle(partial(self._show, condition, truth), oracle)

    def least(self, atom: Value) -> int | None:
        """The greatest constant that is known to bound it from below."""
        forms = [bound.form for bound in self._known[atom, 1]]
        return max((-form.offset for form in forms if form.terms.keys() <= {(atom,), ()}), default=atom.least)

    def _settle(self, search: Callable[[Oracle | None], Proof], oracle: Oracle | None) -> bool:
        """At first it assumes only that nothing overflows, which no call is likely to contradict."""
        cautious = oracle and (lambda goal: oracle(goal) if _is_huge(goal) else None)
        for allowed in dict.fromkeys([cautious, oracle]):
            self._steps = _STEPS
            if (assumed := search(allowed)) is not None:
                self.assumptions += assumed
                for form in assumed:
                    self._assumed[form.atoms[-1]].append(form)
                return True
        return False

    def _learn_that(self, condition: Operand, truth: bool) -> None:
        for part, value in literals(condition, truth):
            for form in inequalities(part, value):
                self._learn(form, _DERIVATIONS)
            if (comparison := _comparison(part)) and not inequalities(part, value):
                for form in (comparison[1], -comparison[1]):
                    if self._prove(form, None) is not None:
                        self._learn(form - 1, _DERIVATIONS)
            elif (branch := made_by(part, if_)) and _is_bool(part):
                # Python's `a and b` is `b if a else a`, and `a or b` is `a if a else b`.
                position = branch.results.index(part)
                taken, other = (branch.then, branch.otherwise)[:: 1 if value else -1]
                if other.results[position] is branch.condition:
                    self._learn_that(branch.condition, value)
                    self._learn_that(taken.results[position], value)

    def _learn(self, form: Form, depth: int) -> None:
        """File it under its newest atom. With that atom's opposite bounds, it says more of older ones."""
        form = form.reduced()
        if not form.atoms or not depth or self._prove(form, None) is not None:
            return
        atom = form.atoms[-1]
        slope = form.slope(atom)
        sign = next((s for s in (1, -1) if self._prove(slope * s - 1, None) is not None), None)
        if sign is None or atom in slope.atoms:
            return
        opposites = list(self._bounds(atom, -sign, form, None))
        self._file(atom, sign, _Bound(form, slope * sign))
        for _, cases in opposites:
            pairs = [(bound, form * bound.scale + bound.form * slope * sign) for bound in cases]
            possible = [pair for pair in pairs if not cases[1:] or self._prove(-pair[1] - 1, None) is None]
            if len(possible) == 1:
                ((bound, consequence),) = possible
                if cases[1:]:
                    self._file(atom, -sign, bound._replace(case=None))
                self._learn(consequence, depth - 1)

    def _file(self, atom: Value, sign: int, bound: _Bound) -> None:
        self._known[atom, sign].append(bound)
        self._filed.append((atom, sign))

    def _show(self, condition: Operand, truth: bool, oracle: Oracle | None) -> Proof:
        assumed = []
        for part, value in literals(condition, truth):
            if (proof := self._show_literal(part, value, oracle)) is None:
                return None
            assumed += proof
        return assumed

    def _show_literal(self, condition: Operand, truth: bool, oracle: Oracle | None) -> Proof:
        if is_literal(condition):
            return [] if bool(condition) == truth else None
        if goals := inequalities(condition, truth):
            return self._prove_all(goals, oracle)
        if comparison := _comparison(condition):
            above = self._prove(-comparison[1] - 1, oracle)
            return self._prove(comparison[1] - 1, oracle) if above is None else above
        if either := made_by(condition, ew.logical_or if truth else ew.logical_and):
            with self.scope():
                self._learn_that(either.rhs, not truth)
                proof = self._show(either.lhs, truth, oracle)
            return self._show(either.rhs, truth, oracle) if proof is None else proof
        return None

    def _prove_all(self, goals: tuple[Form, ...] | list[Form], oracle: Oracle | None) -> Proof:
        assumed = []
        for goal in goals:
            if (proof := self._prove(goal, oracle)) is None:
                return None
            assumed += proof
        return assumed

    def _prove(self, goal: Form, oracle: Oracle | None) -> Proof:
        if not (atoms := goal.atoms):
            return [] if goal.offset >= 0 else None
        goal = goal.reduced()
        if oracle and (may_assume := oracle(goal)) is not None:
            return self._assume(goal) if may_assume else None
        if self._steps <= 0:
            return None
        self._steps -= 1
        slope = goal.slope(atoms[-1])
        for sign, weight in ((1, slope), (-1, -slope)):
            if (signed := self._prove(weight, oracle)) is not None:
                for premises, cases in self._bounds(atoms[-1], sign, goal, oracle):
                    if (proof := self._eliminate(goal, weight, cases, oracle)) is not None:
                        return signed + premises + proof
        return None

    def _assume(self, goal: Form) -> Proof:
        """Unless it is quick to prove."""
        steps, self._steps = self._steps, _QUICK_STEPS
        is_proved = self._prove(goal, None) is not None
        self._steps = steps
        return [] if is_proved else [goal]

    def _eliminate(self, goal: Form, weight: Form, cases: list[_Bound], oracle: Oracle | None) -> Proof:
        assumed = []
        for form, scale, case in cases:
            # An integer that is above -1 is not negative.
            rest = (goal if scale is _ONE else (goal + 1) * scale - 1) - weight * form
            with self.scope():
                if case:
                    self._learn_that(*case)
                proof = self._prove(rest, oracle)
            if proof is None:
                return None
            assumed += proof
        return assumed

    def _bounds(self, atom: Value, sign: int, goal: Form, oracle: Oracle | None) -> Iterator[_Candidate]:
        """The candidates that may help and whose premises hold, with what that took assuming."""
        for premises, cases in self._candidates(atom, sign):
            is_useful = _is_huge(goal) or cases[1:] or not _is_huge(cases[0].form)
            if is_useful and (proof := self._prove_all(premises, oracle)) is not None:
                yield proof, cases

    def _candidates(self, atom: Value, sign: int) -> Iterator[_Candidate]:
        for bound in self._known[atom, sign][: -_RECENT_FACTS - 1 : -1]:
            yield [], [bound]
        for form in self._assumed[atom][: -2 * _RECENT_FACTS - 1 : -1]:
            scale = form.slope(atom) * sign
            if not scale.atoms and scale.offset > 0:
                yield [], [_Bound(form, scale)]
        if (atom, sign) not in self._defined:
            self._defined[atom, sign] = list(_by_definition(atom, sign))
        yield from self._defined[atom, sign]


def _by_definition(atom: Value, sign: int) -> Iterator[_Candidate]:
    """The bounds that follow from how an atom is made."""
    x = Form({(atom,): 1})

    def at(limit: Form | Operand, case: tuple[Operand, bool] | None = None) -> _Bound:
        return _Bound((x - limit) * sign, case=case)

    if _is_bool(atom):
        yield [], [at(int(sign < 0))]
    elif sign > 0 and atom.least is not None:
        yield [], [at(atom.least)]
    elif atom.limit is not None:
        yield [], [at(0 if sign > 0 else Form.of(atom.limit) - 1)]
    elif (extreme := made_by(atom, ew.maximum, ew.minimum)) is not None:
        arms = [at(arm) for arm in extreme.args]
        if (sign > 0) == (extreme.kind is ew.maximum):
            yield from (([], [arm]) for arm in arms)
        else:
            yield [], arms
    elif choice := made_by(atom, ew.where):
        yield (
            [],
            [at(choice.if_true, (choice.condition, True)), at(choice.if_false, (choice.condition, False))],
        )
    elif division := made_by(atom, ew.floor_divide, ew.remainder):
        a, d = Form.of(division.lhs), Form.of(division.rhs)
        if division.kind is ew.remainder:
            yield [d - 1], [at(0 if sign > 0 else d - 1)]
        else:
            # Dividing by -1 may overflow.
            for premise, a, d in ((d - 1, a, d), (-d - 2, -a, -d)):  # noqa: B020
                yield [premise], [_Bound(x * d + d - 1 - a if sign > 0 else a - x * d, d)]
    elif atom.type != INT and made_by(atom, *ARITHMETIC):
        if atom not in (exact := Form.of(atom, wraps=True)).atoms:
            yield within_64_bits(exact), [at(exact)]
    elif (widening := made_by(atom, cast)) and (source := type_of(widening.x).dtype).kind in "biu":
        low, high = (0, 1) if source.kind == "b" else (np.iinfo(source.name).min, np.iinfo(source.name).max)
        if high <= INT_MAX:
            yield [], [at(low if sign > 0 else high)]
    elif positions := made_by(atom, iota):
        yield [], [at(0 if sign > 0 else Form.of(positions.size) - 1)]
    elif (table := made_by(atom, constant)) and table.value.size:
        yield [], [at(table.value.min() if sign > 0 else table.value.max())]
    elif view := made_by(atom, slice_, broadcast, reshape, transpose):
        yield [], [at(_at_another_position(view.array))]
    elif reduction := made_by(atom, max_, min_):
        filled = [Form.of(size) - 1 for size in type_of(reduction.array).shape]
        yield filled, [at(_at_another_position(reduction.array))]
    yield [], [at(-INT_MAX - 1 if sign > 0 else INT_MAX)]


def _at_another_position(array: Operand) -> Operand:
    """A copy of the expression for an array, whose atoms are unrelated to those of any other."""
    copies: dict[Value, Value] = {}

    def copy(x: Value, depth: int) -> Value:
        if x.type.shape and x not in copies:
            made = x.operation
            if made and depth and (isinstance(made.kind, Pointwise) or made.kind is cast):
                args = map_values(lambda operand: copy(operand, depth - 1), made.args)
                copies[x] = Operation(made.kind, args, made.attrs).result
            elif made and (made.kind.is_view or made.kind in (iota, constant)):
                copies[x] = Operation(made.kind, made.args, made.attrs).result
            else:
                copies[x] = Value(x.type)
        return copies.get(x, x)

    return map_values(lambda x: copy(x, _COPY_DEPTH), array)
