"""Builds regions: merges equal operations, and turns mutable variables into SSA."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import takewhile
from typing import TYPE_CHECKING, Any

from ssagraph.errors import Location

from .operations import Operation, Region
from .values import INT, IRError, Operand, Size, Value, identity, type_of

if TYPE_CHECKING:
    from ssagraph.ops.definition import Op

_ACTIVE: ContextVar[Builder | None] = ContextVar("builder", default=None)


def active_builder() -> Builder | None:
    return _ACTIVE.get()


def current_builder() -> Builder:
    builder = _ACTIVE.get()
    if builder is None:
        raise IRError("no program is being built")
    return builder


class building:
    """Makes ops emit into `builder` for a while, or with None makes them run.

    A class, since dynamic mode enters it for every op and a generator would cost more than many a kernel.
    """

    __slots__ = ("_builder", "_token")

    def __init__(self, builder: Builder | None) -> None:
        self._builder = builder

    def __enter__(self) -> None:
        self._token = _ACTIVE.set(self._builder)

    def __exit__(self, *_: object) -> None:
        _ACTIVE.reset(self._token)


class Scope:
    """A region under construction."""

    def __init__(self, parent: Scope | None, *, is_loop: bool = False, is_function: bool = False) -> None:
        self.parent = parent
        # A function too takes the variables that it uses as parameters. But as it may be called from
        # elsewhere, no operation around it serves for one inside.
        self.is_loop = is_loop or is_function
        self.is_function = is_function
        self.region = Region()
        self.available: dict[object, Operation] = {}
        self.variables: dict[Variable, Operand] = {}
        # Of a loop: what each carried parameter starts as, and the parameters that stand for variables.
        self.inits: dict[Value, Operand] = {}
        self.entered: dict[Variable, Value] = {}

    def outward(self) -> Iterator[Scope]:
        scope: Scope | None = self
        while scope is not None:
            yield scope
            scope = scope.parent

    def carry(self, init: Operand, shape: Sequence[Size | None] | None = None) -> Value:
        """Add a parameter to this loop. A size given as None varies, and is carried too."""
        type_ = type_of(init)
        if shape:
            pairs = zip(shape, type_.shape, strict=True)
            type_ = type_.with_shape(self.carry(first) if size is None else size for size, first in pairs)
        param = Value(type_, init.name if isinstance(init, Value) and type_ != INT else None)
        self.inits[param] = init
        self.region.params.append(param)
        return param


class Builder:
    """Appends operations to the current scope."""

    def __init__(self, locate: Callable[[], Location | None] = lambda: None) -> None:
        self.scope = Scope(None)
        self._locate = locate
        self._location: Location | None = None
        # How many operations it has appended.
        self.count = 0

    @contextmanager
    def inside(self, scope: Scope) -> Iterator[Scope]:
        """Append to `scope` for a while. It may also be one that encloses the current scope."""
        previous, self.scope = self.scope, scope
        try:
            yield scope
        finally:
            self.scope = previous

    @contextmanager
    def located(self, location: Location | None) -> Iterator[None]:
        """Attribute new operations to `location` for a while."""
        previous, self._location = self._location, location or self._location
        try:
            yield
        finally:
            self._location = previous

    @property
    def location(self) -> Location | None:
        return self._location or self._locate()

    def apply(self, kind: Op, args: tuple[Any, ...], attrs: dict[str, Any]) -> Any:
        """The result of an op, or a list of them unless there is exactly one."""
        results = self.append(kind, args, attrs).results
        return results[0] if len(results) == 1 else list(results)

    def append(self, kind: Op, args: tuple[Any, ...], attrs: dict[str, Any]) -> Operation:
        """Append an operation, unless an equal one that can serve for it is in scope already."""
        key = None
        if kind.merges:
            key = kind, identity(args), identity(tuple(attrs.items())) if attrs else ()
            for scope in self.scope.outward():
                # A pass may have given it another op since.
                if (earlier := scope.available.get(key)) and earlier.kind is kind:
                    return earlier
                if scope.is_function:
                    break
        operation = Operation(kind, args, attrs, self.location)
        self.scope.region.operations.append(operation)
        self.count += 1
        if key is not None:
            self.scope.available[key] = operation
        return operation


class Variable:
    """Holds one operand at a time. Loops and branches carry it wherever it is used.

    It may start empty, as None; `default` then makes its operand once a loop or a branch needs one.
    """

    def __init__(
        self,
        operand: Operand | None,
        *,
        default: Callable[[], Operand] = lambda: None,
        grows: bool = False,
        home: Scope | None = None,
    ) -> None:
        self._builder = current_builder()
        self._default = default
        self._grows = grows
        self.home = home or self._builder.scope
        self.home.variables[self] = operand

    def peek(self) -> Operand | None:
        """The operand here, or None while the variable is empty."""
        for scope in self._builder.scope.outward():
            if self in scope.variables:
                return scope.variables[self]
            if scope.is_loop and scope.parent is not None:
                with self._builder.inside(scope.parent):
                    init = self.get()
                param = scope.carry(init, [None] if self._grows else None)
                scope.entered[self] = scope.variables[self] = param
                return param
        raise IRError("a variable is used outside the region that made it")

    def last_set(self) -> tuple[Scope, Operand | None]:
        """The nearest scope with an operand for it, and that operand. Unlike `peek`, it enters no loop."""
        scope = next(scope for scope in self._builder.scope.outward() if self in scope.variables)
        return scope, scope.variables[self]

    def held_in(self, scope: Scope, last_set: tuple[Scope, Operand | None]) -> Operand | None:
        """What it held at a past moment in `scope`, given what `last_set` said then.

        If a loop in between has come to carry it since, that is the loop's parameter.
        """
        between = takewhile(lambda outer: outer is not last_set[0], scope.outward())
        return next((outer.entered[self] for outer in between if self in outer.entered), last_set[1])

    def get(self) -> Operand:
        operand = self.peek()
        return self._default() if operand is None else operand

    def set(self, operand: Operand) -> None:
        self.peek()  # Enters the loops between here and home, so that they carry the new operand out.
        self._builder.scope.variables[self] = operand
