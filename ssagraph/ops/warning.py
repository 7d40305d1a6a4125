"""The warnings that a library gives on purpose, and the calls of a library that may give some."""

from __future__ import annotations

import builtins
import contextlib
import functools
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from types import FunctionType
from typing import Any, NamedTuple, TypeAlias

from ssagraph.errors import CompileError, Location, duplicate
from ssagraph.ir import (
    BOOL,
    INT,
    Arg,
    Data,
    Operand,
    Operation,
    Type,
    is_literal,
    type_of,
)
from ssagraph.ir.references import name_of
from ssagraph.support.interception import intercepted_warnings

from .definition import Kernel, Op, require, require_ints
from .foreign import Foreign
from .resuming import once

# The arguments of `warnings.filterwarnings`: action, message, category and module.
Filter: TypeAlias = tuple[Any, str, type[Warning], str]


class CallSite(NamedTuple):
    """A line of the user's, with the filters that the compiled function has added by the time it gets there.

    Without a module, it is a line that is running, `level` calls up from where it called into ssagraph.
    """

    location: Location | None = None
    module: str | None = None
    filters: tuple[Filter, ...] = ()
    level: int = 0

    def call(self, function: Callable[..., Any], /, *args: object, **kwargs: object) -> Any:
        """Call `function` from a frame that names this line, where a warning finds it."""
        with self._filtered():
            return _caller_at(*self._line())(function, args, kwargs)

    def warn(self, message: str, category: type[Warning]) -> None:
        location, module = self._line()
        shown = _caller_at(location, module).__globals__.setdefault("__warningregistry__", {})
        with self._filtered():
            warnings.warn_explicit(message, category, location.file, location.line, module, shown)

    def _line(self) -> tuple[Location, str]:
        if self.location is None or self.module is None:
            return _running_line(self.level)
        return self.location, self.module

    def _filtered(self) -> AbstractContextManager[None]:
        return _filtering(self.filters) if self.filters else contextlib.nullcontext()

    def calling(self, function: Callable[..., Any]) -> Callable[..., Any]:
        """`function`, called from this line. The text of a program shows it under its own name."""

        def called(*args: object, **kwargs: object) -> Any:
            return self.call(function, *args, **kwargs)

        return _named_after(function, called)


@contextlib.contextmanager
def _filtering(filters: tuple[Filter, ...]) -> Iterator[None]:
    with warnings.catch_warnings():
        for entry in filters:
            warnings.filterwarnings(*entry)
        yield


def _named_after(function: Callable[..., Any], wrapper: Callable[..., Any]) -> Callable[..., Any]:
    wrapper.__module__, _, wrapper.__qualname__ = name_of(function).rpartition(".")
    vars(wrapper)["original"] = function
    return wrapper


def _running_line(level: int) -> tuple[Location, str]:
    frame = sys._getframe()
    while frame.f_back is not None:
        # The functions that ssagraph generates belong to no module.
        if frame.f_globals.get("__name__", "ssagraph").partition(".")[0] != "ssagraph":
            if level == 0:
                break
            level -= 1
        frame = frame.f_back
    return Location(frame.f_code.co_filename, frame.f_lineno), frame.f_globals.get("__name__", "<string>")


@functools.lru_cache(maxsize=1024)
def _caller_at(location: Location, module: str) -> Callable[..., Any]:
    """A function of one line that names that one. Its globals remember which warnings were shown.

    Its file has a name of its own, or profilers and coverage tools would report that the user's code ran.
    """
    code = (lambda function, args, kwargs: function(*args, **kwargs)).__code__
    placed = code.replace(co_filename=f"<compiled {location.file}>", co_firstlineno=location.line)
    return FunctionType(placed, {"__name__": module, "__builtins__": builtins})


class WarnOperation(Operation):
    count = Arg[Operand](0)

    @property
    def values(self) -> tuple[Operand, ...]:
        """What fills the `{}` of the message."""
        return self.args[1:]


class Warn(Op):
    """Warns `count` times, with the values put in the `{}` of the message. The count may be a bool.

    `module` and `filters` are those of a `CallSite`. If a filter makes the warning an exception, `error` is
    raised in its place, where there is one.
    """

    operation_class = WarnOperation
    has_effect = only_warns = may_fail = True
    merges = False

    def infer(
        self, count: Operand, *values: Operand, category: type, message: str, **_: object
    ) -> list[Type]:
        is_count = type_of(count) in (BOOL, Type(BOOL.dtype), INT)
        require(is_count, "the count must be a bool or an int")
        require(issubclass(category, Warning), "the category must be a kind of warning")
        require_ints(*values)
        return []

    def run(
        self,
        count: int,
        *values: int,
        category: type[Warning],
        message: str,
        module: str | None = None,
        filters: tuple[Filter, ...] = (),
        error: CompileError | None = None,
        location: Location | None = None,
    ) -> list[Data]:
        for _ in range(int(count)):
            try:
                site = CallSite(location, module, filters)
                once((location, message), site.warn, message.format(*values), category)
            except category as warning:
                if error is None:
                    raise
                raise duplicate(error) from warning
        return []

    def kernel(self, operation: Operation) -> Kernel:
        return functools.partial(self.run, location=operation.location, **operation.attrs)

    def simplify(self, count: Operand, *values: Operand, **_: object) -> list[Data] | None:
        return [] if is_literal(count) and count <= 0 else None


class LibraryCall(Foreign):
    """Calls a function that is pure but for its warnings, so it is neither dropped nor merged nor repeated.

    The function is one that `CallSite.calling` gave.
    """

    has_effect = only_warns = True
    merges = False


warn = Warn("warn")
library_call = LibraryCall("library_call")


def silenced(attrs: dict[str, Any]) -> dict[str, Any]:
    """The attributes of a `library_call`, changed so that it gives no warning."""
    return {**attrs, "function": quietly(attrs["function"])}


def quietly(function: Callable[..., Any]) -> Callable[..., Any]:
    """The function of a `library_call`, without its warnings."""
    loud = original(function)

    def quiet(*args: object, **kwargs: object) -> Any:
        with intercepted_warnings("ignore"):
            return loud(*args, **kwargs)

    return _named_after(loud, quiet)


def original(function: Callable[..., Any]) -> Callable[..., Any]:
    """The function of the library behind one that `CallSite.calling` or `quietly` gave."""
    return getattr(function, "original", function)
