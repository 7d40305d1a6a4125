"""`with`, and the context managers of NumPy and the standard library."""

from __future__ import annotations

import contextlib
import inspect
from collections.abc import Callable
from typing import NoReturn, TypeAlias

import numpy as np

from ssagraph.errors import CompileError
from ssagraph.trace.flow.handlers import run_protected
from ssagraph.trace.language.attributes import attr
from ssagraph.trace.language.calls import call
from ssagraph.trace.rules import OBJECTS, RESOLVERS, Rule, implements

Body: TypeAlias = Callable[[object], None]

_ERROR_KINDS = ("all", "divide", "over", "under", "invalid")


class Manager:
    """Stands in for a library's context manager. `run` runs a block under it."""

    def __init__(self, run: Callable[[Body], None]) -> None:
        self.run = run

    def __call__(self, *_: object) -> NoReturn:
        raise CompileError("this use of a context manager is not supported", "Use it in a with statement.")


OBJECTS[Manager] = Manager.__call__


def run_with(manager: object, body: Body) -> None:
    if isinstance(manager, Manager):
        return manager.run(body)
    enter, leave = attr(manager, "__enter__"), attr(manager, "__exit__")

    def handle(error: Exception) -> None:
        if not call(leave, type(error), error, None):
            raise error

    entered = call(enter)
    run_protected(lambda: body(entered), lambda: call(leave, None, None, None), (lambda: Exception, handle))


@implements(contextlib.nullcontext, takes_mixed=True)
def nullcontext(enter_result: object = None) -> Manager:
    return Manager(lambda body: body(enter_result))


@implements(contextlib.suppress)
def suppress(*kinds: type[BaseException]) -> Manager:
    return Manager(
        lambda body: run_protected(lambda: body(None), lambda: None, (lambda: kinds, lambda _: None))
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
