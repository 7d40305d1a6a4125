"""Calls of the IR's functions."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ssagraph.ir import (
    Attr,
    Function,
    Operand,
    Operation,
    Region,
    ResultSize,
    Type,
    Value,
    current_builder,
    once_per_function,
    type_of,
)

from .definition import Op, require


class CallOperation(Operation):
    """`args` has an operand for each parameter of the callee."""

    kind: Call
    callee = Attr[Function]()


class Call(Op):
    """`call(operands..., callee=)`. Each callee has an op of its own, whose traits follow from its body."""

    operation_class = CallOperation

    def for_attributes(self, attrs: Mapping[str, object]) -> Op:
        callee = attrs.get("callee")
        return _calling(callee) if isinstance(callee, Function) else self

    def infer(self, *args: Operand, callee: Function) -> list[Type]:
        require(isinstance(callee, Function), "the callee must be a function")
        body = callee.body
        require(len(args) == len(body.params), f"{callee.name} takes {len(body.params)} operands")
        sizes: dict[Value, Any] = {}
        for param, arg in zip(body.params, args, strict=True):
            require(_with_sizes(param.type, sizes) == type_of(arg), "an operand is not like its parameter")
            sizes[param] = arg
        types = []
        for position, result in enumerate(body.results):
            types.append(_with_sizes(type_of(result), sizes))
            if isinstance(result, Value):
                sizes.setdefault(result, ResultSize(position))
        return types


def _with_sizes(type_: Type, sizes: Mapping[Value, Any]) -> Type:
    if type_.is_static:
        return type_
    require(all(n in sizes for n in type_.shape if isinstance(n, Value)), "a size is not passed on")
    return type_.with_shape(sizes[n] if isinstance(n, Value) else n for n in type_.shape)


class _CallOf(Call):
    def __init__(self, callee: Function) -> None:
        # Unlike the other ops, it is not entered in `OPS`.
        self.name = _any_call.name
        kinds = kinds_of(callee)
        effects = [kind for kind in kinds if kind.has_effect]
        self.has_effect = bool(effects)
        self.only_warns = bool(effects) and all(kind.only_warns for kind in effects)
        self.is_idempotent = bool(effects) and all(kind.is_idempotent for kind in effects)
        self.may_fail = any(kind.may_fail for kind in kinds)
        self.merges = all(op.kind.merges or op.regions for op in callee.body.walk())
        self.price = max((kind.price for kind in kinds), default=1)


_any_call = Call("call")
_calling = once_per_function(_CallOf)


def call(callee: Function, args: Sequence[Operand]) -> list[Operand]:
    """Emit a call, and give its results."""
    return list(current_builder().append(_calling(callee), tuple(args), {"callee": callee}).results)


def redirect(operation: CallOperation, callee: Function, args: Sequence[Operand]) -> None:
    """Make a call one of another function, in place."""
    operation.mutate(_calling(callee), tuple(args), {"callee": callee})


def calls_in(region: Region) -> Iterator[CallOperation]:
    return (operation for operation in region.walk() if isinstance(operation, CallOperation))


def kinds_in(region: Region) -> frozenset[Op]:
    """The ops that a run of the region may apply, those of its callees in place of its calls."""
    kinds = {operation.kind for operation in region.walk() if not isinstance(operation, CallOperation)}
    return frozenset(kinds.union(*{kinds_of(operation.callee) for operation in calls_in(region)}))


@once_per_function
def kinds_of(function: Function) -> frozenset[Op]:
    return kinds_in(function.body)
