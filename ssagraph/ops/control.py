"""Branches and loops, and the builders that make them. A kernel gets each region as a function."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ssagraph.ir import (
    BOOL,
    INT,
    Arg,
    Data,
    Operand,
    Operation,
    Region,
    ResultSize,
    Scope,
    Type,
    Value,
    current_builder,
    map_values,
    same,
    type_of,
)
from ssagraph.ir.values import identity

from .definition import Op, require, require_ints

Body = Callable[..., list[Operand]]

# The bound on the counter of a `while`, which no loop reaches.
NO_LIMIT = 2**62


class IfOperation(Operation):
    condition = Arg[Operand](0)
    then = Arg[Region](1)
    otherwise = Arg[Region](2)


class LoopOperation(Operation):
    """A `for` or a `while`. `inits`, `params`, `updates` and `finals` have an entry per carried value."""

    kind: LoopOp
    # The trip count of a `for`, or whether a `while` starts.
    head = Arg[Operand](0)
    inits = Arg[tuple[Operand, ...]](1)
    body = Arg[Region](2)

    @property
    def counter(self) -> Value:
        return self.body.params[0]

    @property
    def count(self) -> Operand:
        """The number of iterations. Of a `while`, it is known only afterwards."""
        return self.results[0] if self.kind.leading else self.head

    @property
    def proceed(self) -> Operand | None:
        """Whether a `while` goes on after this iteration."""
        return self.body.results[0] if self.kind.leading else None

    @property
    def params(self) -> list[Value]:
        return self.body.params[1:]

    @property
    def updates(self) -> list[Operand]:
        return self.body.results[self.kind.leading :]

    @property
    def finals(self) -> list[Value]:
        return self.results[self.kind.leading :]


class If(Op):
    """`if(condition) {then} {else}`. A size in which the two differ must also be an earlier result."""

    operation_class = IfOperation
    merges = False

    def infer(self, condition: Operand, then: Region, otherwise: Region) -> list[Type]:
        require(type_of(condition) == BOOL, "the condition must be a bool")
        require(not then.params and not otherwise.params, "a branch has no parameters")
        require(len(then.results) == len(otherwise.results), "the branches yield different counts")
        positions: dict[object, int] = {}
        types = []
        for position, pair in enumerate(zip(then.results, otherwise.results, strict=True)):
            a, b = map(type_of, pair)
            require(a.element == b.element and a.rank == b.rank, f"the branches yield {a} and {b}")
            shape: list[Any] = []
            for m, n in zip(a.shape, b.shape, strict=True):
                require(m == n or (m, n) in positions, "a size that differs is not yielded")
                shape.append(m if m == n else ResultSize(positions[m, n]))
            types.append(a._replace(shape=tuple(shape)))
            positions.setdefault(identity(pair), position)
        return types

    def run(self, condition: bool, then: Body, otherwise: Body) -> list[Data]:
        return then() if condition else otherwise()


class LoopOp(Op):
    """`loop(head, [inits]) (counter, carried...) {body}`. The counter starts at 0."""

    operation_class = LoopOperation
    merges = False
    # How many results, and yielded operands, come before the carried ones.
    leading = 0

    def _carried_types(self, inits: Sequence[Operand], body: Region) -> list[Type]:
        params, updates = body.params[1:], body.results[self.leading :]
        require(body.params and body.params[0].type == INT, "the first parameter must be the counter")
        require(len(params) == len(inits) == len(updates), "the carried values differ in number")
        for operands in (inits, updates):
            expected = _types_given(params, operands)
            require(expected == list(map(type_of, operands)), "a carried value changes its type")
        return _types_given(params, [ResultSize(self.leading + k) for k in range(len(params))])


def _types_given(params: Sequence[Value], values: Sequence[object]) -> list[Type]:
    given = dict(zip(params, values, strict=True))
    return [p.type._replace(shape=map_values(lambda v: given.get(v, v), p.type.shape)) for p in params]


class For(LoopOp):
    """Runs `head` times, or not at all if that is negative."""

    def infer(self, count: Operand, inits: Sequence[Operand], body: Region) -> list[Type]:
        require_ints(count)
        return self._carried_types(inits, body)

    def run(self, count: int, inits: Sequence[Data], body: Body) -> list[Data]:
        carried = list(inits)
        for counter in range(count):
            carried = body(counter, *carried)
        return carried


class While(LoopOp):
    """Starts if `head` holds. The body first yields whether to go on; the first result counts its runs."""

    leading = 1

    def infer(self, condition: Operand, inits: Sequence[Operand], body: Region) -> list[Type]:
        conditions = [type_of(x) for x in (condition, *body.results[:1])]
        require(conditions == [BOOL, BOOL], "the conditions must be bools")
        return [INT, *self._carried_types(inits, body)]

    def run(self, condition: bool, inits: Sequence[Data], body: Body) -> list[Data]:
        counter, carried = 0, list(inits)
        while condition:
            condition, *carried = body(counter, *carried)
            counter += 1
        return [counter, *carried]


if_ = If("if")
for_ = For("for")
while_ = While("while")


class Loop:
    """Builds a loop: carry values, fill `scope`, and finish. Variables are carried unasked."""

    def __init__(self, kind: LoopOp, head: Operand, counter_name: str | None = None) -> None:
        self._builder = current_builder()
        self._kind, self._head = kind, head
        self.scope = Scope(self._builder.scope, is_loop=True)
        self.counter = Value(INT, counter_name)
        self.counter.limit = head if isinstance(kind, For) else NO_LIMIT
        self.scope.region.params.append(self.counter)
        self.count: Operand = head

    def finish(
        self, updates: Mapping[Value, Operand], proceed: Operand | None = None
    ) -> dict[Value, Operand]:
        """Emit the loop, given each parameter's next value. Returns each parameter's final value."""
        scope = self.scope
        following = {**updates, **{param: scope.variables[v] for v, param in scope.entered.items()}}
        for param, update in list(following.items()):
            for size, next_size in zip(param.type.shape, type_of(update).shape, strict=True):
                if isinstance(size, Value) and size in scope.inits:
                    following.setdefault(size, next_size)
        scope.region.results = [proceed] * self._kind.leading + [following[param] for param in scope.inits]
        parts = self._builder.append(self._kind, (self._head, tuple(scope.inits.values()), scope.region), {})
        assert isinstance(parts, LoopOperation)
        self.parts = parts
        self.count = parts.count
        finals = dict(zip(parts.params, parts.finals, strict=True))
        for param, final in finals.items():
            final.name = param.name
        for variable, param in scope.entered.items():
            if following[param] is not param:
                variable.set(finals[param])
        return dict(finals)


class Branch:
    """Builds an `if`: fill the two `arms`, and finish. Variables are merged unasked."""

    def __init__(self, condition: Operand) -> None:
        self._builder = current_builder()
        self._condition = condition
        self.arms = (Scope(self._builder.scope), Scope(self._builder.scope))

    def finish(self, pairs: Sequence[Sequence[Operand]] = ()) -> list[Operand]:
        """Emit the `if`. Returns, for each pair of operands from the two arms, the one that is taken."""
        variables = list({v: None for arm in self.arms for v in arm.variables if v.home is not arm})
        columns = []
        for arm in self.arms:
            with self._builder.inside(arm):
                columns.append([variable.get() for variable in variables])
        merged = self._merge([*map(tuple, pairs), *zip(*columns, strict=True)])
        for variable, operand in zip(variables, merged[len(pairs) :], strict=True):
            variable.set(operand)
        return merged[: len(pairs)]

    def _merge(self, pairs: list[tuple[Operand, ...]]) -> list[Operand]:
        taken: dict[object, Operand] = {identity((True, False)): self._condition}
        yielded: dict[object, tuple[Operand, ...]] = {}
        for a, b in pairs:
            for pair in (*zip(type_of(a).shape, type_of(b).shape, strict=True), (a, b)):
                if same(*pair):
                    taken[identity(pair)] = pair[0]
                elif identity(pair) not in taken:
                    yielded[identity(pair)] = pair
        regions = tuple(arm.region for arm in self.arms)
        for side, region in enumerate(regions):
            region.results = [pair[side] for pair in yielded.values()]
        if yielded or any(region.operations for region in regions):
            results = self._builder.append(if_, (self._condition, *regions), {}).results
            taken.update(zip(yielded, results, strict=True))
            for result, pair in zip(results, yielded.values(), strict=True):
                result.name = next((x.name for x in pair if isinstance(x, Value) and x.name), None)
        return [taken[identity(pair)] for pair in pairs]


def when(condition: Operand, action: Callable[[], object]) -> None:
    """Emit `action`, which works on variables, to run only if `condition` holds."""
    if condition is True:
        action()
    elif condition is not False:
        branch = Branch(condition)
        with current_builder().inside(branch.arms[0]):
            action()
        branch.finish()
