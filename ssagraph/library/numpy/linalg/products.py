"""The products of `numpy.linalg`. Most are NumPy's own, on the last axes."""

from __future__ import annotations

import functools
from collections.abc import Iterable

import numpy as np

from ssagraph.ops import sizes
from ssagraph.ops.checks import ensure
from ssagraph.trace.objects.typing import ArrayLike, IntLike, Numeric, Out
from ssagraph.trace.rules import implements
from ssagraph.trace.values.operands import as_array, as_axis

from ...traced_numpy import xp

# Stands in for a run-time size when the order of products is chosen.
_TYPICAL_SIZE = 100

implements(np.linalg.matmul)(lambda x1, x2, /: xp.matmul(x1, x2))
implements(np.linalg.matrix_transpose)(lambda x, /: xp.matrix_transpose(x))
implements(np.linalg.tensordot)(lambda x1, x2, /, *, axes=2: xp.tensordot(x1, x2, axes))
implements(np.linalg.vecdot)(lambda x1, x2, /, *, axis=-1: xp.vecdot(x1, x2, axis=axis))
implements(np.linalg.diagonal)(lambda x, /, *, offset=0: xp.diagonal(x, offset, -2, -1))
implements(np.linalg.trace)(lambda x, /, *, offset=0, dtype=None: xp.trace(x, offset, -2, -1, dtype))


@implements(np.linalg.outer)
def outer(x1: ArrayLike, x2: ArrayLike, /) -> Numeric:
    if any(len(as_array(x).sizes) != 1 for x in (x1, x2)):
        raise ValueError("Input arrays must be one-dimensional")
    return xp.outer(x1, x2)


@implements(np.linalg.cross)
def cross(x1: ArrayLike, x2: ArrayLike, /, *, axis: IntLike = -1) -> Numeric:
    for x in map(as_array, (x1, x2)):
        is_spatial = sizes.is_equal(x.sizes[as_axis(axis, len(x.sizes))], 3)
        ensure(is_spatial, ValueError, "Both input arrays must be (arrays of) 3-dimensional vectors")
    return xp.cross(x1, x2, axis=axis)


@implements(np.linalg.multi_dot)
def multi_dot(arrays: Iterable[ArrayLike], *, out: Out = None) -> Numeric:
    factors = [as_array(x) for x in arrays]
    if len(factors) < 2:
        raise ValueError("Expecting at least two arrays.")
    if len(factors) == 2:
        return xp.dot(*factors) if out is None else xp.dot(*factors, out=out)
    ranks = [len(x.sizes) for x in factors]
    if set(ranks[1:-1]) != {2} or not set(ranks) <= {1, 2}:
        raise np.linalg.LinAlgError("Array must be two-dimensional")
    edges = [(1, *factors[0].sizes)[-2], *(x.sizes[0] for x in factors[1:]), (*factors[-1].sizes, 1)[1]]
    lengths = [size if isinstance(size, int) else _TYPICAL_SIZE for size in edges]

    @functools.cache
    def cheapest(start: int, stop: int) -> tuple[int, int]:
        """The cost of the product of these factors, and where to split it."""
        costs = [
            (cheapest(start, k)[0] + cheapest(k, stop)[0] + lengths[start] * lengths[k] * lengths[stop], k)
            for k in range(start + 1, stop)
        ]
        return min(costs, default=(0, start))

    def multiply(start: int, stop: int, out: Out = None) -> Numeric:
        if stop - start == 1:
            return factors[start]
        split = cheapest(start, stop)[1]
        halves = multiply(start, split), multiply(split, stop)
        return xp.dot(*halves) if out is None else xp.dot(*halves, out=out)

    if out is None:
        return multiply(0, len(factors))
    # `out` is a matrix even where the result is a vector or a number.
    factors[0] = xp.atleast_2d(factors[0])
    factors[-1] = xp.transpose(xp.atleast_2d(xp.transpose(factors[-1])))
    product = multiply(0, len(factors), out)
    return product if 1 not in ranks else product[0, 0] if ranks[0] == ranks[-1] else xp.ravel(product)
