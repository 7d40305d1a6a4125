"""Ops that let the caller see what a function changed before it failed.

A *cleanup* is a branch on `unwinding()`, which no run takes. It says what to do first if a later operation
fails, in its region or a nested one, until another cleanup of the same kind takes its place. To derivatives
and to simplification it is a branch like any other. `transforms/unwinding.py` copies it into place.
"""

from __future__ import annotations

from contextvars import ContextVar
from functools import partial
from typing import Any, NamedTuple, NoReturn

import numpy as np

from ssagraph.ir import BOOL, Arg, Attr, Data, Operand, Operation, ResultSize, Type

from .control import IfOperation
from .definition import Kernel, Op, made_by

# The kinds of cleanup: for the caller's Python objects, and for the inputs that the program writes.
OBJECTS, INPUTS = "objects", "inputs"


class Reported(NamedTuple):
    of: str
    number: int
    values: list[Data]


# Where the caller of a program collects what its cleanups report.
REPORTS: ContextVar[list[Reported]] = ContextVar("reports")
_CAUGHT: ContextVar[Exception | None] = ContextVar("caught")


class Unwinding(Op):
    """The condition of a cleanup."""

    merges = False

    def infer(self, *, of: str) -> Type:
        return BOOL

    def run(self, *, of: str) -> bool:
        return False


class ReportOperation(Operation):
    values = Arg[tuple[Operand, ...]](0)
    of = Attr[str]()
    number = Attr[int]()


class Report(Op):
    """Hands values to the caller: the contents of the input `number`, or of that state of its objects."""

    operation_class = ReportOperation
    has_effect = is_idempotent = True
    merges = False

    def infer(self, values: tuple[Operand, ...], *, of: str, number: int) -> list[Type]:
        return []

    def run(self, values: tuple[Data, ...], *, of: str, number: int) -> list[Data]:
        copies = [np.array(x, order="C") if isinstance(x, np.ndarray) else x for x in values]
        REPORTS.get([]).append(Reported(of, number, copies))
        return []


class Attempt(Op):
    """Applies another op, and gives as a last result whether that raised. If so, the others are zeros."""

    has_effect = True
    merges = False

    def infer(self, *args: object, applies: Op, **attrs: object) -> list[Type]:
        types = applies.infer(*args, **attrs)
        return [*(types if isinstance(types, list) else [types]), BOOL]

    def run(self, *args: object, applies: Op, **attrs: object) -> Any:
        return self._attempt(partial(applies.run, **attrs), {"applies": applies, **attrs}, *args)

    def kernel(self, operation: Operation) -> Kernel:
        return partial(
            self._attempt, operation.attrs["applies"].kernel(attempted(operation)), operation.attrs
        )

    def _attempt(self, kernel: Kernel, attrs: dict[str, Any], *args: object) -> Any:
        try:
            given = kernel(*args)
            results = [*(given if isinstance(given, list) else [given]), False]
        except Exception as error:
            _CAUGHT.set(error)
            results = [*map(_zeros, self.infer(*args, **attrs)[:-1]), True]
        return results[0] if len(results) == 1 else results


class Reraise(Op):
    """Raises what the last `attempt` caught."""

    has_effect = True
    merges = False

    def infer(self) -> list[Type]:
        return []

    def run(self) -> NoReturn:
        error = _CAUGHT.get()
        _CAUGHT.set(None)
        assert error is not None
        raise error


unwinding = Unwinding("unwinding")
report = Report("report")
attempt = Attempt("attempt")
reraise = Reraise("reraise")


def kind_of_cleanup(operation: Operation) -> str | None:
    """None if it is no cleanup."""
    condition = made_by(operation.condition, unwinding) if isinstance(operation, IfOperation) else None
    return condition.attrs["of"] if condition else None


def attempted(operation: Operation) -> Operation:
    """An operation like the one that an `attempt` applies."""
    attrs = dict(operation.attrs)
    return Operation(attrs.pop("applies"), operation.args, attrs, operation.location)


def _zeros(type_: Type) -> Any:
    shape: Any = [0 if isinstance(size, ResultSize) else size for size in type_.shape]
    return np.zeros(shape, type_.dtype) if shape else type_.scalar(0)
