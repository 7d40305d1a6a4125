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

    @property
    def updates(self) -> tuple[int, ...]:
        """Once it is planned: the positions of the operands whose buffers become the first results."""
        positions: tuple[int, ...] = self.attrs.get("updates", ())
        return positions


class Call(Op):
    """`call(operands..., callee=)`. Each callee has an op of its own, whose traits follow from its body."""

    operation_class = CallOperation

    def for_attributes(self, attrs: Mapping[str, object]) -> Op:
        callee = attrs.get("callee")
        return _calling(callee) if isinstance(callee, Function) else self

    def infer(self, *args: Operand, callee: Function, updates: tuple[int, ...] = ()) -> list[Type]:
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

    def simplify(self, *args: Operand, callee: Function, **attrs: object) -> Any:
        """A result that is a literal or a parameter need not come from the call."""
        given = dict(zip(callee.body.params, args, strict=True))
        if all(isinstance(x, Value) and x not in given for x in callee.body.results):
            return None
        emitted = current_builder().append(self, args, {"callee": callee, **attrs}).results
        pairs = zip(callee.body.results, emitted, strict=False)
        results = [given.get(x, own) if isinstance(x, Value) else x for x, own in pairs]
        return results[0] if len(results) == 1 else results


_any_call = Call("call")
_calling = once_per_function(_CallOf)


def call(callee: Function, args: Sequence[Operand]) -> list[Operand]:
    """Emit a call, and give its results."""
    results = _calling(callee)(*args, callee=callee)
    return results if isinstance(results, list) else [results]


def redirect(operation: CallOperation, callee: Function, **attrs: object) -> None:
    """Make a call one of another function, in place. That has the same results, and perhaps more."""
    operation.mutate(_calling(callee), attrs={"callee": callee, **attrs})
    if len(operation.results) < len(callee.body.results):
        operation.add_results()


def calls_in(region: Region) -> Iterator[CallOperation]:
    return (operation for operation in region.walk() if isinstance(operation, CallOperation))


def kinds_in(region: Region) -> frozenset[Op]:
    """The ops that a run of the region may apply, those of its callees in place of its calls."""
    kinds = {operation.kind for operation in region.walk() if not isinstance(operation, CallOperation)}
    return frozenset(kinds.union(*{kinds_of(operation.callee) for operation in calls_in(region)}))


@once_per_function
def kinds_of(function: Function) -> frozenset[Op]:
    return kinds_in(function.body)
