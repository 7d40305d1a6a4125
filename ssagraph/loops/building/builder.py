"""Builds blocks of the loop IR, simplifying as it goes.

Equal operations merge, invariant ones leave their loops, an element that is known is not loaded again, and
`x[i] = x[i] + v` becomes the accumulation `x[i] += v`.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ssagraph.analysis.nests.bounds import at_most
from ssagraph.ir import Operation
from ssagraph.ir.nests import (
    BOOL,
    INT64,
    Allocate,
    Block,
    Buffer,
    Compute,
    DType,
    If,
    Index,
    Load,
    Loop,
    Order,
    Scalar,
    Statement,
    Storage,
    Store,
    Var,
    dtype_of,
    variables_in,
)

from . import arithmetic
from .arithmetic import defined_by, key

_REDUCTIONS = ("add", "maximum", "minimum", "larger", "smaller", "logical_and", "logical_or", "multiply")
# How many elements of a storage are remembered, and how many terms are taken off one sum.
_REMEMBERED, _MOST_TERMS = 64, 16
Place = tuple[Buffer, tuple[Index, ...]]


class _Content(NamedTuple):
    value: Scalar
    # False once the element has been overwritten, after which adding to it is no longer a reduction.
    is_loaded: bool


class Scope:
    """A block under construction."""

    def __init__(self, parent: Scope | None, *, is_loop: bool = False) -> None:
        self.parent, self.is_loop = parent, is_loop
        self.statements: list[Statement] = []
        self.defined: set[Var] = set()
        self.computed: dict[object, Scalar] = {}
        self.contents: dict[Storage, dict[Place, _Content]] = {}


class Builder:
    def __init__(self) -> None:
        self.scope = Scope(None)

    def finish(self) -> Block:
        return tuple(self.scope.statements)

    def emit(self, statement: Statement) -> None:
        """Append a statement as it is."""
        self.scope.statements.append(statement)
        self.scope.defined.update(statement.results)
        for storage in statement.summary.writes:
            self.scope.contents[storage] = {}

    @contextmanager
    def inside(self, scope: Scope) -> Iterator[Scope]:
        previous, self.scope = self.scope, scope
        yield scope
        self.scope = previous

    @contextmanager
    def loop(
        self,
        count: Index,
        name: str | None = None,
        *,
        like: Loop | None = None,
        proceed: Buffer | None = None,
    ) -> Iterator[Index]:
        """Gives its counter. It runs in the lanes of the loop that it is `like`, or on its threads."""
        counter = Var.counter(count, name)
        with self.inside(Scope(self.scope, is_loop=True)) as scope:
            scope.defined.add(counter)
            yield counter.index
        if scope.statements and not at_most(count, 0):
            schedule = (like.lanes, like.interleave, None, like.is_parallel) if like else (1, 0, None, False)
            self.emit(Loop(counter, count, tuple(scope.statements), proceed, *schedule))

    @contextmanager
    def resuming(self, loop: Loop) -> Iterator[None]:
        """Emit a loop as it is, with more statements at the end of its body."""
        with self.inside(Scope(self.scope, is_loop=True)) as scope:
            scope.defined.add(loop.counter)
            for statement in loop.body:
                self._adopt(statement)
            yield
        self.emit(replace(loop, body=tuple(scope.statements)))

    def _adopt(self, statement: Statement) -> None:
        """Like `emit`, but what follows may reuse what it computes, loads or stores."""
        match statement:
            case Compute(result, op, arguments):
                self.scope.computed[op, result.dtype, *map(key, arguments)] = result.scalar
            case Load(result, buffer, subscripts):
                self._remember_load(buffer, subscripts, result)
            case Store(buffer, subscripts, value, combine):
                self._remember(buffer, subscripts, None if combine else _Content(value, False))
            case _:
                return self.emit(statement)
        self.scope.statements.append(statement)
        return self.scope.defined.update(statement.results)

    @contextmanager
    def nest(self, shape: Sequence[Index]) -> Iterator[tuple[Index, ...]]:
        """Visits every position in a shape, in C order."""
        with ExitStack() as stack:
            yield tuple(
                [Index.of(0) if n.constant == 1 else stack.enter_context(self.loop(n)) for n in shape]
            )

    @contextmanager
    def when(self, condition: Scalar) -> Iterator[None]:
        with self.inside(Scope(self.scope)) as arm:
            yield
        self.branch(condition, arm, Scope(self.scope))

    def branch(self, condition: Scalar, then: Scope, otherwise: Scope) -> None:
        if isinstance(condition, np.bool_):
            for statement in (then if condition else otherwise).statements:
                self.emit(statement)
        elif then.statements or otherwise.statements:
            self.emit(If(condition, tuple(then.statements), tuple(otherwise.statements)))

    def allocate(self, buffer: Buffer, origin: Operation | None = None) -> Buffer:
        self.emit(Allocate(buffer, origin))
        return buffer

    def compute(
        self, op: str, *operands: Scalar, dtype: DType | None = None, may_wrap: bool = False
    ) -> Scalar:
        """By default the result has the dtype of the last operand. Sizes and Python's ints do not wrap."""
        dtype = dtype_of(operands[-1]) if dtype is None else dtype
        if dtype == INT64 and (exact := arithmetic.polynomial(op, operands, may_wrap=may_wrap)):
            return exact
        op, operands = arithmetic.canonical(op, operands)
        if op == "less" and isinstance(a := operands[0], Index) and isinstance(b := operands[1], Index):
            if at_most(a + 1, b) or at_most(b, a):
                return np.bool_(at_most(a + 1, b))
        if (folded := arithmetic.fold(op, operands)) is not None:
            return folded
        home, known = self._home(operands, is_cheap=dtype in (INT64, BOOL)), (op, dtype, *map(key, operands))
        scope: Scope | None = home
        while scope and known not in scope.computed:
            scope = scope.parent
        if scope:
            return scope.computed[known]
        result = arithmetic.result_variable(op, operands, dtype)
        home.statements.append(Compute(result, op, operands))
        home.defined.add(result)
        home.computed[known] = result.scalar
        return result.scalar

    def integer(self, op: str, a: Index | int, b: Index | int) -> Index:
        result = self.compute(op, Index.of(a), Index.of(b))
        assert isinstance(result, Index)
        return result

    def choose(self, condition: Scalar, a: Index, b: Index) -> Index:
        result = self.compute("where", condition, a, b)
        assert isinstance(result, Index)
        return result

    def less_equal(self, a: Index | int, b: Index | int) -> Scalar:
        return self.compute("less_equal", Index.of(a), Index.of(b), dtype=BOOL)

    def reduce(self, op: str, first: Scalar, others: Iterable[Scalar]) -> Scalar:
        for other in others:
            first = self.compute(op, first, other, may_wrap=True)
        return first

    def cast(self, x: Scalar, dtype: DType) -> Scalar:
        if dtype_of(x) == dtype:
            return x
        if isinstance(x, np.generic) and (x.dtype.kind in "biu" or dtype.kind in (x.dtype.kind, "c")):
            return arithmetic.constant(x, dtype)
        if isinstance(x, Index) and x.constant is not None:
            return arithmetic.constant(np.int64(x.offset), dtype)
        return self.compute("cast", x, dtype=dtype)

    def load(self, buffer: Buffer, subscripts: tuple[Index, ...] = ()) -> Scalar:
        if known := self._contents(buffer.storage).get((buffer, subscripts)):
            return known.value
        result = Var(buffer.dtype)
        self.scope.statements.append(Load(result, buffer, subscripts))
        self.scope.defined.add(result)
        self._remember_load(buffer, subscripts, result)
        return result.scalar

    def load_index(self, buffer: Buffer) -> Index:
        result = self.load(buffer)
        assert isinstance(result, Index)
        return result

    def store(self, buffer: Buffer, subscripts: tuple[Index, ...], value: Scalar) -> None:
        known = self._contents(buffer.storage).get((buffer, subscripts))
        if known and key(known.value) == key(value):
            return
        if known and known.is_loaded and self._store_as_change(buffer, subscripts, known.value, value):
            return self._remember(buffer, subscripts, _Content(value, True))
        self.scope.statements.append(Store(buffer, subscripts, value))
        return self._remember(buffer, subscripts, _Content(value, False))

    def accumulate(
        self, buffer: Buffer, subscripts: tuple[Index, ...], op: str, term: Scalar, order: Order | None = None
    ) -> None:
        known = self._contents(buffer.storage).get((buffer, subscripts))
        total = known and _Content(self.compute(op, known.value, term, may_wrap=True), known.is_loaded)
        if total and not total.is_loaded:
            self.scope.statements.append(Store(buffer, subscripts, total.value))
        else:
            self.scope.statements.append(Store(buffer, subscripts, term, op, order or _order(op, buffer)))
        self._remember(buffer, subscripts, total)

    def _store_as_change(
        self, buffer: Buffer, subscripts: tuple[Index, ...], old: Scalar, new: Scalar
    ) -> bool:
        """Emit the accumulations, or the conditional setting of a flag, that make `new` of `old`, if any."""
        if choice := defined_by(new, "where"):
            condition, *arms = choice.arguments
            changes = [_changes(old, arm) for arm in arms]
            is_flag = not subscripts and any(not variables_in([arm]) for arm in arms)
            if [] not in changes or (None in changes and not is_flag):
                return False
            scopes = Scope(self.scope), Scope(self.scope)
            for scope, arm in zip(scopes, arms, strict=True):
                with self.inside(scope):
                    self.store(buffer, subscripts, arm)
            self.branch(condition, *scopes)
            return True
        for op, term in (steps := _changes(old, new)) or ():
            step = ("add", self.compute("negative", term, may_wrap=True)) if op == "subtract" else (op, term)
            self.scope.statements.append(Store(buffer, subscripts, step[1], step[0], _order(step[0], buffer)))
        return bool(steps)

    def _contents(self, storage: Storage) -> dict[Place, _Content]:
        scope = self.scope
        while storage not in scope.contents and scope.parent and not scope.is_loop:
            scope = scope.parent
        return scope.contents.get(storage, {})

    def _remember_load(self, buffer: Buffer, subscripts: tuple[Index, ...], result: Var) -> None:
        contents = self._contents(buffer.storage)
        kept = contents if len(contents) < _REMEMBERED else {}
        self.scope.contents[buffer.storage] = {**kept, (buffer, subscripts): _Content(result.scalar, True)}

    def _remember(self, buffer: Buffer, subscripts: tuple[Index, ...], content: _Content | None) -> None:
        """Note a write, and forget the elements that it may have hit."""
        contents = {
            place: known
            for place, known in self._contents(buffer.storage).items()
            if place[0] == buffer and any(map(_differ, place[1], subscripts))
        }
        if content and len(contents) < _REMEMBERED:
            contents[buffer, subscripts] = content
        self.scope.contents[buffer.storage] = contents

    def _home(self, operands: Sequence[Scalar], *, is_cheap: bool) -> Scope:
        """The outermost scope that has the operands. Only what is cheap leaves a branch."""
        variables, scope = variables_in(operands), self.scope
        while scope.parent and (scope.is_loop or is_cheap) and scope.defined.isdisjoint(variables):
            scope = scope.parent
        return scope


def _differ(a: Index, b: Index) -> bool:
    return a.offset != b.offset and a.variables == b.variables and not (a - b).variables


def _changes(old: Scalar, new: Scalar) -> list[tuple[str, Scalar]] | None:
    """The terms that are combined into `old`, one after another, to give `new`."""
    if isinstance(old, Index) and isinstance(new, Index) and (var := old.variable) and var in new.variables:
        return [("add", new - old)] * (new != old) if var not in (new - old).variables else None
    steps: list[tuple[str, Scalar]] = []
    while key(new) != key(old):
        step = defined_by(new, "subtract", *_REDUCTIONS)
        if (
            step is None
            or len(steps) == _MOST_TERMS
            or (steps and (step.op in _SUMS) != (steps[0][0] in _SUMS))
        ):
            return None
        new, term = step.arguments
        if step.op in ("add", "multiply", "maximum", "minimum") and key(term) == key(old):
            new, term = term, new
        if dtype_of(new) != dtype_of(old):
            return None
        steps.append((step.op, term))
    return steps[::-1]


_SUMS = ("add", "subtract")


def _order(op: str, buffer: Buffer) -> Order:
    """Another order would show in a product of floats, and in a scalar sum of less than double precision."""
    if op not in _REDUCTIONS:
        return Order.KEPT
    if buffer.dtype.kind not in "fc" or op not in ("add", "multiply"):
        return Order.ANY
    bits = np.finfo(buffer.dtype.str).bits
    return Order.ANY if op == "add" and bits > (16 if buffer.shape else 32) else Order.KEPT
