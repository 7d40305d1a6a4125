"""`try`. An exception met while tracing is caught as Python would catch it.

A program has no way to resume after a failure. So one that a handler would have caught is refused, when a
run meets it.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeAlias

from ssagraph.errors import CompileError
from ssagraph.ir import Operation, Region
from ssagraph.ops.checks import check, raise_
from ssagraph.ops.foreign import Foreign, foreign_effect
from ssagraph.ops.warning import library_call, warn
from ssagraph.trace.state.context import current_trace

from .failures import as_python_raises, is_ours

Caught: TypeAlias = type | tuple["Caught", ...]
# Gives the classes that an `except` names, and runs its block.
Clause: TypeAlias = tuple[Callable[[], Caught], Callable[[Exception], None]]


def run_try(body: Callable[[], None], otherwise: Callable[[], None], *clauses: Clause) -> None:
    try:
        with _refusing(lambda: tuple(kinds() for kinds, _ in clauses)):
            body()
    except Exception as error:
        if is_ours(error):
            raise
        caught = as_python_raises(error)
        handler = next((handler for kinds, handler in clauses if isinstance(caught, kinds())), None)
        if handler is None:
            raise
        guard_absence(caught)
        handler(caught)
    else:
        otherwise()


def run_finally(body: Callable[[], None], final: Callable[[], None]) -> None:
    def clean_up(error: Exception) -> None:
        final()
        raise error

    run_try(body, final, (lambda: Exception, clean_up))


def guard_absence(error: Exception) -> None:
    """A program that relies on an attribute being missing serves only while it is."""
    if isinstance(error, AttributeError) and error.name:
        guards = current_trace().guards
        for read in [read for read, example in enumerate(guards.examples) if example is error.obj]:
            guards.read(read, hasattr, error.name)


@contextmanager
def _refusing(caught: Callable[[], Caught]) -> Iterator[None]:
    """Make the operations that are emitted inside refuse, instead of raising what is `caught`."""
    region = current_trace().builder.scope.region
    start = len(region.operations)
    try:
        yield
    finally:
        emitted = Region(operations=region.operations[start:])
        for nested in emitted.tree():
            nested.operations = [new for old in nested.operations for new in _watched(old, caught)]
        region.operations[start:] = emitted.operations


def _watched(operation: Operation, caught: Callable[[], Caught]) -> list[Operation]:
    """The operations that replace `operation` inside a `try`, and refuse what it would catch."""
    kind, attrs = operation.kind, operation.attrs
    if kind in (check, raise_):
        error: Exception = attrs["error"]
        if not is_ours(error) and isinstance(error, caught()):
            return [Operation(kind, operation.args, {"error": _refusal(error)}, operation.location)]
    elif kind is warn:
        if "error" not in attrs and issubclass(attrs["category"], caught()):
            operation.attrs = {**attrs, "error": _refusal(attrs["category"]())}
    elif isinstance(kind, Foreign):
        # Whether it fails now matters even if its result does not. Its results are in use, so it stays.
        operation.mutate(kind if kind.has_effect else library_call)
        operation.attrs = {**attrs, "function": _watch(attrs["function"], caught())}
    elif kind.may_fail:
        # The operation itself stays as it is, for the sake of its derivative.
        trial = _watch(functools.partial(kind.run, **attrs), caught())
        attrs = {"function": trial, "elements": ()}
        return [Operation(foreign_effect, (operation.args, ()), attrs, operation.location), operation]
    return [operation]


def _watch(function: Callable[..., object], caught: Caught) -> Callable[..., object]:
    @functools.wraps(function, ("__module__", "__name__", "__qualname__"), ())
    def watched(*args: object, **kwargs: object) -> object:
        try:
            return function(*args, **kwargs)
        except Exception as error:
            if is_ours(error) or not isinstance(error, caught):
                raise
            raise _refusal(error) from error

    return watched


def _refusal(error: Exception) -> CompileError:
    return CompileError(
        f"an error that depends on data, {type(error).__name__}, arose inside a try or a with statement, "
        "where compiled code cannot handle it",
        "Test for the condition with if, or catch the error in the caller.",
    )
