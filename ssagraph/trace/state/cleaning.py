"""The builder of a trace."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Protocol

from ssagraph.errors import Location
from ssagraph.ir import Builder, Operation, Scope
from ssagraph.ops.definition import Op


class TooLong(BaseException):
    """More operations were to be emitted than there was `room` for."""


class Watching(Protocol):
    """A `try`, or the like."""

    def catches(self, error: BaseException) -> bool: ...

    def append(self, kind: Op, args: tuple[Any, ...], attrs: dict[str, Any]) -> Operation:
        """Emit an operation that may fail, or what takes its place. It may change the current scope."""


class CleaningBuilder(Builder):
    """Puts cleanups ahead of each operation that may fail."""

    def __init__(self, locate: Callable[[], Location | None]) -> None:
        super().__init__(locate)
        # Emits whatever the caller must see if the function fails here.
        self.emit_cleanups: Callable[[], None] = lambda: None
        self.room = math.inf
        self.watcher: Watching | None = None
        # How many calls of `inside` are under way.
        self.nesting = 0
        self.is_cleaning = True
        # The operations that got cleanups: those of the user's own code, and not of a derivative or a rule.
        self.fallible: set[Operation] = set()

    def append(self, kind: Op, args: tuple[object, ...], attrs: dict[str, object]) -> Operation:
        self.room -= 1
        if self.room < 0:
            raise TooLong
        if self.watcher is not None and kind.may_fail:
            return self.watcher.append(kind, args, attrs)
        return self.emit(kind, args, attrs)

    def emit(self, kind: Op, args: tuple[object, ...], attrs: dict[str, object]) -> Operation:
        """Append, unseen by the watcher."""
        operations = self.scope.region.operations
        count = len(operations)
        operation = super().append(kind, args, attrs)
        if self.is_cleaning and len(operations) > count and kind.may_fail:
            self.fallible.add(operation)
            operations.pop()
            self.clean_up()
            operations.append(operation)
        return operation

    @contextmanager
    def inside(self, scope: Scope) -> Iterator[Scope]:
        previous, self.scope = self.scope, scope
        self.nesting += 1
        try:
            yield scope
        finally:
            self.scope = previous
            self.nesting -= 1

    @contextmanager
    def unwatched(self) -> Iterator[None]:
        previous, self.watcher = self.watcher, None
        try:
            yield
        finally:
            self.watcher = previous

    def clean_up(self) -> None:
        if self.is_cleaning:
            with self.cleaning(False):
                self.emit_cleanups()

    @contextmanager
    def cleaning(self, is_on: bool) -> Iterator[None]:
        previous, self.is_cleaning = self.is_cleaning, is_on
        try:
            yield
        finally:
            self.is_cleaning = previous
