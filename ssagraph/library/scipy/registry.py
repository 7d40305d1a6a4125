"""Rules for SciPy, kept by name so that it is never imported for them."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence

from ssagraph.ir.references import lookup, name_of
from ssagraph.trace.rules import RESOLVERS, F, Rule

from ..opaque import opaque

SCIPY: dict[str, Callable[..., object]] = {}


class Uncovered(Exception):
    """A rule does not cover this call. SciPy then runs it, and there is no derivative."""


def implements_scipy(*names: str) -> Callable[[F], F]:
    """Register the decorated function for these names. An option that it lacks leaves the call to SciPy."""

    def register(implementation: F) -> F:
        SCIPY.update({f"scipy.{name}": implementation for name in names})
        return implementation

    return register


def covered_if(condition: object) -> None:
    if not condition:
        raise Uncovered


def _resolve(function: object) -> Rule | None:
    name = name_of(function)
    if name not in SCIPY or lookup(name) is not function:
        return None

    def rule(*args: object, **kwargs: object) -> object:
        try:
            covered_if(_accepts(SCIPY[name], args, kwargs))
            return SCIPY[name](*args, **kwargs)
        except Uncovered:
            return opaque(function, *args, **kwargs)

    return Rule(name, rule, original=function)


def _accepts(
    implementation: Callable[..., object], args: Sequence[object], kwargs: Mapping[str, object]
) -> bool:
    try:
        inspect.signature(implementation).bind(*args, **kwargs)
    except TypeError:
        return False
    return True


RESOLVERS.append(_resolve)
