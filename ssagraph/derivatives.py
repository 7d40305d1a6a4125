"""`grad` and `value_and_grad`."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, overload

from ssagraph.errors import CompileError
from ssagraph.static_function import StaticFunction, static_function
from ssagraph.tensor.core import Tensor
from ssagraph.tensor.gradients import tensor_grad
from ssagraph.trace.gradient import trace_gradient
from ssagraph.trace.rules import implements


@overload
def grad(
    fn: Callable[..., Any], argnums: int | Sequence[int] = 0, has_aux: bool = False
) -> StaticFunction: ...
@overload
def grad(outputs: Any, inputs: Any, *args: Any, **kwargs: Any) -> Any: ...
def grad(*args: Any, **kwargs: Any) -> Any:
    """`grad(fn, argnums=0, has_aux=False)`: the gradient of a function with a real scalar result.

    A gradient has the structure, shape and dtype of its argument; a complex one is dL/dRe + i dL/dIm.
    With `has_aux`, `fn` returns `(value, aux)` and the result is `(gradient, aux)`.
    Nothing is written to the arguments, even if `fn` writes to them.

    Given Tensors, this is Paddle's `grad(outputs, inputs, grad_outputs=None, retain_graph=None, ...)`.
    """
    of_tensors = "outputs" in kwargs or (args and isinstance(args[0], (Tensor, list, tuple)))
    return tensor_grad(*args, **kwargs) if of_tensors else _function_grad(*args, **kwargs)


def _function_grad(fn: Any, argnums: int | Sequence[int] = 0, has_aux: bool = False) -> StaticFunction:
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
    if isinstance(fn, (Tensor, list, tuple)):
        raise CompileError("in a compiled function, grad takes a function", "Write grad(f)(x).")
    try:
        argnums = (
            tuple(map(operator.index, argnums)) if isinstance(argnums, Sequence) else operator.index(argnums)
        )
    except TypeError:
        raise TypeError(f"argnums must be an int or a sequence of ints, not {argnums!r}") from None
    return partial(trace_gradient, fn, argnums, bool(has_aux), with_value)


implements(grad)(partial(_gradient, with_value=False))
implements(value_and_grad)(partial(_gradient, with_value=True))
