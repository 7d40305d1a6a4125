"""`np.errstate`, `np.seterr` and `np.geterr`."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from ssagraph.errors import CompileError
from ssagraph.library.stdlib.contextlib import Manager
from ssagraph.trace.boundary.outside import CURRENT_OUTSIDE
from ssagraph.trace.language.calls import call
from ssagraph.trace.language.mutation import fresh, prepare_change
from ssagraph.trace.rules import RESOLVERS, Rule, implements
from ssagraph.trace.state.context import current_trace
from ssagraph.trace.state.float_errors import CALLER, MODES, guard_all_modes

T = TypeVar("T")

_KINDS = "divide", "over", "under", "invalid"


def _changes(
    all: Any = None, divide: Any = None, over: Any = None, under: Any = None, invalid: Any = None
) -> dict[str, Any]:
    given = zip(_KINDS, (divide, over, under, invalid), strict=True)
    changes = {kind: all if mode is None else mode for kind, mode in given}
    return {kind: str(mode) for kind, mode in changes.items() if mode is not None}


def _present() -> dict[str, Any]:
    if not MODES.get():
        raise CompileError("NumPy's error modes cannot be used here", "Set them outside.")
    return MODES.get()[-1]


@implements(np.geterr)
def geterr() -> object:
    guard_all_modes(current_trace().guards)
    return fresh(dict(_present()))


@implements(np.seterr)
def seterr(*args: object, **kwargs: object) -> object:
    before, modes, changes, trace = geterr(), _present(), _changes(*args, **kwargs), current_trace()
    np.seterr(**changes)  # It checks them, and Python's own arithmetic on constants obeys them.
    if len(MODES.get()) == 1:
        CURRENT_OUTSIDE.get().origins[id(modes)] = trace.guards.root(CALLER)
        trace.note_outside(modes)
    prepare_change(modes)
    modes.update(changes)
    return before


@implements(np.errstate)
def errstate(
    *,
    all: object = None,
    divide: object = None,
    over: object = None,
    under: object = None,
    invalid: object = None,
) -> Manager:
    changes = _changes(all, divide, over, under, invalid)
    return Manager(lambda body: _under(changes, body, None))


def _under(changes: dict[str, Any], function: Callable[..., T], /, *args: object, **kwargs: object) -> T:
    token = MODES.set((*MODES.get(), fresh(_present() | changes)))
    try:
        with np.errstate(**changes):
            return function(*args, **kwargs)
    finally:
        MODES.reset(token)


def _decorated(function: object) -> Rule | None:
    if not inspect.isfunction(function) or not function.__code__.co_qualname.startswith("errstate.__call__"):
        return None
    state = inspect.getclosurevars(function).nonlocals["self"]
    changes = _changes(**{kind: getattr(state, f"_{kind}") for kind in ("all", *_KINDS)})
    wrapped = inspect.unwrap(function, stop=lambda inner: inner is not function)
    return Rule("np.errstate", functools.partial(_under, changes, call, wrapped), takes_mixed=True)


RESOLVERS.append(_decorated)
