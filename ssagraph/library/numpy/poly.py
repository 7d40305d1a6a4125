"""Polynomials as vectors of coefficients, highest power first."""

from __future__ import annotations

from functools import partial

import numpy as np

from ssagraph.errors import CompileError
from ssagraph.ops import sizes
from ssagraph.ops.checks import ensure
from ssagraph.ops.shapes import iota
from ssagraph.trace.arrays.handles import Array, wrap
from ssagraph.trace.objects.typing import ArrayLike, BoolLike, IntLike, Numeric, RealLike
from ssagraph.trace.rules import implements
from ssagraph.trace.state.known import known
from ssagraph.trace.state.warning import warn_if
from ssagraph.trace.values.indexing import set_item
from ssagraph.trace.values.operands import as_array, operand, wrap_shape

from .calculus import convolve
from .creation import array, full, full_like
from .joining import concatenate
from .linalg.solvers import inv, lstsq
from .matrices import vander
from .rearranging import atleast_1d, transpose
from .reductions import argmax, sum_
from .trimming import PADDING, padded
from .ufuncs import apply, example, require_shape


@implements(np.polyval)
def polyval(p: ArrayLike, x: ArrayLike) -> Numeric:
    points = as_array(x)
    result: Numeric = full_like(points, 0)
    for coefficient in array(padded(p)):
        result = result * points + coefficient
    return result


def _aligned(ufunc: np.ufunc, a1: ArrayLike, a2: ArrayLike) -> Numeric:
    parts = atleast_1d(a1), atleast_1d(a2)
    size = sizes.larger(*(part.sizes[0] for part in parts))
    leading = [full(wrap(sizes.minus(size, part.sizes[0])), 0, part.type.dtype) for part in parts]
    return apply(ufunc, *map(concatenate, zip(leading, parts, strict=True)))


implements(np.polyadd)(partial(_aligned, np.add))
implements(np.polysub)(partial(_aligned, np.subtract))


def trimmed(a: ArrayLike, tolerance: float = 0) -> Array:
    """Without leading zeros, but with at least one coefficient."""
    x = array(a, ndmin=1)
    if PADDING.get():
        return x
    if not sizes.at_most(1, x.sizes[0]):
        x = concatenate([full(1, 0, x.type.dtype), x])
    return x[argmax(~(abs(x) <= tolerance) | (wrap(iota(x.sizes[0])) == wrap(x.sizes[0]) - 1)) :]


implements(np.polymul)(lambda a1, a2: convolve(trimmed(a1), trimmed(a2)))


@implements(np.polydiv)
def polydiv(u: ArrayLike, v: ArrayLike) -> tuple[Numeric, Numeric]:
    dtype = np.result_type(example(atleast_1d(u)), example(atleast_1d(v)), 0.0)
    rest, divisor = (as_array(array(p, dtype, ndmin=1) + 0.0) for p in (u, v))
    size, width = known(wrap_shape((*rest.sizes, *divisor.sizes)), "the degree of a polynomial")
    ensure(size > 0 and width > 0, IndexError, "index 0 is out of bounds for axis 0 with size 0")
    quotient = full(max(size - width + 1, 1), 0, dtype)
    for k in range(size - width + 1):
        set_item(quotient, k, rest[k] / divisor[0])
        set_item(rest, slice(k, k + width), rest[k : k + width] - quotient[k] * divisor)
    return quotient, trimmed(rest, tolerance=1e-8)


def _powers(p: Array) -> Numeric:
    return wrap(iota(p.sizes[0]))[::-1]


@implements(np.polyder)
def polyder(p: ArrayLike, m: IntLike = 1) -> Numeric:
    x, order = as_array(p), known(m, "the order of a derivative")
    ensure(order >= 0, ValueError, "Order of derivative must be positive (see polyint)")
    for _ in range(order):
        x = as_array(x * _powers(x))[:-1]
    return x


@implements(np.polyint)
def polyint(p: ArrayLike, m: IntLike = 1, k: ArrayLike | None = None) -> Numeric:
    x, order = as_array(p), int(known(m, "the order of an integral"))
    constants = list(array(0.0 if k is None else k, ndmin=1))
    constants *= order if len(constants) == 1 else 1
    ensure(
        0 <= order <= len(constants), ValueError, "the order must be positive, with a constant for each step"
    )
    for constant in constants[:order]:
        x = concatenate([x / (_powers(x) + 1), [constant]])
    return x


@implements(np.poly)
def poly(seq_of_zeros: ArrayLike) -> RealLike:
    roots = atleast_1d(seq_of_zeros)
    if roots.sizes[1:] or roots.type.dtype.kind == "c":
        cause = "np.poly of complex roots or of a matrix has a dtype that depends on data"
        raise CompileError(cause, "Multiply the factors with np.convolve.")
    dtype = np.mintypecode(roots.type.dtype.char)
    result: RealLike = 1.0
    for root in array(roots, dtype):
        result = convolve(array(result, dtype), array([1, -root], dtype))
    return result


@implements(np.polyfit)
def polyfit(
    x: ArrayLike,
    y: ArrayLike,
    deg: IntLike,
    rcond: ArrayLike | None = None,
    full: BoolLike = False,
    w: ArrayLike | None = None,
    cov: BoolLike | str = False,
) -> Numeric | tuple[ArrayLike, ...]:
    nodes, values, count = (
        array(array(x) + 0.0),
        array(array(y) + 0.0),
        int(known(deg, "the degree of a fit")) + 1,
    )
    ensure(count > 0, ValueError, "expected deg >= 0")
    is_proper = len(values.sizes) in (1, 2) and sizes.is_at_most(1, values.sizes[0])
    ensure(is_proper, TypeError, "expected a non-empty 1D or 2D array for y")
    require_shape(nodes.sizes, values.sizes[:1], "expected x to be a vector as long as y", TypeError)
    per_row = (..., *[None] * (len(values.sizes) - 1))
    rcond = wrap(nodes.sizes[0]) * np.finfo(nodes.type.dtype).eps if rcond is None else rcond
    basis = vander(nodes, count)
    if w is not None:
        weights = as_array(array(w) + 0.0)
        require_shape(weights.sizes, nodes.sizes, "expected w to be a vector as long as y", TypeError)
        basis *= weights[:, None]
        apply(np.multiply, values, weights[per_row], out=values)
    # Columns of one length make the system better conditioned.
    lengths = apply(np.sqrt, sum_(basis * basis, 0))
    basis /= lengths
    scaled, residuals, rank, singular_values = lstsq(basis, values, rcond)
    coefficients = scaled / lengths[per_row]
    if full:
        return coefficients, residuals, rank, singular_values, rcond
    warn_if(operand(rank != count), np.exceptions.RankWarning, "Polyfit may be poorly conditioned")
    if not cov:
        return coefficients
    covariance = (inv(transpose(basis) @ basis) / lengths[:, None] / lengths)[per_row]
    if cov == "unscaled":
        return coefficients, covariance
    freedom = wrap(nodes.sizes[0]) - count
    ensure(
        operand(freedom > 0),
        ValueError,
        "the number of data points must exceed order to scale the covariance",
    )
    return coefficients, covariance * (residuals / freedom)
