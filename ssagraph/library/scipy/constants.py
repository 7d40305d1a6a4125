"""`scipy.constants`. What its table holds under a name is a value from outside."""

from __future__ import annotations

import sys
from collections.abc import Callable

from ssagraph.errors import CompileError
from ssagraph.trace.boundary.outside import CURRENT_OUTSIDE
from ssagraph.trace.rules import RESOLVERS, Rule
from ssagraph.trace.state.context import current_trace


def _resolve(function: object) -> Rule | None:
    module = sys.modules.get("scipy.constants")
    if not any(function is getattr(module, name, None) for name in ("value", "unit", "precision")):
        return None

    def rule(key: object) -> object:
        if type(key) is not str:
            raise CompileError("the name of a constant must be a fixed string", "Look it up in each branch.")
        return CURRENT_OUTSIDE.get().fetch(current_trace().guards.root(function), _look_up, key)

    return Rule("scipy.constants", rule)


def _look_up(function: Callable[[str], object], key: str) -> object:
    return function(key)


RESOLVERS.append(_resolve)
