"""The backward sweep: visits operations in reverse, and accumulates adjoints through branches and loops."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ssagraph.errors import CompileError, blame
from ssagraph.ir import (
    Operand,
    Operation,
    Region,
    Shape,
    Value,
    Variable,
    current_builder,
    map_values,
    same,
    type_of,
)
from ssagraph.ops import sizes
from ssagraph.ops.control import Branch, IfOperation, Loop, LoopOperation, for_
from ssagraph.ops.definition import applies, made_by
from ssagraph.ops.elementwise import add
from ssagraph.ops.markers import CustomVjpOperation, custom_vjp
from ssagraph.ops.pointwise import conformed
from ssagraph.ops.reductions import fit
from ssagraph.ops.shapes import is_zero, reshape, zeros
from ssagraph.ops.slicing import add_slice, as_span, set_slice

from ..inlining import inline_calls
from ..regions import run_region
from .calls import Split
from .overwrites import Overwrites
from .primals import Primals
from .totals import Sums


class Adjoints:
    """The `Pullback` that the ops' rules are given. An adjoint that is still zero is an empty variable."""

    def __init__(
        self,
        primals: Primals,
        active: set[Value],
        overwrites: Overwrites,
        sums: Sums,
        splits: Mapping[Operation, Split],
    ) -> None:
        self._builder = current_builder()
        self._primals = primals
        self._active = active
        self._overwrites = overwrites
        self._sums = sums
        self._splits = splits
        self._adjoints: dict[Value, Variable] = {}
        self._operation: Operation

    def pull_back(self, region: Region, cotangents: Sequence[Operand | None]) -> list[Operand]:
        self._primals.enter(region)
        self._sweep(region, {k: g for k, g in enumerate(cotangents) if g is not None})
        return [self._adjoint(param).get() for param in region.params]

    @property
    def result(self) -> Operand:
        return self._primals.get(self._operation.result)

    def value(self, arg: Any) -> Any:
        return map_values(self._primals.get, arg)

    def shape(self, x: Operand) -> Shape:
        return tuple(self.value(type_of(x).shape))

    def wants(self, x: Operand) -> bool:
        return isinstance(x, Value) and x in self._active

    def add(self, x: Operand, contribution: Operand) -> None:
        if self.wants(x):
            holder = _holder(x)
            term, adjoint = fit(contribution, self._primals.type(x)), self._adjoint(holder)
            if holder is not x:
                term = reshape(term, self.shape(holder))
            total = adjoint.peek()
            adjoint.set(term if total is None else add(total, term))

    def update(self, x: Operand, change: Callable[[Operand], Operand]) -> None:
        if not self.wants(x):
            return
        if (base := _holder(x)) is not x:
            self.update(base, lambda g: reshape(change(reshape(g, self.shape(x))), self.shape(base)))
        else:
            self._adjoint(x).set(_without_clearing(change(self._adjoint(x).get())))

    def _adjoint(self, value: Value) -> Variable:
        if value not in self._adjoints:
            home = self._primals.scope_of(value)
            self._adjoints[value] = Variable(
                None, default=lambda: zeros(self._primals.type(value)), home=home
            )
        return self._adjoints[value]

    def _cotangents(self, operation: Operation) -> dict[int, Operand]:
        """By position, the adjoints of the results that are not zero."""
        found = {k: self._adjoints[r].peek() for k, r in enumerate(operation.results) if r in self._adjoints}
        return {position: g for position, g in found.items() if g is not None}

    def _sweep(self, region: Region, cotangents: dict[int, Operand]) -> None:
        for position, g in cotangents.items():
            self.add(region.results[position], g)
        for operation in reversed(region.operations):
            with self._builder.located(operation.location):
                if self._cotangents(operation) or (operation.regions and self._primals.restores(operation)):
                    self._transpose(operation)
                self._sums.visit(operation)
                self._primals.step_back(operation)

    def _transpose(self, operation: Operation) -> None:
        if isinstance(operation, IfOperation):
            return self._branch(operation)
        if isinstance(operation, LoopOperation):
            return self._loop(operation)
        if operation in self._splits:
            return self._call(operation, self._splits[operation])
        self._operation = operation
        gs = [self._adjoint(result).get() for result in operation.results]
        try:
            if applies(operation, custom_vjp):
                self._custom(operation, *gs)
            elif applies(operation, set_slice) and not self.wants(self._overwrites.origin_under(operation)):
                # Nothing will read the adjoint of what was overwritten, so it need not be cleared.
                add_slice.vjp(self, gs[0], *operation.args)
            else:
                operation.kind.vjp(self, gs[0] if len(gs) == 1 else gs, *operation.args, **operation.attrs)
        except CompileError as error:
            blame(error, operation.location)
            raise

    def _custom(self, marker: CustomVjpOperation, g: Operand) -> None:
        arguments, captured = marker.dependencies
        if marker.rule is None:
            raise CompileError(
                "this derivative of a custom_vjp function is of a higher order than it was compiled for",
                "Take all the derivatives with grad, jacobian or hessian, around the Python function.",
            )
        if any(map(self.wants, captured)):
            raise CompileError(
                "a custom_vjp function has no derivative by what it captures, or by its nondiff_argnums",
                "Pass the value as an argument that the rule gives a cotangent for, or use stop_gradient.",
            )
        # Forward mode has to see whether the rule is linear.
        cotangents = run_region(inline_calls(marker.rule.body), [*self.value(marker.saved), g])
        for x, cotangent in zip(arguments, cotangents, strict=True):
            self.add(x, cotangent)

    def _call(self, operation: Operation, split: Split) -> None:
        ends = *operation.args, *operation.results
        saved = self.value([ends[k] for k in split.saved])
        gs = [self._adjoint(operation.results[k]).get() for k in split.seeded]
        totals = [self._take(operation.args[k]) for k in split.accumulated]
        for k, gradient in zip(split.wanted, split.backward.given(saved, [*gs, *totals]), strict=True):
            self.add(operation.args[k], conformed(gradient, self._primals.type(operation.args[k])))

    def _take(self, x: Value) -> Operand:
        """The adjoint of `x` so far, which is then empty."""
        adjoint = self._adjoint(_holder(x))
        total = adjoint.get()
        adjoint.set(None)
        return reshape(total, self.shape(x))

    def _branch(self, operation: IfOperation) -> None:
        cotangents = self._cotangents(operation)
        branch = Branch(self.value(operation.condition))
        for arm, region in zip(branch.arms, operation.regions, strict=True):
            with self._builder.inside(arm):
                self._primals.enter_branch(operation, region)
                self._sweep(region, cotangents)
        branch.finish()

    def _loop(self, operation: LoopOperation) -> None:
        count = self.value(operation.count)
        loop = Loop(for_, count)
        carried: dict[int, Value] = {}
        for position, (param, final) in enumerate(zip(operation.params, operation.finals, strict=True)):
            if self.wants(param):
                g = self._adjoint(final).get()
                sizes_ = zip(param.type.shape, final.type.shape, type_of(g).shape, strict=True)
                carried[position] = loop.scope.carry(g, [size if a == b else None for a, b, size in sizes_])
        with self._builder.inside(loop.scope):
            self._primals.enter_loop(operation, sizes.minus(sizes.minus(count, 1), loop.counter))
            self._sweep(operation.body, {operation.kind.leading + k: g for k, g in carried.items()})
            updates = {g: self._adjoint(operation.params[k]).get() for k, g in carried.items()}
        finals = loop.finish(updates)
        for position, g in carried.items():
            self.add(operation.inits[position], finals[g])


def _without_clearing(adjoint: Operand) -> Operand:
    """The adjoint of `a[i] = f(a[i])` clears `a[i]` and then adds to it. One write does both."""
    addition = made_by(adjoint, add_slice)
    clearing = addition and made_by(addition.array, set_slice)
    if not (addition and clearing and is_zero(clearing.value) and same(clearing.index, addition.index)):
        return adjoint
    is_repeating = not all(same(as_span(entry).step, 1) for entry in addition.index)
    # Outside this scope, the array from before the clearing could only be kept by a copy.
    if is_repeating or clearing not in current_builder().scope.region.operations:
        return adjoint
    return set_slice(clearing.array, addition.index, addition.value)


def _holder(x: Value) -> Value:
    """A reshaped array uses its base's adjoint, or each access through it would add two whole arrays."""
    view = made_by(x, reshape)
    return view.array if view and x.type.shape and type_of(view.array).shape else x
