"""Sums over NumPy's arrays whose accuracy does not depend on the layout.

NumPy's own sum is pairwise only along the axis that is innermost in memory. Which one that is here says
nothing about which one it was in the user's program.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ssagraph.ir import Array

# So many terms may be added one after another, as they are in NumPy's pairwise sum.
LEAF = 16
# An array of more elements is summed in halves, which bounds the temporaries.
_LARGEST = 1 << 20
# The terms that BLAS adds up at a time for an element of a product with a vector.
_BLAS_BLOCK = 1024


def pairwise_sum(x: Array, axes: tuple[int, ...]) -> Any:
    """The sum of an array of floats over some axes, which are in order."""
    is_one_run = x.ndim == 1 or (x.flags.c_contiguous and axes[0] == x.ndim - len(axes))
    if is_one_run or math.prod([x.shape[axis] for axis in axes]) < 2 * LEAF or not x.size:
        return np.add.reduce(x, axes)
    inward = sorted((axis for axis in axes if x.shape[axis] > 1), key=lambda axis: -abs(x.strides[axis]))
    if x.size > _LARGEST and not (len(inward) == 1 and _is_innermost(x, *inward)):
        first, second = np.array_split(x, 2, inward[0])
        return pairwise_sum(first, axes) + pairwise_sum(second, axes)
    for axis in inward:
        x = _sum_along(x, axis, LEAF)
    return x.squeeze(axes)[()]


def blocked_matmul(a: Array, b: Array) -> Any:
    """`a @ b`. In one of the two layouts of a matrix, BLAS adds up its product with a vector term by term."""
    blocks, rest = divmod(a.shape[-1], _BLAS_BLOCK)
    if blocks < 2 or 1 not in (a.shape[-2], b.shape[-1]) or a.dtype.char not in "fdFD":
        return np.matmul(a, b)
    left = a[..., rest:].reshape(*a.shape[:-1], blocks, _BLAS_BLOCK).swapaxes(-2, -3)
    right = b[..., rest:, :].reshape(*b.shape[:-2], blocks, _BLAS_BLOCK, b.shape[-1])
    return pairwise_sum(left @ right, (a.ndim - 2,)) + a[..., :rest] @ b[..., :rest, :]


def _sum_along(x: Array, axis: int, leaf: int) -> Array:
    """Adds up so many terms at a time, and then those sums in pairs. It keeps the axis."""
    count, before = x.shape[axis], (slice(None),) * axis
    if count < 2 * LEAF or _is_innermost(x, axis):
        return np.add.reduce(x, axis, keepdims=True)
    leaves, rest = divmod(count, leaf)
    # Each leaf takes rows that lie far apart, so that NumPy's inner loop is long even if the rows are short.
    stacked = x[*before, rest:].reshape(*x.shape[:axis], leaf, leaves, *x.shape[axis + 1 :])
    sums = np.add.reduce(stacked, axis)
    if rest:
        sums[*before, :1] += np.add.reduce(x[*before, :rest], axis, keepdims=True)
    return _sum_along(sums, axis, 2)


def _is_innermost(x: Array, axis: int) -> bool:
    others = (abs(x.strides[other]) for other in range(x.ndim) if other != axis and x.shape[other] > 1)
    return bool(0 < abs(x.strides[axis]) < min(others, default=math.inf))
