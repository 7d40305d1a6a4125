"""`grad` and `value_and_grad`."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from ssagraph.static_function import StaticFunction, static_function
from ssagraph.trace.gradient import trace_gradient
from ssagraph.trace.rules import implements


def grad(fn: Callable[..., Any], argnums: int | Sequence[int] = 0, has_aux: bool = False) -> StaticFunction:
    """The gradient of a function with a real scalar result, with respect to the arguments at `argnums`.

    A gradient has the structure, shape and dtype of its argument; a complex one is dL/dRe + i dL/dIm.
    With `has_aux`, `fn` returns `(value, aux)` and the result is `(gradient, aux)`.
    Nothing is written to the arguments, even if `fn` writes to them.
    """
    return _compiled(fn, argnums, has_aux, with_value=False)


def value_and_grad(
    fn: Callable[..., Any], argnums: int | Sequence[int] = 0, has_aux: bool = False
) -> StaticFunction:
    """Like `grad`, but gives `(value, gradient)`, or with `has_aux` `((value, aux), gradient)`."""
    return _compiled(fn, argnums, has_aux, with_value=True)


def _compiled(fn: Callable[..., Any], argnums: Any, has_aux: bool, *, with_value: bool) -> StaticFunction:
    static = static_function(fn)
    gradient = _gradient(static.callee, argnums, has_aux, with_value=with_value)
    return StaticFunction(gradient, static._original, static._backend, static._input_spec)


def _gradient(fn: Any, argnums: Any = 0, has_aux: bool = False, *, with_value: bool) -> Callable[..., Any]:
    try:
        argnums = (
            tuple(map(operator.index, argnums)) if isinstance(argnums, Sequence) else operator.index(argnums)
        )
    except TypeError:
        raise TypeError(f"argnums must be an int or a sequence of ints, not {argnums!r}") from None
    return partial(trace_gradient, fn, argnums, bool(has_aux), with_value)


implements(grad)(partial(_gradient, with_value=False))
implements(value_and_grad)(partial(_gradient, with_value=True))
