"""`inspect.signature` of a function from outside. What it says is a value from outside too."""

from __future__ import annotations

import inspect
from collections.abc import Callable

from ssagraph.errors import CompileError
from ssagraph.trace.boundary.outside import CURRENT_OUTSIDE
from ssagraph.trace.objects.standins import Function, Instance
from ssagraph.trace.rules import OBJECTS, implements
from ssagraph.trace.state.context import current_trace


@implements(inspect.signature)
def signature(function: object, /) -> object:
    if not isinstance(function, Function):
        raise CompileError(
            "inspect.signature is supported only for a function that is defined outside the compiled one",
            "Call it outside, and pass in what you need.",
        )
    return CURRENT_OUTSIDE.get().fetch(current_trace().guards.root(function.pin()), _signature, None)


def _attribute(instance: Instance, name: str) -> object:
    if instance.read is None or name.startswith("_"):
        raise CompileError(f"`{name}` of a signature or a parameter is not supported", "Use its attributes.")
    return CURRENT_OUTSIDE.get().fetch(instance.read, _parameters if name == "parameters" else getattr, name)


def _signature(function: Callable[..., object], _: None) -> inspect.Signature:
    return inspect.signature(function)


def _parameters(signature: inspect.Signature, _: str) -> dict[str, inspect.Parameter]:
    return dict(signature.parameters)


OBJECTS[inspect.Signature] = OBJECTS[inspect.Parameter] = _attribute
