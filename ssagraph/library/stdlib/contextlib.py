"""`with`, and the context managers of NumPy and the standard library."""

from __future__ import annotations

import contextlib
import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NoReturn

import numpy as np

from ssagraph.errors import CompileError
from ssagraph.trace.flow.handlers import Block, Clause, run_protected
from ssagraph.trace.flow.variables import Variables
from ssagraph.trace.language.attributes import attr
from ssagraph.trace.language.calls import call
from ssagraph.trace.rules import OBJECTS, RESOLVERS, Rule, implements

_ERROR_KINDS = ("all", "divide", "over", "under", "invalid")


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


@implements(np.errstate)
def errstate(**modes: object) -> Manager:
    """Programs give no floating-point warnings, so there is nothing to switch off."""
    for kind, mode in modes.items():
        if kind not in _ERROR_KINDS or mode not in (None, "ignore", "warn"):
            raise CompileError(
                f"np.errstate({kind}=...) with other than 'ignore' or 'warn' is not supported",
                "Test the result with np.isfinite.",
            )
    return nullcontext()


def _decorated_with_errstate(function: object) -> Rule | None:
    if not inspect.isfunction(function) or not function.__code__.co_qualname.startswith("errstate.__call__"):
        return None
    state = inspect.getclosurevars(function).nonlocals["self"]
    errstate(**{kind: getattr(state, f"_{kind}") for kind in _ERROR_KINDS})
    wrapped = inspect.unwrap(function, stop=lambda inner: inner is not function)
    return Rule("np.errstate", lambda *args, **kwargs: call(wrapped, *args, **kwargs), takes_mixed=True)


RESOLVERS.append(_decorated_with_errstate)
