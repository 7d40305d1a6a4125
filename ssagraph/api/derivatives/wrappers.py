"""The transformations that take a function and give a compiled one."""

from __future__ import annotations

import numbers
import operator
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, overload

from ssagraph.trace.rules import implements
from ssagraph.trace.state.known import known
from ssagraph.trace.transforms.gradient import trace_gradient
from ssagraph.trace.transforms.linear import trace_jacobian
from ssagraph.trace.transforms.mapping import trace_map

from ..frameworks import FRAMEWORKS
from ..static_function import P, StaticFunction, definition_of

ArgNums = int | Sequence[int]
# More than any machine has, and far from the end of the range of an int.
_ALL_MEMORY = 2**53


@overload
def grad(
    fn: Callable[P, object], argnums: ArgNums = 0, has_aux: bool = False, memory_limit: float | None = None
) -> StaticFunction[P, Any]: ...
@overload
def grad(outputs: object, inputs: object, *args: object, **kwargs: object) -> Any: ...
def grad(*args: object, **kwargs: object) -> Any:
    """`grad(fn, argnums=0, has_aux=False, memory_limit=None)`: the gradient of a real scalar function.

    A gradient has the structure, shape and dtype of its argument; a complex one is dL/dRe + i dL/dIm.
    With `has_aux`, `fn` returns `(value, aux)` and the result is `(gradient, aux)`.
    Nothing is written to the arguments, even if `fn` writes to them.
    With `memory_limit`, loops are run again from checkpoints, to store no more than that many bytes.

    Given Tensors, this is Paddle's `grad(outputs, inputs, grad_outputs=None, retain_graph=None, ...)`.
    """
    return (_framework_grad(args, kwargs) or partial(compiled, _grad))(*args, **kwargs)


def value_and_grad(
    fn: Callable[P, object], argnums: ArgNums = 0, has_aux: bool = False, memory_limit: float | None = None
) -> StaticFunction[P, Any]:
    """Like `grad`, but gives `(value, gradient)`, or with `has_aux` `((value, aux), gradient)`."""
    return compiled(_value_and_grad, fn, argnums, has_aux, memory_limit)


def jacobian(
    fn: Callable[P, object], argnums: ArgNums = 0, has_aux: bool = False, holomorphic: bool = False
) -> StaticFunction[P, Any]:
    """All first derivatives, in forward or reverse mode, whichever takes fewer sweeps.

    For each array of the result there is a tree like the argument. An array in that has the axes of the
    result and then those of the argument. A complex function of complex numbers needs `holomorphic`.
    """
    return compiled(_jacobian, fn, argnums, has_aux, holomorphic)


def hessian(
    fn: Callable[P, object], argnums: ArgNums = 0, has_aux: bool = False, holomorphic: bool = False
) -> StaticFunction[P, Any]:
    """All second derivatives: the `jacobian` of the `jacobian`."""
    return compiled(_hessian, fn, argnums, has_aux, holomorphic)


def vmap(
    fn: Callable[..., object], in_axes: object = 0, out_axes: object = 0, *, axis_size: int | None = None
) -> StaticFunction[..., Any]:
    """`fn` for each item along an axis of its arguments, with the results stacked along an axis.

    `in_axes` is an int, None for what all items share, or a tree of these with an entry per argument.
    `out_axes` is the like for the result. Keyword arguments are mapped along their first axis.
    """
    callee, original, backend, _ = definition_of(fn)
    # The function's own input_spec describes a single item.
    return StaticFunction(_vmap(callee, in_axes, out_axes, axis_size=axis_size), original, backend)


def compiled(
    transform: Callable[..., Callable[..., object]],
    /,
    fn: Callable[P, object],
    *args: object,
    **kwargs: object,
) -> StaticFunction[P, Any]:
    """`transform(fn, ...)`, which is for use in a trace, as a function with the back end of `fn`."""
    definition = definition_of(fn)
    return StaticFunction(*definition._replace(callee=transform(definition.callee, *args, **kwargs)))


def _framework_grad(args: Sequence[object], kwargs: Mapping[str, object]) -> Callable[..., object] | None:
    return next(filter(None, (framework.own_grad(args, kwargs) for framework in FRAMEWORKS)), None)


@implements(grad)
def _traced_grad(*args: object, **kwargs: object) -> object:
    chosen: Callable[..., object] = _framework_grad(args, kwargs) or _grad
    return chosen(*args, **kwargs)


def _grad(
    fn: Callable[..., object], argnums: ArgNums = 0, has_aux: bool = False, memory_limit: float | None = None
) -> Callable[..., object]:
    return partial(trace_gradient, fn, _argnums(argnums), bool(has_aux), _bytes(memory_limit), False)


@implements(value_and_grad)
def _value_and_grad(
    fn: Callable[..., object], argnums: ArgNums = 0, has_aux: bool = False, memory_limit: float | None = None
) -> Callable[..., object]:
    return partial(trace_gradient, fn, _argnums(argnums), bool(has_aux), _bytes(memory_limit), True)


@implements(jacobian)
def _jacobian(
    fn: Callable[..., object], argnums: ArgNums = 0, has_aux: bool = False, holomorphic: bool = False
) -> Callable[..., object]:
    return partial(trace_jacobian, fn, _argnums(argnums), bool(has_aux), bool(holomorphic))


@implements(hessian)
def _hessian(
    fn: Callable[..., object], argnums: ArgNums = 0, has_aux: bool = False, holomorphic: bool = False
) -> Callable[..., object]:
    return _jacobian(_jacobian(fn, argnums, has_aux, holomorphic), argnums, has_aux, holomorphic)


@implements(vmap)
def _vmap(
    fn: Callable[..., object], in_axes: object = 0, out_axes: object = 0, *, axis_size: int | None = None
) -> Callable[..., object]:
    return partial(trace_map, fn, in_axes, out_axes, axis_size)


def _argnums(argnums: ArgNums) -> int | tuple[int, ...]:
    try:
        return (
            tuple(map(operator.index, argnums)) if isinstance(argnums, Sequence) else operator.index(argnums)
        )
    except TypeError:
        raise TypeError(f"argnums must be an int or a sequence of ints, not {argnums!r}") from None


def _bytes(limit: float | None) -> int | None:
    if limit is None:
        return None
    limit = known(limit, "memory_limit")
    if isinstance(limit, bool) or not isinstance(limit, numbers.Real):
        raise TypeError(f"memory_limit must be a number of bytes, not {limit!r}")
    if not float(limit) > 0:
        raise ValueError(f"memory_limit must be more than 0 bytes, not {limit}")
    return int(min(float(limit), _ALL_MEMORY))
