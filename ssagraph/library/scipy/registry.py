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


def _resolve(function: Callable[..., object]) -> Rule | None:
    name = name_of(function)
    if name not in SCIPY or lookup(name) is not function:
        return None

    def rule(*args: object, **kwargs: object) -> object:
        try:
            options = kwargs if _accepts(SCIPY[name], args, kwargs) else _without_defaults(function, kwargs)
            covered_if(_accepts(SCIPY[name], args, options))
            return SCIPY[name](*args, **options)
        except Uncovered:
            return opaque(function, *args, **kwargs)

    return Rule(name, rule, original=function)


def _without_defaults(function: Callable[..., object], kwargs: Mapping[str, object]) -> dict[str, object]:
    """A wrapper often passes on every option, though most are as SciPy would have them anyway."""
    parameters = inspect.signature(function).parameters if inspect.isfunction(function) else {}

    def is_default(name: str, x: object) -> bool:
        is_plain = name in parameters and (x is None or type(x) in (bool, int, float, str))
        return is_plain and type(x) is type(parameters[name].default) and x == parameters[name].default

    return {name: x for name, x in kwargs.items() if not is_default(name, x)}


def _accepts(
    implementation: Callable[..., object], args: Sequence[object], kwargs: Mapping[str, object]
) -> bool:
    try:
        inspect.signature(implementation).bind(*args, **kwargs)
    except TypeError:
        return False
    return True


RESOLVERS.append(_resolve)
