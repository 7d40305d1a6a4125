"""Removes the checks, clamps and choices that the ranges of integers decide.

    for(n - 1) (i) {                          for(n - 1) (i) {
      check(-m <= i and i < m)                  y = slice(x, [i])           assuming m - n + 1 >= 0
      y = slice(x, [where(0 <= i, i, i + m)]) }
    }

Given the inputs of a call, it also assumes what holds for their ints and has no proof. Whoever runs the
result must first test those assumptions.
"""

from __future__ import annotations

import contextlib
from collections.abc import Mapping, Sequence
from functools import reduce
from itertools import combinations, product
from typing import Any, NamedTuple

from ssagraph.analysis.entry_values import EntryValues, Ints, int_params, predicate
from ssagraph.analysis.int_sources import size_values, worth_deciding
from ssagraph.analysis.polynomials import ARITHMETIC, Form, is_int64
from ssagraph.analysis.ranges import Facts, Oracle, inequalities, literals, within_64_bits
from ssagraph.ir import (
    BOOL,
    INT,
    IRError,
    Operand,
    Operation,
    Region,
    Span,
    Value,
    map_values,
    type_of,
    values_in,
)
from ssagraph.ops import elementwise as ew
from ssagraph.ops import sizes
from ssagraph.ops.checks import check, raise_
from ssagraph.ops.control import IfOperation, LoopOperation, for_
from ssagraph.ops.definition import IndexedOperation, Op, applies, made_by
from ssagraph.ops.limits import LONGEST
from ssagraph.ops.pointwise import cast
from ssagraph.ops.shapes import iota
from ssagraph.ops.slicing import slice_
from ssagraph.ops.warning import warn

from .hoisting import hoist_invariants
from .rewrite import Rewriter
from .simplify import remove_dead_code
from .unwinding import remove_idle_cleanups


class Narrowed(NamedTuple):
    body: Region
    # Python expressions over the inputs. See `analysis/entry_values.py`.
    assumptions: list[str]


def narrow(region: Region, example: Ints | None = None, small: Mapping[int, int] | None = None) -> Narrowed:
    """A new region. `small` maps the numbers of some int parameters to their assumed upper bounds."""
    small = small or {}
    for inputs in [None] if example is None else [example, None]:
        # Code that no run reaches, as behind a check that is sure to fail, may have sizes that make no sense.
        with contextlib.suppress(IRError):
            narrowing = Narrowing(region, inputs, small)
            body = narrowing.run()
            if aliases := narrowing.equal_sizes(body):
                body = Narrowing(body, aliases=aliases).run()
            bounds = [f"0 <= x[{k}] <= {most}" for k, most in small.items()]
            return Narrowed(body, [*bounds, *narrowing.assumptions])
    return Narrowed(Rewriter().rebuild(region), [])


def _read_from_range(x: Value) -> Form | Value:
    """An element of an array such as `np.arange(1, n)`, as a function of its position, modulo 2**64."""
    if (read := made_by(x, slice_)) and len(read.index) == 1:
        form = Form.of(read.array, wraps=True)
        if all(made_by(atom, iota) or not atom.type.shape for atom in form.atoms):
            return form.renamed(lambda atom: read.index[0] if atom.type.shape else atom)
    return x


def _is_int_arithmetic(arm: Region) -> bool:
    """Whether it yields only ints, and may as well run whatever the condition."""
    is_cheap = all(op.kind in (*ARITHMETIC, ew.maximum, ew.minimum) for op in arm.operations)
    return is_cheap and all(type_of(x) == INT for x in (*arm.results, *arm.defined()))


class Narrowing(Rewriter):
    """Emits a region again, and keeps track of the facts that hold at the present place."""

    def __init__(
        self,
        region: Region,
        example: Ints | None = None,
        small: Mapping[int, int] | None = None,
        aliases: Mapping[Value, Value] | None = None,
    ) -> None:
        super().__init__()
        self.facts = Facts()
        self.assumptions: list[str] = []
        self._region, self._example, self._aliases = region, example, aliases or {}
        self._small = {int_params(region.params)[k]: most for k, most in (small or {}).items()}
        self._sizes = size_values(region)
        self._owners = {nested: operation for operation in region.walk() for nested in operation.regions}
        self._params: list[Value] = []
        self.entry = EntryValues([])
        self._structural, self._switches = (set(), set()) if example is None else worth_deciding(region)

    def run(self) -> Region:
        body = self.rebuild(self._region)
        self._conclude()
        remove_dead_code(body)
        remove_idle_cleanups(body)
        hoist_invariants(body)
        return body

    def equal_sizes(self, body: Region) -> dict[Value, Value]:
        """For each parameter, size or count of the new body that is to equal a parameter, the first such.

        One that is assumed to bound the other, and equals it in the example, is assumed to equal it.
        """
        assumed = {atom for form in self.facts.assumptions for atom in form.atoms}
        params = [param for param in self._params if param in assumed]
        counts = values_in([operation.head for operation in body.walk() if applies(operation, for_)])
        computed = sorted({*size_values(body), *counts} - {*self._params}, key=lambda size: size.serial)
        aliases: dict[Value, Value] = {}
        for param, other in [*combinations(params, 2), *product(params, computed)]:
            gap = Form.of(other) - param
            if other not in aliases and self._holds_for_example(-gap * gap):
                if any(proved := [self.facts.proves(x) for x in (gap, -gap)]):
                    aliases[other] = param
                    self.assumptions += [f"{self.entry.expression(gap)} == 0"] * (not all(proved))
        return aliases

    def _conclude(self) -> None:
        """Keep the strongest assumptions, and give the parameters the lower bounds that follow from them."""
        strongest: dict[str | None, Form] = {}
        for form in sorted(self.facts.assumptions, key=lambda form: form.offset):
            strongest.setdefault(self.entry.expression(form - form.offset), form)
        self.assumptions += [f"{terms} >= {-form.offset}" for terms, form in strongest.items()]
        facts = Facts()
        for form in strongest.values():
            facts.learn(form)
        for param in self._params:
            param.least = facts.least(param) if param.type == INT else None

    def define(self, old: Value, new: Operand) -> None:
        if len(self._params) < len(self._region.params):
            self._params.append(new)
            new.limit = self._small[old] + 1 if old in self._small else new.limit
            if new.limit is None and any(old in param.type.shape for param in self._region.params):
                new.limit = LONGEST + 1
        elif old.type == INT and old.operation and not old.operation.regions:
            # Shapes are compared by their values, so equal sizes have to be one value.
            form = sizes.Linear.of(new)
            new = form.emit() if old in self._sizes or not form.variables else new
            if old in self._sizes and not isinstance(new, Value) and new < 0:
                raise IRError("a size is negative")
        super().define(old, self.get(self._aliases[old]) if old in self._aliases else new)

    def inline(self, region: Region) -> list[Operand]:
        owner = self._owners.get(region)
        with self.facts.scope():
            if isinstance(owner, LoopOperation):
                self.enter(owner)
            elif isinstance(owner, IfOperation):
                self.facts.learn_that(self.get(owner.condition), region is owner.then)
            else:
                self.entry = EntryValues(self._params)
            return super().inline(region)

    def enter(self, loop: LoopOperation) -> None:
        """Learn what holds at the start of each iteration."""
        head, counter = self.get(loop.head), self.get(loop.counter)
        if loop.proceed is None:
            self.facts.learn(Form.of(head) - 1)
            return
        # What lets a `while` go on holds of the iteration before, if the first is no exception.
        self.facts.learn_that(head)
        for form in [form for part in literals(loop.proceed, True) for form in inequalities(*part)]:
            if all(atom in self.replacements and atom not in loop.params for atom in form.atoms):
                new = form.renamed(self.get)
                if self.facts.proves(new.substitute({counter: -1})):
                    self.facts.learn(new.substitute({counter: Form.of(counter) - 1}))

    def emit(self, operation: Operation) -> list[Operand]:
        if applies(operation, for_) and self.facts.proves(-Form.of(self.get(operation.head))):
            return list(self.get(operation.inits))
        if not isinstance(operation, IfOperation):
            return super().emit(operation)
        condition, arms = self.get(operation.condition), (operation.then, operation.otherwise)
        if (truth := self._decide(condition, self._oracle_for(operation.condition, condition))) is not None:
            return self.inline(arms[not truth])
        if all(map(_is_int_arithmetic, arms)):
            rows = zip(operation.results, *map(self.inline, arms), strict=True)
            return [
                self.choose(condition, a, b, oracle=self._oracle_for(result, condition))
                for result, a, b in rows
            ]
        results = super().emit(operation)
        for truth, arm in zip((True, False), arms, strict=True):
            if any(inner.kind is raise_ for inner in arm.operations):
                self.facts.learn_that(condition, not truth)
        return results

    def apply(self, operation: Operation, args: tuple[Any, ...]) -> Any:
        kind = operation.kind
        if applies(operation, check):
            if args[0] is False and operation.condition is not False:
                raise IRError("a check is sure to fail")
            parts = [part for part in literals(args[0], True) if not self._holds(*part)]
            self.check(parts, args[1:], operation.error)
            for part in parts:
                self.facts.learn_that(*part)
            return []
        if kind is warn and type_of(args[0]) == BOOL and self.facts.shows(args[0], False, self._oracle):
            return []
        if isinstance(operation, IndexedOperation):
            array, index, *others = args
            args = (array, tuple(map(self._entry_here, index)), *others)
        elif args and len(operation.results) == 1 and is_int64(operation.result):
            simpler = self._integer(operation, args, self._oracle_for(operation.result, args[0]))
            if simpler is not None and type_of(simpler) == self.retyped(operation.result.type):
                return simpler
        return super().apply(operation, args)

    def check(self, parts: list[tuple[Operand, bool]], values: Sequence[Operand], error: Exception) -> None:
        """Emit a check that each of these conditions has its value."""
        conditions = [part if truth else ew.logical_not(part) for part, truth in parts]
        check(cast(reduce(ew.logical_and, conditions, True), to=BOOL), *values, error=error)

    def _integer(self, operation: Operation, args: tuple[Any, ...], oracle: Oracle | None) -> Operand | None:
        kind = operation.kind
        if kind is ew.where:
            return self.choose(*args, oracle=oracle)
        if kind is cast and type_of(args[0]) == BOOL:
            truth = self._decide(args[0], oracle)
            return None if truth is None else int(truth)
        if kind is cast and operation.result.type == INT and is_int64(args[0]):
            form = Form.of(args[0], wraps=True).renamed(_read_from_range)
            is_simpler = form.terms != Form.of(args[0]).terms
            return form.emit() if is_simpler and self.fit(form) else None
        if kind in (ew.maximum, ew.minimum):
            return self._extreme(kind, *args, oracle=oracle)
        if kind is ew.remainder:
            x, divisor = map(Form.of, args)
            if self.facts.proves(x, divisor - x - 1, oracle=oracle):
                return args[0]
            if self.facts.proves(-x - 1, divisor + x, oracle=oracle):
                return ew.add(*args)
        return None

    def _extreme(self, kind: Op, a: Operand, b: Operand, *, oracle: Oracle | None) -> Operand:
        lead = (Form.of(a) - b) * (1 if kind is ew.maximum else -1)
        for allowed in dict.fromkeys([None, oracle]):
            for winner, margin in ((a, lead), (b, -lead)):
                if self.facts.proves(margin, oracle=allowed):
                    return winner
        return kind(a, b)

    def choose(self, condition: Operand, a: Operand, b: Operand, *, oracle: Oracle | None) -> Operand:
        if (truth := self._decide(condition, oracle)) is not None:
            return a if truth else b
        if type_of(a) == type_of(b) == INT and len(forms := inequalities(condition, True)) == 1:
            for kind, lead in ((ew.maximum, Form.of(a) - b), (ew.minimum, Form.of(b) - a)):
                # The one that is not chosen may have overflowed.
                if (lead - forms[0]).terms in ({}, {(): 1}) and self.fit(a, b):
                    return self._extreme(kind, a, b, oracle=oracle)
        return ew.where(condition, a, b)

    def _decide(self, condition: Operand, oracle: Oracle | None) -> bool | None:
        """The value of a condition, if it has just one."""
        for truth in (True, False):
            if self.facts.shows(condition, truth, oracle):
                return truth
        text = self.entry.condition(condition) if oracle else None
        return self._assume(text) if text else None

    def _holds(self, condition: Operand, truth: bool) -> bool:
        is_shown = self.facts.shows(condition, truth, self._oracle)
        return is_shown or (self._is_on_entry(condition) and self._decide(condition, self._oracle) == truth)

    def fit(self, *numbers: Form | Operand) -> bool:
        goals = [goal for x in numbers for goal in within_64_bits(Form.of(x))]
        return self.facts.proves(*goals, oracle=self._oracle)

    def _is_on_entry(self, condition: Operand) -> bool:
        return self.entry.condition(condition) is not None

    def _assume(self, condition: str) -> bool:
        """That a condition on entry has the value that it has for the example."""
        truth = predicate([condition])(self._example or ())
        self.assumptions.append(condition if truth else f"not {condition}")
        return truth

    def _entry_here(self, entry: Span | Operand) -> Span | Operand:
        """A position may have left its loop, and the check or the loop that decides its sign."""

        def here(x: Value) -> Operand:
            choice = made_by(x, ew.where)
            truth = self._decide(choice.condition, None) if choice and x.type == INT else None
            return x if choice is None or truth is None else choice.if_true if truth else choice.if_false

        if isinstance(entry, Span):
            return entry._replace(start=map_values(here, entry.start))
        return map_values(here, entry)

    def _oracle_for(self, result: Value, condition: Operand) -> Oracle | None:
        """Each assumption may cost a compilation, so few choices are worth one."""
        pays = result in self._structural or (result in self._switches and self._is_on_entry(condition))
        return self._oracle if pays else None

    @property
    def _oracle(self) -> Oracle | None:
        return None if self._example is None else self._holds_for_example

    def _holds_for_example(self, goal: Form) -> bool | None:
        expression = self.entry.expression(goal)
        return None if expression is None else predicate([f"{expression} >= 0"])(self._example or ())
