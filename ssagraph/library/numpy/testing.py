"""The assertions of `numpy.testing` about values. NumPy makes them at run time, in its own words."""

from __future__ import annotations

import re
from collections.abc import Callable

from ssagraph.trace.objects.library_code import name_of
from ssagraph.trace.rules import RESOLVERS, Rule
from ssagraph.trace.values.text import Deferred

_ASSERTIONS = re.compile(r"numpy\.testing\..*assert_(allclose|\w*equal|array_less|)")


def _resolve(function: Callable[..., object]) -> Rule | None:
    def assertion(*args: object, **kwargs: object) -> None:
        Deferred(function, *args, **kwargs).emit()

    is_assertion = _ASSERTIONS.fullmatch(name_of(function))
    return Rule(function.__name__, assertion, takes_mixed=True) if is_assertion else None


RESOLVERS.append(_resolve)
