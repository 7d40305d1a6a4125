"""Builds Python source, with the objects that it names and the operation behind each line."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from ssagraph.errors import blame
from ssagraph.ir import Operation, Span, Value, values_in
from ssagraph.ops.checks import Check, Raise, blame_operation

_Line = tuple[str, Operation | None]


class Script:
    """Generated functions. Objects come in by generated names, so no text of the user's becomes code."""

    def __init__(self) -> None:
        self._names: dict[Value, str] = {}
        self._objects: dict[str, object] = {}
        self._finished: list[_Line] = []
        # The lines of the function that is being written, and how many blocks are open in it.
        self._lines: list[_Line] = []
        self.depth = 0

    def expression(self, arg: Any) -> str:
        """An argument of an operation, however it is nested."""
        if isinstance(arg, Value):
            return self._names.setdefault(arg, f"v{len(self._names)}")
        if type(arg) in (int, bool):
            return f"({arg})" if arg < 0 else str(arg)
        if not values_in(arg):
            return self.name_for(arg)
        if isinstance(arg, Span):
            return f"{self.name_for(Span, 'Span')}({self.listed(arg)})"
        return f"[{self.listed(arg)}]" if isinstance(arg, list) else f"({self.listed(arg)})"

    def listed(self, args: Iterable[object]) -> str:
        """With a comma after each, so that even one makes a tuple."""
        return " ".join(f"{self.expression(arg)}," for arg in args)

    def name_for(self, thing: object, stem: str = "constant") -> str:
        name = f"{stem.replace('.', '_')}_{len(self._objects)}"
        self._objects[name] = thing
        return name

    def call(self, function: Callable[..., object], *args: object) -> str:
        return f"{self.name_for(function)}({self.listed(args)})"

    def local(self, expression: str) -> str:
        """A new variable that holds the value of `expression`."""
        name = f"local{len(self._lines)}"
        self.write(f"{name} = {expression}")
        return name

    def write(self, statement: str, operation: Operation | None = None) -> None:
        """Add a line. What it raises is blamed on `operation`."""
        self._lines.append(("    " * self.depth + statement, operation))

    @contextmanager
    def block(self, header: str) -> Iterator[None]:
        self.write(f"{header}:")
        self.depth += 1
        before = len(self._lines)
        yield
        if len(self._lines) == before:
            self.write("pass")
        self.depth -= 1

    @contextmanager
    def function(self, params: Iterable[Value | str]) -> Iterator[str]:
        """Write a function at the top level, even in the middle of another. Gives its name."""
        name, suspended = self.name_for(None, "region"), (self._lines, self.depth)
        self._lines, self.depth = [], 0
        names = [param if isinstance(param, str) else self.expression(param) for param in params]
        with self.block(f"def {name}({', '.join(names)})"):
            with self.block("try"):
                yield name
            with self.block("except BaseException as error"):
                self.write("blame(error)")
                self.write("raise")
        self._finished += self._lines
        self._lines, self.depth = suspended

    def load(self, name: str) -> Callable[..., Any]:
        scope: dict[str, Any] = {
            **self._objects,
            "blame": partial(_blame, [operation for _, operation in self._finished]),
        }
        exec(compile(str(self), "<ssagraph>", "exec"), scope)
        # Left among its own globals, it would be a cycle that keeps the constants until a collection.
        function: Callable[..., Any] = scope.pop(name)
        return function

    def __str__(self) -> str:
        return "\n".join(text for text, _ in self._finished)


def _blame(operations: list[Operation | None], error: BaseException) -> None:
    """The traceback starts at the frame that has just caught the error."""
    line = error.__traceback__ and error.__traceback__.tb_lineno
    if line and (operation := operations[line - 1]):
        if _is_shortage(error) and not isinstance(operation.kind, (Check, Raise)):
            # NumPy's own class makes its text anew each time, so no line can be added to that.
            cause = str(error) or f"Unable to allocate scratch memory for {operation.kind.name}"
            raise _located(MemoryError(cause), operation) from None
        blame_operation(error, operation)


def _is_shortage(error: BaseException) -> bool:
    """A user's own kind of `MemoryError` is left as it is."""
    return isinstance(error, MemoryError) and type(error).__module__.startswith(("builtins", "numpy."))


def _located(error: MemoryError, operation: Operation) -> MemoryError:
    blame(error, operation.location)
    return error
