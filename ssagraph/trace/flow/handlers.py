"""`try`. An exception met while tracing is caught as Python would catch it.

One that depends on data reaches its handler by a branch: see `catching.py`.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import NoReturn, TypeAlias

from ssagraph.errors import CompileError
from ssagraph.trace.objects.standins import Function
from ssagraph.trace.state.context import current_trace
from ssagraph.trace.values.forms import Absent

from .branches import choose
from .catching import Failure, Handlers, Path, path_here
from .exits import Exits
from .failures import RAISED, Unreachable, as_python_raises, is_ours
from .iteration import Guarded, generator_of
from .joining import State
from .variables import Variables
from .watching import Caught

Block: TypeAlias = Callable[[], object]
# Gives the classes that an `except` names, and runs its block.
Clause: TypeAlias = tuple[Callable[[], Caught], Callable[[BaseException], None]]


def run_try(
    body: Block,
    otherwise: Block,
    *clauses: Clause,
    assigned: Sequence[str] = (),
    live: Sequence[str] = (),
    returns: Sequence[str] | None = None,
) -> None:
    variables = Variables([body, otherwise, *(handler for _, handler in clauses)], assigned, live)
    run_protected(body, otherwise, *clauses, variables=variables, returns=returns, is_expecting=True)


def run_finally(
    body: Block, final: Block, assigned: Sequence[str] = (), live: Sequence[str] = (), jumped: Block = bool
) -> None:
    """`jumped` says whether `final` has ended in a jump, which drops the exception."""

    def clean_up(error: BaseException) -> None:
        final()
        choose(jumped(), lambda: None, partial(_raise, error))

    variables = Variables([body, final], assigned, live)
    run_protected(body, final, (lambda: BaseException, clean_up), variables=variables)


def catching_generator_of(
    pull: Callable[..., Guarded], push: Callable[..., None], /, *args: object
) -> Guarded:
    """`generator_of`, for one that yields inside a `try`, which must not see its consumer's errors."""

    def refuse(error: BaseException) -> None:
        raise CompileError(
            f"{type(error).__name__} is raised in a loop over a generator that yields inside a try or a with",
            "Make a list of the generator first.",
        )

    def shielded(emit: Callable[[object], object], item: object) -> object:
        stops: list[object] = []
        run_protected(lambda: stops.append(emit(item)), lambda: None, (lambda: BaseException, refuse))
        return stops[0]

    generator = generator_of(pull, push, *args)
    generator.push_with_errors = partial(push, *args)
    generator.push = lambda emit: push(*args, Function(lambda: partial(shielded, emit)))
    return generator


def run_protected(
    body: Block,
    otherwise: Block,
    *clauses: Clause,
    variables: Variables | None = None,
    returns: Sequence[str] | None = None,
    is_expecting: bool = False,
) -> None:
    """A `try` with an `else`. `catching.Handlers` explains the options."""
    exits = Exits()
    path = Path(path_here(), Handlers(lambda: tuple(x() for x, _ in clauses), variables, is_expecting))

    def follow(block: Block) -> State | Absent:
        assert variables is not None
        return exits.follow(lambda: (block(), variables.live_state())[1])

    def recover(failure: Failure) -> State | Absent:
        return follow(partial(_handle, failure.throw, clauses))

    try:
        rest = _after(body, otherwise, clauses, path)
        if not path.forks:
            rest()
            return
        outcome = path.join(follow(rest), recover, returns)
    finally:
        path.abandon()
    if variables is None or isinstance(outcome, Absent):
        raise Unreachable
    variables.restore(outcome)
    exits.resume()


def _after(body: Block, otherwise: Block, clauses: Sequence[Clause], path: Path) -> Block:
    """Trace the body. Returns what follows on the path where no fork has failed."""
    try:
        with path.watching():
            body()
    except Unreachable as end:
        return partial(_raise, end)
    except RAISED as error:
        if is_ours(error):
            raise
        return partial(_handle, partial(_raise, as_python_raises(error)), clauses)
    return otherwise


def _raise(error: BaseException) -> NoReturn:
    raise error


def _handle(throw: Callable[[], NoReturn], clauses: Sequence[Clause]) -> None:
    """Run the handler for what `throw` raises, if there is one. A bare `raise` in it finds that error."""
    try:
        throw()
    except RAISED as error:
        handler = next((handler for kinds, handler in clauses if isinstance(error, kinds())), None)
        if handler is None:
            raise
        guard_absence(error)
        handler(error)


def guard_absence(error: BaseException) -> None:
    """A program that relies on an attribute being missing serves only while it is."""
    if isinstance(error, AttributeError) and error.name:
        guards = current_trace().guards
        for read in [read for read, example in enumerate(guards.examples) if example is error.obj]:
            guards.read(read, hasattr, error.name)
