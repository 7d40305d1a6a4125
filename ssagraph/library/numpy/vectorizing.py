"""`np.vectorize`, as one loop over the elements."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence

import numpy as np

from ssagraph.errors import CompileError
from ssagraph.ir import Type
from ssagraph.ops import sizes
from ssagraph.ops.broadcasting import common_shape
from ssagraph.ops.checks import ensure
from ssagraph.ops.shapes import reshape, zeros
from ssagraph.trace.arrays.handles import Array, wrap
from ssagraph.trace.boundary.outside import CURRENT_OUTSIDE
from ssagraph.trace.flow.iteration import range_
from ssagraph.trace.flow.loops import run_for
from ssagraph.trace.language.attributes import attr
from ssagraph.trace.language.calls import call
from ssagraph.trace.objects.typing import ArrayLike, DTypeLike, IntLike, Numeric
from ssagraph.trace.rules import RESOLVERS, Rule
from ssagraph.trace.state.context import current_trace
from ssagraph.trace.values.indexing import set_item
from ssagraph.trace.values.operands import as_array, as_dtype, wrap_shape

from ..traced_numpy import xp

_WAY_OUT = "Write the loop."


def vectorize(pyfunc: Callable[..., object], otypes: Sequence[DTypeLike] | None = None) -> Rule:
    return Rule("a vectorized function", functools.partial(_apply, pyfunc, otypes))


def _apply(
    function: Callable[..., object], otypes: Sequence[DTypeLike] | None, /, *args: ArrayLike
) -> Numeric:
    if not args or (otypes is not None and len(otypes) != 1):
        raise CompileError("np.vectorize is supported only from arrays to one array", _WAY_OUT)
    shape = common_shape([as_array(x).sizes for x in args])
    count = sizes.product(shape)
    vectors = [Array.new(reshape(xp.broadcast_to(x, wrap_shape(shape)).read(), (count,))) for x in args]
    if otypes is None:
        # NumPy finds the dtype by one more call, which gets NumPy's scalars where the others get Python's.
        ensure(sizes.is_at_most(1, count), ValueError, "cannot call `vectorize` on size 0 inputs")
        first = as_array(call(function, *[vector[0] for vector in vectors]))
        if first.sizes:
            raise CompileError("a vectorized function must return one number", _WAY_OUT)
        otypes = [first.type.dtype]
    result = Array.new(zeros(Type(as_dtype(otypes[0]), (count,))))

    def step(k: IntLike) -> None:
        set_item(result, k, call(function, *[call(attr(vector[k], "item")) for vector in vectors]))

    run_for(range_(wrap(count)), step)
    return Array.new(reshape(result.read(), shape), "C" if len(shape) < 2 else None)


def _resolve(function: object) -> Rule | None:
    """For the class, and for an instance that was made outside."""
    if function is np.vectorize:
        return Rule("np.vectorize", vectorize)
    if type(function) is not np.vectorize:
        return None
    fetch = functools.partial(CURRENT_OUTSIDE.get().fetch, current_trace().guards.root(function), getattr)
    if fetch("signature") or fetch("excluded") or fetch("cache"):
        raise CompileError("np.vectorize with `signature`, `excluded` or `cache` is not supported", _WAY_OUT)
    return vectorize(fetch("pyfunc"), fetch("otypes"))


RESOLVERS.append(_resolve)
