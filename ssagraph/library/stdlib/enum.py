"""`enum`. Its members are constants."""

from __future__ import annotations

from enum import EnumType
from typing import Any

from ssagraph.trace.language.attributes import attr
from ssagraph.trace.language.calls import call
from ssagraph.trace.objects.library_code import is_library
from ssagraph.trace.rules import implements

from ..constants import evaluate, required


@implements(EnumType.__call__)
def member(kind: Any, /, *args: object, **kwargs: object) -> object:
    """`kind(value)` for an enum, whose own `_missing_` is traced."""
    given, options = required(kind.__name__, (args, kwargs))
    is_member = any(given[0] in (x, x.value) for x in kind.__members__.values())
    if is_member or is_library(kind._missing_.__func__):
        return evaluate(kind, given, options)
    if (found := call(attr(kind, "_missing_"), *given)) is None:
        raise ValueError(f"{given[0]!r} is not a valid {kind.__qualname__}")
    return found
