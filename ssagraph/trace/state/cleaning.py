"""The builder of a trace."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from ssagraph.errors import Location
from ssagraph.ir import Builder, Operation, Scope
from ssagraph.ops.checks import check
from ssagraph.ops.definition import Op


class CleaningBuilder(Builder):
    """Puts cleanups ahead of each operation that may fail."""

    def __init__(self, locate: Callable[[], Location | None]) -> None:
        super().__init__(locate)
        # Emits whatever the caller must see if the function fails here.
        self.emit_cleanups: Callable[[], None] = lambda: None
        # Sees the operands of each check of the user's own code, and may move the trace to another scope.
        self.before_check: Callable[..., None] = lambda *_, error: None
        # How many calls of `inside` are under way.
        self.nesting = 0
        self._is_cleaning = True
        # The operations that got cleanups: those of the user's own code, and not of a derivative or a rule.
        self.fallible: set[Operation] = set()

    def append(self, kind: Op, args: tuple[object, ...], attrs: dict[str, object]) -> Operation:
        if kind is check and self._is_cleaning:
            self.before_check(*args, **attrs)
        operations = self.scope.region.operations
        count = len(operations)
        operation = super().append(kind, args, attrs)
        if self._is_cleaning and len(operations) > count and kind.may_fail:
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

    def clean_up(self) -> None:
        if self._is_cleaning:
            with self.cleaning(False):
                self.emit_cleanups()

    @contextmanager
    def cleaning(self, is_on: bool) -> Iterator[None]:
        previous, self._is_cleaning = self._is_cleaning, is_on
        try:
            yield
        finally:
            self._is_cleaning = previous
