"""`grad` and `value_and_grad`."""

from __future__ import annotations

from collections.abc import Callable

from ssagraph.ir import type_of
from ssagraph.trace.arrays.handles import unboxed
from ssagraph.trace.language.calls import python_type
from ssagraph.trace.language.trees import is_leaf
from ssagraph.trace.objects.typing import Axes, IntLike
from ssagraph.trace.state.known import known
from ssagraph.transforms.autodiff import differentiate
from ssagraph.transforms.autodiff.checkpoints import differentiate_within

from .staging import Differentiated, leaf_operand, transform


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
    staged = Differentiated(function, argnums, has_aux, args, kwargs, _require_real_scalar)
    region, primals = staged.region, staged.primals
    seeds = [None if k else type_of(result).scalar(1) for k, result in enumerate(region.results)]
    if limit is None:
        results, gradients = differentiate(region, primals, seeds)
    else:
        results, gradients = differentiate_within(known(limit, "memory_limit"), region, primals, seeds)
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
