"""Ops that fail. Ops with native lowerings rely on the checks before them, and cannot."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import NoReturn

from ssagraph.errors import CompileError, blame, duplicate
from ssagraph.ir import (
    BOOL,
    Arg,
    Attr,
    Data,
    Operand,
    Operation,
    Region,
    Type,
    Value,
    is_literal,
    type_of,
)

from .definition import Op, Pullback, UnaryOperation, applies, require, require_ints
from .pointwise import cast
from .sizes import INT_MAX, Linear


class CheckOperation(Operation):
    condition = Arg[Operand](0)
    error = Attr[Exception]()

    @property
    def values(self) -> tuple[Operand, ...]:
        """What fills the `{}` of the message."""
        return self.args[1:]


class Check(Op):
    """Unless the condition holds, raises `error` with the values put in the `{}` of its message."""

    operation_class = CheckOperation
    has_effect = is_idempotent = may_fail = True

    def infer(self, condition: Operand, *values: Operand, error: Exception) -> list[Type]:
        require(type_of(condition) == BOOL, "the condition must be a bool")
        require_ints(*values)
        return []

    def run(self, condition: bool, *values: int, error: Exception) -> list[Operand]:
        if condition:
            return []
        raised = type(error)(error.args[0].format(*values))
        if isinstance(error, CompileError):
            vars(raised).update(vars(error), cause=raised.args[0])
            vars(raised)["case"] = error.case and error.case._replace(values=values)
        raise raised

    def simplify(self, condition: Operand, *values: Operand, error: Exception) -> list[Operand] | None:
        return [] if condition is True else None


class Raise(Op):
    """Raises a copy of `error`."""

    has_effect = is_idempotent = may_fail = True

    def infer(self, *, error: Exception) -> list[Type]:
        return []

    def run(self, *, error: Exception) -> NoReturn:
        raise duplicate(error)


class FitsOperation(Operation):
    lhs = Arg[Operand](0)
    rhs = Arg[Operand](1)
    of = Attr[str]()


class Fits(Op):
    """Whether a sum, difference or product of Python ints fits in 64 bits."""

    operation_class = FitsOperation

    def infer(self, a: Operand, b: Operand, *, of: str) -> Type:
        require_ints(a, b)
        require(of in ("add", "sub", "mul"), "unknown arithmetic")
        return BOOL

    def run(self, a: int, b: int, *, of: str) -> bool:
        return bool(-INT_MAX - 1 <= getattr(operator, of)(a, b) <= INT_MAX)

    def simplify(self, a: Operand, b: Operand, *, of: str) -> bool | None:
        if is_literal(a) and is_literal(b):
            return self.run(a, b, of=of)
        if of == "mul":
            largest = Linear.of(a).magnitude() * Linear.of(b).magnitude()
        else:
            largest = getattr(operator, of)(Linear.of(a), b).magnitude()
        return largest <= INT_MAX or None


class Undefined(Op):
    """Contents that the tracer cannot vouch for. A program is refused if anything reads them."""

    operation_class = UnaryOperation
    merges = False
    linear_in = (0,)

    def infer(self, x: Operand, *, error: CompileError) -> Type:
        return type_of(x)

    def run(self, x: Data, *, error: CompileError) -> NoReturn:
        raise duplicate(error)

    def vjp(self, back: Pullback, g: Operand, x: Operand, *, error: CompileError) -> None:
        back.add(x, self(g, error=error))


check = Check("check")
raise_ = Raise("raise")
fits = Fits("fits")
undefined = Undefined("undefined")


def ensure(condition: Operand, error: type[Exception], message: str, *values: Operand) -> None:
    """Raise `error` unless `condition` holds: right now if that is known, otherwise at run time."""
    if isinstance(condition, Value):
        check(cast(condition, to=BOOL), *values, error=error(message))
    elif not condition:
        raise error(message.format(*["?" if isinstance(value, Value) else value for value in values]))


def shape_pattern(shape: Sequence[object]) -> str:
    """How NumPy's messages show a shape, with a `{}` for each size."""
    return "({},)" if len(shape) == 1 else f"({','.join(['{}'] * len(shape))})"


def always_fails(operation: Operation) -> bool:
    return operation.condition is False if applies(operation, check) else operation.kind is raise_


def certain_error(region: Region) -> tuple[Exception, Operation] | None:
    """What a region raises whatever its data, and where. A `?` stands for a number that only a run knows."""
    for operation in region.operations:
        if always_fails(operation):
            values: list[Operand] = ["?" if isinstance(arg, Value) else arg for arg in operation.args]
            try:
                operation.kind.run(*values, **operation.attrs)
            except Exception as error:
                return error, operation
    return None


def blame_operation(error: BaseException, operation: Operation) -> None:
    """Name the line behind `operation`. What Python code raises keeps its own message."""
    blame(error, operation.location, reword=operation.kind is check)
