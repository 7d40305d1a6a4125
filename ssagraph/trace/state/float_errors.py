"""NumPy's modes for floating-point errors where the trace stands: the caller's, then the function's."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import numpy as np
from numpy._core import umath

from .guards import Guards

# Programs give no floating-point warnings, so these two are alike to them.
QUIET = "ignore", "warn"
# The modes at the start of the call, and those of each `np.errstate` that the trace is inside.
MODES: ContextVar[tuple[dict[str, Any], ...]] = ContextVar("float modes", default=())
# Whether the function has changed the filters for good, so that a floating-point warning may be an error.
HAS_STRICT_FILTER: ContextVar[bool] = ContextVar("strict filter", default=False)

# Gives an object that changes whenever a mode does, far sooner than `np.geterr` gives the modes.
_state = umath._extobj_contextvar.get


class _Caller:
    """The modes of the running thread, as a mapping that the changes of a call are made in."""

    def __init__(self) -> None:
        self._last: tuple[object, dict[str, Any]] = None, {}

    def __setitem__(self, kind: str, mode: Any) -> None:
        np.seterr(**{kind: mode})

    def loud(self) -> dict[str, Any]:
        state, modes = self._last
        if state is not _state():
            modes = {kind: mode for kind, mode in np.geterr().items() if mode not in QUIET}
            self._last = _state(), modes
        return modes


CALLER = _Caller()


@contextmanager
def callers_modes(guards: Guards, *, are_obeyed: bool) -> Iterator[None]:
    """For a trace. A program relies on which of them are not quiet, unless it is one for a file."""
    read = guards.root(CALLER, "what np.errstate makes of errors")
    shortcut = "{0}() is {1} or {x}.loud() == {2}", _state, _state(), CALLER.loud()
    guards.relax(read, _Caller.loud, shortcut=shortcut)
    token = MODES.set((dict(np.geterr()) if are_obeyed else dict.fromkeys(np.geterr(), "ignore"),))
    strict = HAS_STRICT_FILTER.set(False)
    try:
        with np.errstate():
            yield
    finally:
        HAS_STRICT_FILTER.reset(strict)
        MODES.reset(token)


def guard_all_modes(guards: Guards) -> None:
    """For a function that tells "ignore" from "warn"."""
    if not guards.has_read(root := guards.root(CALLER), _all_modes, None):
        with np.errstate(**MODES.get()[0]):  # Nothing has changed those yet, but others may hold here.
            guards.read(root, _all_modes, None, "np.geterr()")


def _all_modes(_: object, __: None) -> str:
    return str(np.geterr())
