"""Reductions, sorting and searching. An `axis` of None or [] means all axes."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from ssagraph.trace.objects.typing import DTypeLike
from ssagraph.trace.values.operands import as_array

from . import arithmetic, creation, shapes
from .core import Tensor, as_ints, numpy_call, numpy_rule, run_one, run_pure
from .typing import Ints

__all__ = [
    "all",
    "allclose",
    "any",
    "argmax",
    "argmin",
    "argsort",
    "cumsum",
    "equal_all",
    "logsumexp",
    "max",
    "mean",
    "min",
    "nonzero",
    "norm",
    "prod",
    "sort",
    "std",
    "sum",
    "var",
]


def _reduce(
    function: Callable[..., object], x: Tensor, axis: Ints | None, keepdim: bool, **options: object
) -> Tensor:
    axes = None if axis is None or (given := as_ints(axis)) == () else given
    return run_pure(_rule(function, *options), x, axes, keepdim, *options.values())


@functools.cache
def _rule(function: Callable[..., object], *names: str) -> Callable[..., object]:
    rule = numpy_rule(function)
    return lambda x, axes, keepdim, *values: rule(
        x, axis=axes, keepdims=keepdim, **dict(zip(names, values, strict=True))
    )


def sum(
    x: Tensor,
    axis: Ints | None = None,
    dtype: DTypeLike | None = None,
    keepdim: bool = False,
    name: str | None = None,
) -> Tensor:
    """The sum along `axis`, or of all elements."""
    return _reduce(np.sum, x, axis, keepdim, dtype=dtype)


def prod(
    x: Tensor,
    axis: Ints | None = None,
    keepdim: bool = False,
    dtype: DTypeLike | None = None,
    name: str | None = None,
) -> Tensor:
    """The product along `axis`, or of all elements."""
    return _reduce(np.prod, x, axis, keepdim, dtype=dtype)


def mean(x: Tensor, axis: Ints | None = None, keepdim: bool = False, name: str | None = None) -> Tensor:
    """The mean along `axis`, or of all elements."""
    return _reduce(np.mean, x, axis, keepdim)


def max(x: Tensor, axis: Ints | None = None, keepdim: bool = False, name: str | None = None) -> Tensor:
    """The largest element along `axis`, or of all."""
    return _reduce(np.max, x, axis, keepdim)


def min(x: Tensor, axis: Ints | None = None, keepdim: bool = False, name: str | None = None) -> Tensor:
    """The smallest element along `axis`, or of all."""
    return _reduce(np.min, x, axis, keepdim)


def all(x: Tensor, axis: Ints | None = None, keepdim: bool = False, name: str | None = None) -> Tensor:
    """Whether every element is true, along `axis` or in all."""
    return _reduce(np.all, x, axis, keepdim)


def any(x: Tensor, axis: Ints | None = None, keepdim: bool = False, name: str | None = None) -> Tensor:
    """Whether some element is true, along `axis` or in all."""
    return _reduce(np.any, x, axis, keepdim)


def argmax(
    x: Tensor,
    axis: Ints | None = None,
    keepdim: bool = False,
    dtype: DTypeLike = "int64",
    name: str | None = None,
) -> Tensor:
    """The position of the first largest element along `axis`, or in the flattened tensor."""
    return arithmetic.cast(_reduce(np.argmax, x, axis, keepdim), dtype)


def argmin(
    x: Tensor,
    axis: Ints | None = None,
    keepdim: bool = False,
    dtype: DTypeLike = "int64",
    name: str | None = None,
) -> Tensor:
    """The position of the first smallest element along `axis`, or in the flattened tensor."""
    return arithmetic.cast(_reduce(np.argmin, x, axis, keepdim), dtype)


def var(
    x: Tensor, axis: Ints | None = None, unbiased: bool = True, keepdim: bool = False, name: str | None = None
) -> Tensor:
    """The variance. If `unbiased`, the divisor is one less than the count."""
    return _reduce(np.var, x, axis, keepdim, ddof=int(unbiased))


def std(
    x: Tensor, axis: Ints | None = None, unbiased: bool = True, keepdim: bool = False, name: str | None = None
) -> Tensor:
    """The square root of `var`."""
    return arithmetic.sqrt(var(x, axis, unbiased, keepdim))


def norm(
    x: Tensor,
    p: float | str | None = None,
    axis: Ints | None = None,
    keepdim: bool = False,
    name: str | None = None,
) -> Tensor:
    """Without an axis, the norm of all the elements as one vector."""
    if axis is None and p not in (None, "fro", 2):
        flat = numpy_call(np.linalg.norm, numpy_call(np.ravel, x), p)
        return numpy_call(np.reshape, flat, [1] * x.ndim) if keepdim else flat
    is_euclidean = axis is None or p == "fro"
    return _reduce(np.linalg.norm, x, axis, keepdim, ord=None if is_euclidean else p)


def logsumexp(x: Tensor, axis: Ints | None = None, keepdim: bool = False, name: str | None = None) -> Tensor:
    """`log(sum(exp(x)))`, without overflow."""
    # The shift cancels, so no gradient needs to pass through it.
    peak = max(x, axis, keepdim=True).detach()
    shift = arithmetic.where(arithmetic.isfinite(peak), peak, 0.0)
    total = sum(arithmetic.exp(arithmetic.subtract(x, shift)), axis, keepdim=keepdim)
    return arithmetic.add(arithmetic.log(total), sum(shift, axis, keepdim=keepdim))


def cumsum(
    x: Tensor, axis: Ints | None = None, dtype: DTypeLike | None = None, name: str | None = None
) -> Tensor:
    """Running totals along `axis`, or of the flattened tensor."""
    return numpy_call(np.cumsum, x, as_ints(axis), dtype)


def allclose(x: Tensor, y: Tensor, rtol: float = 1e-5, atol: float = 1e-8, name: str | None = None) -> Tensor:
    """Whether `isclose` holds everywhere."""
    return all(numpy_call(np.isclose, x, y, rtol, atol))


def equal_all(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    """Whether the shapes and all elements are equal."""
    return run_one(lambda a, b: as_array(numpy_rule(np.array_equal)(a, b)), x, y)


def argsort(
    x: Tensor, axis: int = -1, descending: bool = False, stable: bool = False, name: str | None = None
) -> Tensor:
    """Equal elements always keep their order."""
    axis = as_ints(axis)
    if not descending:
        return numpy_call(np.argsort, x, axis, kind="stable")
    # Negating would not do for unsigned integers, or for the least signed one.
    from_end = argsort(shapes.flip(x, axis), axis)
    last = arithmetic.subtract(creation.shape(x)[axis], 1)
    return arithmetic.subtract(last, shapes.flip(from_end, axis))


def sort(
    x: Tensor, axis: int = -1, descending: bool = False, stable: bool = False, name: str | None = None
) -> Tensor:
    """A copy, sorted along `axis`."""
    return numpy_call(np.take_along_axis, x, argsort(x, axis, descending), as_ints(axis))


def nonzero(x: Tensor, as_tuple: bool = False) -> Any:
    """A row for each element that is not zero, with its position; or `as_tuple`, a vector for each axis."""
    return numpy_call(np.nonzero if as_tuple else np.argwhere, x)
