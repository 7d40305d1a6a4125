"""Checks that a program is SSA, in scope and well typed."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NoReturn

from .functions import functions_in
from .operations import Operation, Region, values_in
from .printer import format_program
from .program import Program
from .values import INT, IRError, Value


def verify(program: Program) -> None:
    """Raise `IRError`, showing the guilty operation in its program, unless `program` is valid."""
    for body in (*(function.body for function in functions_in(program.body)), program.body):
        _Verifier(program).region(body, None)


class _Verifier:
    def __init__(self, program: Program) -> None:
        self._program = program
        self._defined: set[Value] = set()
        self._in_scope: set[Value] = set()

    def region(self, region: Region, owner: Operation | None) -> None:
        self._define(region.params, owner)
        for operation in region.operations:
            self._use(operation.operands, operation)
            for nested in operation.regions:
                self.region(nested, operation)
            self._check_types(operation)
            self._define(operation.results, operation)
        self._use(values_in(region.results), owner)
        self._in_scope.difference_update(region.defined())

    def _define(self, values: Iterable[Value], operation: Operation | None) -> None:
        for value in values:
            if value in self._defined:
                self._fail(f"{value!r} is defined twice", operation)
            sizes = values_in(value.type.shape)
            self._use(sizes, operation)
            if any(size.type != INT for size in sizes):
                self._fail(f"a size of {value!r} is not an int", operation)
            self._defined.add(value)
            self._in_scope.add(value)

    def _use(self, values: Iterable[Value], operation: Operation | None) -> None:
        for value in values:
            if value not in self._in_scope:
                self._fail(f"{value!r} is used out of scope", operation)

    def _check_types(self, operation: Operation) -> None:
        if type(operation) is not operation.kind.operation_class:
            self._fail(f"{operation.kind.name} was assigned to an operation; use `mutate`", operation)
        try:
            expected = operation.expected_types()
        except IRError as error:
            self._fail(f"ill-typed {operation.kind.name}: {error}", operation)
        if expected != [result.type for result in operation.results]:
            types = ", ".join(map(str, expected))
            self._fail(f"ill-typed {operation.kind.name}: its results should be {types}", operation)

    def _fail(self, message: str, operation: Operation | None) -> NoReturn:
        text = format_program(self._program.name, self._program.body, mark=operation)
        where = f"{operation.location}: " if operation and operation.location else ""
        raise IRError(f"{where}{message}\n{text}")
