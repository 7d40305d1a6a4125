"""Emits a region again, op by op. Passes override the steps that they change."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import groupby
from operator import attrgetter
from typing import Any

from ssagraph.ir import (
    Builder,
    Operand,
    Operation,
    Region,
    Type,
    Value,
    building,
    current_builder,
    map_values,
    same,
    type_of,
)
from ssagraph.ops.calls import CallOperation
from ssagraph.ops.control import Branch, IfOperation, Loop, LoopOperation
from ssagraph.ops.definition import bind


class Rewriter:
    """Since everything goes through `bind` again, rewriting also folds, merges and infers types."""

    def __init__(self, replacements: Mapping[Value, Operand] | None = None) -> None:
        self.replacements = dict(replacements or {})

    def get(self, arg: Any) -> Any:
        """An argument in terms of the new values. Values from outside the region stay."""
        return map_values(lambda value: self.replacements.get(value, value), arg)

    def retyped(self, old: Type) -> Type:
        """A type in terms of the new sizes."""
        return old if Value not in map(type, old.shape) else old._replace(shape=self.get(old.shape))

    def define(self, old: Value, new: Operand) -> None:
        self.replacements[old] = new
        if isinstance(new, Value):
            new.name = new.name or old.name

    def rebuild(self, region: Region, param_types: Sequence[Type] | None = None) -> Region:
        """A new region that does what `region` does."""
        builder = Builder()
        rebuilt = builder.scope.region
        for position, param in enumerate(region.params):
            type_ = param_types[position] if param_types else param.type
            new = Value(self.retyped(type_))
            new.least, new.limit = param.least, param.limit and self.get(param.limit)
            rebuilt.params.append(new)
            self.define(param, new)
        with building(builder):
            rebuilt.results = self.inline(region)
        return rebuilt

    def inline(self, region: Region) -> list[Operand]:
        """Emit the operations of `region`, whose parameters are defined already. Returns its results."""
        builder = current_builder()
        for location, operations in groupby(region.operations, attrgetter("location")):
            with builder.located(location):
                for operation in operations:
                    for old, new in zip(operation.results, self.emit(operation), strict=True):
                        self.define(old, new)
        return list(self.get(region.results))

    def inline_call(self, operation: CallOperation) -> list[Operand]:
        """Emit the body of the callee in place of the call."""
        body = operation.callee.body
        for param, arg in zip(body.params, self.get(operation.args), strict=True):
            self.define(param, arg)
        return self.inline(body)

    def emit(self, operation: Operation) -> list[Operand]:
        if isinstance(operation, IfOperation):
            return self._branch(operation)
        if isinstance(operation, LoopOperation):
            return self.loop(operation, self.get(operation.inits))
        results = self.apply(operation, self.get(operation.args))
        return results if isinstance(results, list) else [results]

    def apply(self, operation: Operation, args: tuple[Any, ...]) -> Any:
        return bind(operation.kind, *args, **operation.attrs)

    def _branch(self, operation: IfOperation) -> list[Operand]:
        condition, regions = self.get(operation.condition), operation.regions
        if not isinstance(condition, Value):
            return self.inline(regions[0 if condition else 1])
        branch, columns = Branch(condition), []
        for arm, region in zip(branch.arms, regions, strict=True):
            with current_builder().inside(arm):
                columns.append(self.inline(region))
        return branch.finish(list(zip(*columns, strict=True)))

    def loop(self, operation: LoopOperation, inits: Sequence[Operand]) -> list[Operand]:
        """Emit a loop that starts from these new values."""
        leading, params = operation.kind.leading, operation.params
        head = self.get(operation.head)
        if not isinstance(head, Value) and head <= 0:
            return [0] * leading + list(inits)
        loop = Loop(operation.kind, head)
        varying = {
            param
            for param, init, update in zip(params, operation.inits, operation.updates, strict=True)
            if update is not param and not same(update, init)
        }
        with current_builder().inside(loop.scope):
            self.define(operation.counter, loop.counter)
            for param, init in zip(params, inits, strict=True):
                moving = {
                    axis: self.get(size) for axis, size in enumerate(param.type.shape) if size in varying
                }
                shape = [moving.get(axis, size) for axis, size in enumerate(type_of(init).shape)]
                self.define(param, loop.scope.carry(init, shape) if param in varying else init)
            yielded = self.inline(operation.body)
        carried = {param: self.get(param) for param in params if param in varying}
        updates = {carried[p]: new for p, new in zip(params, yielded[leading:], strict=True) if p in carried}
        finals = loop.finish(updates, *yielded[:leading])
        results = [
            finals[carried[p]] if p in carried else init for p, init in zip(params, inits, strict=True)
        ]
        return [loop.count] * leading + results
