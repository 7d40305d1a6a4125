"""`with`, and the context managers of `contextlib`."""

from __future__ import annotations

import contextlib
import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NoReturn

from ssagraph.errors import CompileError
from ssagraph.ops.checks import ensure
from ssagraph.trace.flow.branches import logical_not
from ssagraph.trace.flow.handlers import Block, Clause, run_protected
from ssagraph.trace.flow.iteration import Guarded
from ssagraph.trace.flow.variables import Variables
from ssagraph.trace.language.attributes import attr
from ssagraph.trace.language.calls import call, call_rewritten
from ssagraph.trace.language.mutation import fresh, prepare_change
from ssagraph.trace.objects.standins import Function
from ssagraph.trace.rules import OBJECTS, RESOLVERS, Rule, implements
from ssagraph.trace.state.context import current_trace
from ssagraph.trace.values.operands import condition

_HELPER = contextlib.contextmanager(iter).__code__


@dataclass
class Body:
    """The block of a `with` statement. It is called with the value for its target."""

    function: Callable[[object], None]
    variables: Variables
    returns: Sequence[str] | None

    def __call__(self, entered: object) -> None:
        self.function(entered)

    def protect(self, block: Block, otherwise: Block, clause: Clause) -> None:
        """A `try` around a `block` that runs this one."""
        run_protected(block, otherwise, clause, variables=self.variables, returns=self.returns)


class Manager:
    """Stands in for a library's context manager. `run` runs a block under it."""

    def __init__(self, run: Callable[[Body], None]) -> None:
        self.run = run

    def __call__(self, *_: object) -> NoReturn:
        raise CompileError("this use of a context manager is not supported", "Use it in a with statement.")


OBJECTS[Manager] = Manager.__call__


def run_with(
    manager: object,
    block: Callable[[object], None],
    assigned: Sequence[str] = (),
    live: Sequence[str] = (),
    returns: Sequence[str] | None = None,
) -> None:
    body = Body(block, Variables([block], assigned, live), returns)
    if isinstance(manager, Manager):
        return manager.run(body)
    enter, leave = attr(manager, "__enter__"), attr(manager, "__exit__")

    def handle(error: BaseException) -> None:
        if not call(leave, type(error), error, None):
            raise error

    entered = call(enter)
    body.protect(
        lambda: body(entered), lambda: call(leave, None, None, None), (lambda: BaseException, handle)
    )


@implements(contextlib.nullcontext, takes_mixed=True)
def nullcontext(enter_result: object = None) -> Manager:
    return Manager(lambda body: body(enter_result))


@implements(contextlib.suppress)
def suppress(*kinds: type[BaseException]) -> Manager:
    return Manager(
        lambda body: body.protect(lambda: body(None), lambda: None, (lambda: kinds, lambda _: None))
    )


def _enter_context(stack: Any, manager: Any) -> object:
    leave, entered = manager.__exit__, manager.__enter__()
    stack.push(lambda *failure: leave(*failure))
    return entered


def _unwind(stack: Any, kind: object, error: BaseException | None, traceback: object) -> bool:
    """Each exit sees the error that those before it have left."""
    for _, leave in list(stack.pop_all()._exit_callbacks)[::-1]:
        try:
            if leave(None if error is None else type(error), error, None):
                error = None
        except BaseException as later:
            error = later
    if error is not None:
        raise error
    return kind is not None


# The other methods are traced from their source. These two look at classes and tracebacks of C.
implements(contextlib.ExitStack.enter_context, takes_mixed=True)(partial(call_rewritten, _enter_context))
implements(contextlib.ExitStack.__exit__, takes_mixed=True)(partial(call_rewritten, _unwind))


def _made_from_generator(function: object) -> Rule | None:
    """For a function from outside that is under `contextmanager`."""
    if not inspect.isfunction(function) or function.__code__ is not _HELPER:
        return None
    return contextmanager(inspect.getclosurevars(function).nonlocals["func"])


@implements(contextlib.contextmanager)
def contextmanager(wrapped: Callable[..., object]) -> Rule:
    """The block runs where the generator yields."""

    def manager(*args: object, **kwargs: object) -> Manager:
        generator = call(wrapped, *args, **kwargs)
        if not isinstance(generator, Guarded) or generator.push is None:
            cause = "a context manager that uses the value of its `yield` is not supported"
            raise CompileError(cause, "Write `yield` as a statement.")
        run = partial(_run_at_yield, generator)
        return Manager(lambda body: body.protect(partial(run, body), lambda: None, (tuple, lambda _: None)))

    return Rule("contextmanager", manager, takes_mixed=True)


def _run_at_yield(generator: Guarded, body: Body) -> None:
    trace, push = current_trace(), generator.push_with_errors or generator.push
    assert push is not None
    trace.allow_change(generator, "a context manager")
    trace.freeze(generator)
    depth, state = len(trace.open), fresh({"has yielded": False})

    def emit(entered: object) -> bool:
        ensure(condition(logical_not(state["has yielded"])), RuntimeError, "generator didn't stop")
        prepare_change(state)
        state["has yielded"] = True
        for name in body.variables.live:
            trace.record(body.variables.places[name], name, since=trace.open[depth:])
        body(entered)
        return False

    push(Function(lambda: emit))
    ensure(condition(state["has yielded"]), RuntimeError, "generator didn't yield")


RESOLVERS.append(_made_from_generator)
