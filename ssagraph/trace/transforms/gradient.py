"""`grad` and `value_and_grad`."""

from __future__ import annotations

from collections.abc import Callable
from contextvars import ContextVar

from ssagraph.ir import current_builder, type_of
from ssagraph.trace.arrays.handles import unboxed
from ssagraph.trace.language.calls import call, python_type
from ssagraph.trace.language.trees import is_leaf
from ssagraph.trace.objects.typing import Axes, IntLike
from ssagraph.trace.rules import step
from ssagraph.trace.state.context import current_trace
from ssagraph.trace.state.known import known
from ssagraph.trace.state.observations import can_pause
from ssagraph.transforms.autodiff import differentiate
from ssagraph.transforms.autodiff.checkpoints import differentiate_to_fit, differentiate_within
from ssagraph.transforms.autodiff.tapes import claims_room

from .staging import Differentiated, leaf_operand, transform

_DEFAULT_LIMIT: ContextVar[IntLike | None] = ContextVar("default limit", default=None)


@step
def trace_within(
    limit: IntLike, function: Callable[..., object], /, *args: object, **kwargs: object
) -> object:
    """Call `function`, with this memory limit for each gradient in it that has none of its own."""
    current_trace().is_resumable = True
    token = _DEFAULT_LIMIT.set(limit)
    try:
        return call(function, *args, **kwargs)
    finally:
        _DEFAULT_LIMIT.reset(token)


@transform
def trace_gradient(
    function: Callable[..., object],
    argnums: Axes,
    has_aux: bool,
    limit: IntLike | None,
    with_value: bool,
    /,
    *args: object,
    **kwargs: object,
) -> object:
    hints, limit = current_trace().hints, _DEFAULT_LIMIT.get() if limit is None else limit
    # A stack of arguments and its adjoint would count toward a limit, which the arguments do not.
    may_roll, hints.may_roll = hints.may_roll, hints.may_roll and limit is None
    try:
        staged = Differentiated(function, argnums, has_aux, args, kwargs, _require_real_scalar)
    finally:
        hints.may_roll = may_roll
    region, primals = staged.region, staged.primals
    seeds = [None if k else type_of(result).scalar(1) for k, result in enumerate(region.results)]
    if limit is not None:
        results, gradients = differentiate_within(known(limit, "memory_limit"), region, primals, seeds)
    elif can_pause():
        results, gradients = differentiate_to_fit(region, primals, seeds, uses_results=with_value or has_aux)
        # A run that finds no room for its tapes is made again, and must not repeat its effects.
        current_trace().is_resumable |= any(map(claims_room, current_builder().scope.region.walk()))
    else:
        # The program may run on another machine.
        results, gradients = differentiate(region, primals, seeds)
    value, aux = staged.finish(results)
    gradient = staged.like_arguments(gradients)
    if with_value:
        return ((value, aux) if has_aux else value), gradient
    return (gradient, aux) if has_aux else gradient


def _require_real_scalar(value: object) -> None:
    value = unboxed(value)
    if not is_leaf(value):
        way_out = "To return more than that, pass has_aux=True."
        raise TypeError(
            f"a gradient needs a real scalar result, not a {python_type(value).__name__}. {way_out}"
        )
    type_ = type_of(leaf_operand(value))
    if type_.shape:
        raise TypeError(
            f"a gradient needs a real scalar result, not {type_}. Sum it, or use jacobian or vjp."
        )
    if type_.dtype.kind == "c":
        raise TypeError(
            f"a gradient needs a real scalar result, not {type_}. Take its real part, or use vjp."
        )
