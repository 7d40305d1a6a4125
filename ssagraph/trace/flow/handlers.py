"""`try`. An exception met while tracing is caught as Python would catch it.

One that depends on data reaches its handler by a branch: see `catching.py`. Where there is none, as in a
loop on data inside the `try`, a failure that a handler would have caught is refused when a run meets it.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import TypeAlias

from ssagraph.errors import CompileError
from ssagraph.ir import Operation, Region
from ssagraph.ops.checks import check, raise_
from ssagraph.ops.foreign import Foreign, foreign_effect
from ssagraph.ops.warning import library_call, warn
from ssagraph.trace.state.context import current_trace
from ssagraph.trace.values.forms import Absent, Mismatch

from .branches import join_arms
from .catching import Catcher, Fork
from .failures import Unreachable, as_python_raises, attempt, is_ours
from .iteration import Guarded
from .mismatches import refusal
from .variables import Variables

Caught: TypeAlias = type | tuple["Caught", ...]
# Gives the classes that an `except` names, and runs its block.
Clause: TypeAlias = tuple[Callable[[], Caught], Callable[[Exception], None]]
State: TypeAlias = dict[Hashable, object]


def run_try(
    body: Callable[[], None],
    otherwise: Callable[[], None],
    *clauses: Clause,
    assigned: Sequence[str] = (),
    live: Sequence[str] = (),
    returns: tuple[str, str] | None = None,
) -> None:
    variables = Variables([body, otherwise, *(handler for _, handler in clauses)], assigned, live)
    catcher = Catcher(lambda error: isinstance(error, _caught(clauses)), variables)
    try:
        _run(body, otherwise, clauses, catcher)
    except BaseException as error:
        if not catcher.forks:
            raise
        if isinstance(error, Unreachable):
            return _join_all(catcher, Absent.UNSET, clauses, variables, returns)
        catcher.abandon()
        if isinstance(error, Exception) and not is_ours(error):
            # Without forks it can go on to the handlers further out.
            raise _refusal(error) from None
        raise
    if catcher.forks:
        _join_all(catcher, variables.live_state(), clauses, variables, returns)


def run_protected(body: Callable[[], None], otherwise: Callable[[], None], *clauses: Clause) -> None:
    """A `try` whose variables are not known, and which so handles only what is raised while tracing."""
    _run(body, otherwise, clauses, Catcher(lambda _: False, None))


def _run(
    body: Callable[[], None], otherwise: Callable[[], None], clauses: Sequence[Clause], catcher: Catcher
) -> None:
    try:
        with _refusing(functools.partial(_caught, clauses), catcher), catcher.watching():
            body()
    except Exception as error:
        if is_ours(error) or not _handle(as_python_raises(error), clauses):
            raise
    else:
        otherwise()


def _caught(clauses: Sequence[Clause]) -> Caught:
    return tuple(kinds() for kinds, _ in clauses)


def _handle(error: Exception, clauses: Sequence[Clause]) -> bool:
    """Run the handler for `error`, if there is one."""
    handler = next((handler for kinds, handler in clauses if isinstance(error, kinds())), None)
    if handler is not None:
        guard_absence(error)
        handler(error)
    return handler is not None


def _join_all(
    catcher: Catcher,
    outcome: State | Absent,
    clauses: Sequence[Clause],
    variables: Variables,
    returns: tuple[str, str] | None,
) -> None:
    """Finish the branches of a `try`, innermost first. The path without an error ends in `outcome`."""
    for thing in catcher.announced():
        if isinstance(thing, Guarded):
            current_trace().freeze(thing)  # How far it has come depends on data.
    try:
        while catcher.forks:
            # If both arms raise, so does the path that they are on, and `outcome` says that already.
            with suppress(Unreachable):
                outcome = _join(catcher.forks.pop(), outcome, clauses, variables, returns)
    finally:
        catcher.abandon()
    if isinstance(outcome, Absent):
        raise Unreachable
    variables.restore(outcome)


def _join(
    fork: Fork,
    outcome: State | Absent,
    clauses: Sequence[Clause],
    variables: Variables,
    returns: tuple[str, str] | None,
) -> State:
    """Trace the handler in the arm that failed, and join that with the other, which ends in `outcome`."""

    def handle() -> State:
        for place, contents in fork.changes.items():
            place.set(contents)
        variables.restore(fork.failure.variables)
        try:
            raise fork.failure.error  # For a bare `raise` in the handler.
        except Exception as error:
            _handle(error, clauses)
        return variables.live_state()

    side = fork.failed_side
    fork.leave()
    outcomes, changes = [outcome], [fork.constructs[1 - side].undo()]
    with current_trace().inside(fork.constructs[side]):
        outcomes.insert(side, attempt(handle))
    changes.insert(side, fork.constructs[side].undo())
    try:
        return join_arms(fork.branch, fork.constructs, outcomes, changes, returns)
    except Mismatch as mismatch:
        raise refusal(mismatch, "and an exception decides which", "on both paths") from None


def run_finally(body: Callable[[], None], final: Callable[[], None]) -> None:
    def clean_up(error: Exception) -> None:
        final()
        raise error

    run_protected(body, final, (lambda: Exception, clean_up))


def guard_absence(error: Exception) -> None:
    """A program that relies on an attribute being missing serves only while it is."""
    if isinstance(error, AttributeError) and error.name:
        guards = current_trace().guards
        for read in [read for read, example in enumerate(guards.examples) if example is error.obj]:
            guards.read(read, hasattr, error.name)


@contextmanager
def _refusing(caught: Callable[[], Caught], catcher: Catcher) -> Iterator[None]:
    """Make the operations that are emitted inside refuse, instead of raising what is `caught`."""
    first = current_trace().builder.scope.region
    starts = [(first, len(first.operations))]
    try:
        yield
    finally:
        starts += [(arm.region, 0) for fork in catcher.forks for arm in fork.branch.arms]
        for region, start in starts:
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
