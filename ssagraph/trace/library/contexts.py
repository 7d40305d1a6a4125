"""`with`, the context managers of NumPy and the standard library, and warnings."""

from __future__ import annotations

import contextlib
import inspect
import warnings
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, TypeAlias

import numpy as np

from ssagraph.errors import CompileError
from ssagraph.trace.flow.handlers import run_try
from ssagraph.trace.language.attributes import attr
from ssagraph.trace.language.calls import call
from ssagraph.trace.rules import OBJECTS, RESOLVERS, Rule, implements, require_default
from ssagraph.trace.state.context import current_trace, is_user_frame
from ssagraph.trace.values.text import Deferred

Body: TypeAlias = Callable[[Any], None]

# For each `catch_warnings` that the trace is inside: the filters that were added in it.
_FILTERS: ContextVar[tuple[list[Any], ...]] = ContextVar("filters", default=())
_ERROR_KINDS = ("all", "divide", "over", "under", "invalid")


class Manager:
    """Stands in for a library's context manager. `run` runs a block under it."""

    def __init__(self, run: Callable[[Body], None]) -> None:
        self.run = run

    def __call__(self, *_: Any) -> Any:
        raise CompileError("this use of a context manager is not supported", "Use it in a with statement.")


OBJECTS[Manager] = Manager.__call__


def run_with(manager: Any, body: Body) -> None:
    if isinstance(manager, Manager):
        return manager.run(body)
    enter, leave = attr(manager, "__enter__"), attr(manager, "__exit__")

    def handle(error: Exception) -> None:
        if not call(leave, type(error), error, None):
            raise error

    entered = call(enter)
    run_try(lambda: body(entered), lambda: call(leave, None, None, None), (lambda: Exception, handle))


@implements(contextlib.nullcontext, takes_mixed=True)
def nullcontext(enter_result: Any = None) -> Manager:
    return Manager(lambda body: body(enter_result))


@implements(contextlib.suppress)
def suppress(*kinds: Any) -> Manager:
    return Manager(lambda body: run_try(lambda: body(None), lambda: None, (lambda: kinds, lambda _: None)))


@implements(np.errstate)
def errstate(**modes: Any) -> Manager:
    """Programs give no floating-point warnings, so there is nothing to switch off."""
    for kind, mode in modes.items():
        if kind not in _ERROR_KINDS or mode not in (None, "ignore", "warn"):
            raise CompileError(
                f"np.errstate({kind}=...) with other than 'ignore' or 'warn' is not supported",
                "Test the result with np.isfinite.",
            )
    return nullcontext()


def _decorated_with_errstate(function: Any) -> Rule | None:
    if not inspect.isfunction(function) or not function.__code__.co_qualname.startswith("errstate.__call__"):
        return None
    state = inspect.getclosurevars(function).nonlocals["self"]
    errstate(**{kind: getattr(state, f"_{kind}") for kind in _ERROR_KINDS})
    wrapped = inspect.unwrap(function, stop=lambda inner: inner is not function)
    return Rule("np.errstate", lambda *args, **kwargs: call(wrapped, *args, **kwargs), takes_mixed=True)


RESOLVERS.append(_decorated_with_errstate)


@implements(warnings.catch_warnings)
def catch_warnings(*, record: Any = False, action: Any = None, category: Any = Warning) -> Manager:
    require_default("record", record, False)

    def run(body: Body) -> None:
        filters: list[Any] = []
        current_trace().note_birth(filters)
        token = _FILTERS.set((*_FILTERS.get(), filters))
        try:
            if action is not None:
                simplefilter(action, category)
            body(None)
        finally:
            _FILTERS.reset(token)

    return Manager(run)


@implements(warnings.simplefilter)
def simplefilter(action: Any, category: Any = Warning) -> None:
    filterwarnings(action, category=category)


@implements(warnings.filterwarnings)
def filterwarnings(action: Any, message: Any = "", category: Any = Warning, module: Any = "") -> None:
    # "error" would need the floating-point warnings, which programs do not give.
    require_default("action", action, "ignore", "always", "default")
    if not _FILTERS.get():
        raise CompileError(
            "changing the warning filters for good is not supported", "Do it in `with catch_warnings():`."
        )
    current_trace().allow_change(_FILTERS.get()[-1], "the warning filters")
    _FILTERS.get()[-1].append((action, message, category, module))


@implements(warnings.warn, takes_mixed=True)
def warn(message: Any, category: Any = None, stacklevel: Any = 1) -> None:
    """A program has no stack, so at any `stacklevel` the warning names the line of this call."""
    frame = inspect.currentframe()
    while frame is not None and not is_user_frame(frame):
        frame = frame.f_back
    assert frame is not None
    try:
        where = frame.f_code.co_filename, frame.f_lineno, frame.f_globals["__name__"]
    except KeyError:
        where = frame.f_code.co_filename, frame.f_lineno, "<string>"
    filters = [entry for entries in _FILTERS.get() for entry in entries]
    registry: dict[Any, Any] = {}

    def give(message: Any) -> None:
        with warnings.catch_warnings() if filters else contextlib.nullcontext():
            for entry in filters:
                warnings.filterwarnings(*entry)
            warnings.warn_explicit(message, category or UserWarning, *where, registry)

    Deferred(give, message).emit()
