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
from itertools import combinations
from typing import Any, NamedTuple

from ssagraph.analysis.dataflow import dependencies, reachable
from ssagraph.analysis.entry_values import EntryValues, Ints, int_params, predicate
from ssagraph.analysis.polynomials import Polynomial, is_int64
from ssagraph.analysis.ranges import Facts, Oracle, inequalities, literals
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
from ssagraph.ops.definition import IndexedOperation, applies, made_by
from ssagraph.ops.limits import LONGEST
from ssagraph.ops.pointwise import cast
from ssagraph.ops.warning import warn

from .hoisting import hoist_invariants
from .rewrite import Rewriter
from .simplify import remove_dead_code
from .unwinding import remove_idle_cleanups

# The greatest value of an int that counts as small.
SMALL = 16


class Narrowed(NamedTuple):
    body: Region
    # Python expressions over the inputs. See `analysis/entry_values.py`.
    assumptions: list[str]


def narrow(region: Region, example: Ints | None = None, small: Sequence[int] = ()) -> Narrowed:
    """A new region. The int parameters with the numbers `small` are assumed to lie from 0 to `SMALL`."""
    for inputs in [None] if example is None else [example, None]:
        # Code that no run reaches, as behind a check that is sure to fail, may have sizes that make no sense.
        with contextlib.suppress(IRError):
            narrowing = Narrowing(region, inputs, small)
            body = narrowing.run()
            if aliases := narrowing.equal_params():
                body = Narrowing(body, aliases=aliases).run()
            return Narrowed(body, [*(f"0 <= x[{k}] <= {SMALL}" for k in small), *narrowing.assumptions])
    return Narrowed(Rewriter().rebuild(region), [])


def size_params(region: Region) -> list[int]:
    """The numbers, among the int parameters, of those that some size or trip count depends on."""
    counts = [operation.head for operation in region.walk() if isinstance(operation, LoopOperation)]
    sources = _int_sources(region, [*_sizes(region), *values_in(counts)])
    return [k for k, param in enumerate(int_params(region.params)) if param in sources]


def _sizes(region: Region) -> set[Value]:
    return set(values_in([x.type.shape for home in region.tree() for x in home.defined()]))


def _int_sources(region: Region, roots: Sequence[Value]) -> set[Value]:
    """The roots, and all that they are computed from by way of integers."""
    needs = dependencies(region)
    return reachable(roots, {x: sources for x, sources in needs.items() if x.type.dtype.kind in "bi"})


class Narrowing(Rewriter):
    """Emits a region again, and keeps track of the facts that hold at the present place."""

    def __init__(
        self,
        region: Region,
        example: Ints | None = None,
        small: Sequence[int] = (),
        aliases: Mapping[Value, Value] | None = None,
    ) -> None:
        super().__init__()
        self.facts = Facts()
        self.assumptions: list[str] = []
        self._region, self._example, self._aliases = region, example, aliases or {}
        self._small = {int_params(region.params)[k] for k in small}
        self._sizes = _sizes(region)
        self._owners = {nested: operation for operation in region.walk() for nested in operation.regions}
        self._params: list[Value] = []
        self.entry = EntryValues([])
        # Each assumption may cost a compilation, so only these choices are worth one.
        self._structural: set[Value] = set()
        if example is not None:
            loops = [operation for operation in region.walk() if isinstance(operation, LoopOperation)]
            inner = {operation for loop in loops for operation in loop.body.walk()}
            indices = [
                op.index if op in inner else [x.step for x in op.index if isinstance(x, Span)]
                for op in region.walk()
                if isinstance(op, IndexedOperation)
            ]
            roots = [*self._sizes, *values_in([indices, [loop.head for loop in loops]])]
            self._structural = _int_sources(region, roots)

    def run(self) -> Region:
        body = self.rebuild(self._region)
        self._conclude()
        remove_dead_code(body)
        remove_idle_cleanups(body)
        hoist_invariants(body)
        return body

    def equal_params(self) -> dict[Value, Value]:
        """For each new parameter that is assumed to equal an earlier one, the first such."""
        assumed = {atom for form in self.facts.assumptions for atom in form.atoms}
        aliases: dict[Value, Value] = {}
        for first, second in combinations([p for p in self._params if p in assumed], 2):
            gap = Polynomial.of(second) - first
            if second not in aliases and self.facts.proves(gap, -gap):
                aliases[second] = first
        return aliases

    def _conclude(self) -> None:
        """Keep the strongest assumptions, and give the parameters the lower bounds that follow from them."""
        strongest: dict[str | None, Polynomial] = {}
        for form in sorted(self.facts.assumptions, key=lambda form: form.constant):
            strongest.setdefault(self.entry.expression(form - form.constant), form)
        self.assumptions = [f"{terms} >= {-form.constant}" for terms, form in strongest.items()]
        facts = Facts()
        for form in strongest.values():
            facts.learn(form)
        for param in self._params:
            param.least = facts.least(param) if param.type == INT else None

    def define(self, old: Value, new: Operand) -> None:
        if len(self._params) < len(self._region.params):
            self._params.append(new)
            new.limit = SMALL + 1 if old in self._small else new.limit
            if new.limit is None and any(old in param.type.shape for param in self._region.params):
                new.limit = LONGEST + 1
            new = self.get(self._aliases[old]) if old in self._aliases else new
        elif old in self._sizes and old.operation and not old.operation.regions:
            # Shapes are compared by their values, so equal sizes have to be one value.
            new = sizes.Linear.of(new).emit()
            if not isinstance(new, Value) and new < 0:
                raise IRError("a size is negative")
        super().define(old, new)

    def inline(self, region: Region) -> list[Operand]:
        owner = self._owners.get(region)
        with self.facts.scope():
            if isinstance(owner, LoopOperation):
                return self.loop_body(owner)
            if isinstance(owner, IfOperation):
                self.facts.learn_that(self.get(owner.condition), region is owner.then)
            else:
                self.entry = EntryValues(self._params)
            return super().inline(region)

    def loop_body(self, loop: LoopOperation) -> list[Operand]:
        """A carried int with a constant step becomes a function of the counter."""
        counter, carried = self.get(loop.counter), {param: self.get(param) for param in loop.params}
        if loop.kind is for_:
            self.facts.learn(Polynomial.of(self.get(loop.head)) - 1)
        unknown = set(loop.params)
        for param, init, update in zip(loop.params, loop.inits, loop.updates, strict=True):
            if param.type == INT and param not in self._sizes:
                step = sizes.Linear.of(update) - param
                if not step.terms:
                    self.define(param, (sizes.Linear.of(counter) * step.constant + self.get(init)).emit())
                    unknown.remove(param)
        for part in [] if loop.proceed is None else literals(loop.proceed, True):
            for form in inequalities(*part):
                if all(atom in self.replacements and atom not in unknown for atom in form.atoms):
                    self._learn_on_entry(loop, form)
        results = super().inline(loop.body)
        self.replacements.update(carried)
        return results

    def _learn_on_entry(self, loop: LoopOperation, form: Polynomial) -> None:
        """What lets a `while` go on holds at the start of the next iteration. Check that of the first."""
        for atom in form.atoms:
            form = form.substituted(atom, self.get(atom))
        counter = self.get(loop.counter)
        self.facts.learn_that(self.get(loop.head))
        if self.facts.proves(form.substituted(counter, -1)):
            self.facts.learn(form.substituted(counter, Polynomial.of(counter) - 1))

    def emit(self, operation: Operation) -> list[Operand]:
        if applies(operation, for_) and self.facts.proves(-Polynomial.of(self.get(operation.head))):
            return list(self.get(operation.inits))
        if not isinstance(operation, IfOperation):
            return super().emit(operation)
        condition, arms = self.get(operation.condition), (operation.then, operation.otherwise)
        if (truth := self._decide(condition, None)) is not None:
            return self.inline(arms[not truth])
        if not any(arm.operations for arm in arms) and all(x.type == INT for x in operation.results):
            rows = zip(operation.results, *(self.get(arm.results) for arm in arms), strict=True)
            return [self._choose(condition, a, b, self._oracle_for(result)) for result, a, b in rows]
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
            parts = [part for part in literals(args[0], True) if not self.facts.shows(*part, self._oracle)]
            self.check(parts, args[1:], operation.error)
            self.facts.learn_that(args[0])
            return []
        if kind is warn and type_of(args[0]) == BOOL and self.facts.shows(args[0], False, self._oracle):
            return []
        if isinstance(operation, IndexedOperation):
            array, index, *others = args
            args = (array, tuple(map(self._entry_here, index)), *others)
        elif len(operation.results) == 1 and is_int64(operation.result):
            simpler = self._integer(operation, args, self._oracle_for(operation.result))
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
            return self._choose(*args, oracle)
        if kind is cast and type_of(args[0]) == BOOL:
            truth = self._decide(args[0], oracle)
            return None if truth is None else int(truth)
        if kind in (ew.maximum, ew.minimum):
            return self._extreme(kind, *args, oracle)
        if kind is ew.remainder:
            x, divisor = map(Polynomial.of, args)
            if self.facts.proves(x, divisor - x - 1, oracle=oracle):
                return args[0]
            if self.facts.proves(-x - 1, divisor + x, oracle=oracle):
                return ew.add(*args)
        return None

    def _extreme(self, kind: Any, a: Operand, b: Operand, oracle: Oracle | None) -> Operand:
        lead = (Polynomial.of(a) - b) * (1 if kind is ew.maximum else -1)
        for allowed in dict.fromkeys([None, oracle]):
            for winner, margin in ((a, lead), (b, -lead)):
                if self.facts.proves(margin, oracle=allowed):
                    return winner
        return kind(a, b)

    def _choose(self, condition: Operand, a: Operand, b: Operand, oracle: Oracle | None) -> Operand:
        if (truth := self._decide(condition, oracle)) is not None:
            return a if truth else b
        if type_of(a) == type_of(b) == INT and len(forms := inequalities(condition, True)) == 1:
            for kind, lead in ((ew.maximum, Polynomial.of(a) - b), (ew.minimum, Polynomial.of(b) - a)):
                if (lead - forms[0]).terms in ({}, {(): 1}):
                    return self._extreme(kind, a, b, oracle)
        return ew.where(condition, a, b)

    def _decide(self, condition: Operand, oracle: Oracle | None) -> bool | None:
        return next((truth for truth in (True, False) if self.facts.shows(condition, truth, oracle)), None)

    def _entry_here(self, entry: Any) -> Any:
        """A position may have left its loop, and the check or the loop that decides its sign."""

        def here(x: Value) -> Operand:
            choice = made_by(x, ew.where)
            truth = self._decide(choice.condition, None) if choice and x.type == INT else None
            return x if choice is None or truth is None else choice.if_true if truth else choice.if_false

        if isinstance(entry, Span):
            return entry._replace(start=map_values(here, entry.start))
        return map_values(here, entry)

    def _oracle_for(self, result: Value) -> Oracle | None:
        return self._oracle if result in self._structural else None

    @property
    def _oracle(self) -> Oracle | None:
        return None if self._example is None else self._holds_for_example

    def _holds_for_example(self, goal: Polynomial) -> bool | None:
        expression = self.entry.expression(goal)
        return None if expression is None else predicate([f"{expression} >= 0"])(self._example or ())
