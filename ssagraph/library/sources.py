"""Traces the Python source of a function of NumPy or SciPy, as if it were the user's."""

from __future__ import annotations

import re
from collections.abc import Callable
from types import FunctionType

from ssagraph.errors import CompileError
from ssagraph.trace.flow.failures import is_ours
from ssagraph.trace.language.calls import call_rewritten
from ssagraph.trace.state.context import is_tracing

# Solvers are left out, since the derivative of their steps is not that of what they solve for.
_TRACED_MODULES = re.compile(
    r"numpy(?!\.(random|ma|testing)\b)(\..*)?"
    r"|scipy\.(?!optimize|sparse|differentiate|integrate\._(ivp|bvp|ode|quad(pack|_vec)|tanhsinh|cubature)).*"
)
# What is traced in place of a source that cannot be, or whose derivative would be wrong at some points.
SUBSTITUTES: dict[object, Callable[..., object]] = {}


def source_of(function: object) -> FunctionType | None:
    """The Python function behind one of NumPy's or SciPy's, if there is one that may be traced."""
    source = getattr(function, "_implementation", function)
    is_traced = isinstance(source, FunctionType) and _TRACED_MODULES.fullmatch(
        source.__globals__.get("__name__", "")
    )
    return source if is_traced else None  # type: ignore[return-value]


def call_source(function: Callable[..., object], /, *args: object, **kwargs: object) -> object:
    if function in SUBSTITUTES:
        return SUBSTITUTES[function](*args, **kwargs)
    source = source_of(function)
    assert source is not None
    if not is_tracing():
        raise CompileError(f"{source.__name__} of a Tensor has no rule", "Call it under to_static.")
    try:
        return call_rewritten(source, *args, **kwargs)
    except (AttributeError, NameError, ImportError) as error:
        if is_ours(error):
            raise
        # A library does not make such mistakes, so it has asked a stand-in for something that it lacks.
        cause = f"this call of {source.__name__} is not supported ({error})"
        raise CompileError(cause, "Write it with the functions in docs/supported.md.") from None
