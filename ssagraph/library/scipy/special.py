"""`scipy.special`."""

from __future__ import annotations

from functools import partial

import numpy as np

from ssagraph.ir import Operand, type_of
from ssagraph.ir.references import lookup
from ssagraph.ops import formulas, sizes
from ssagraph.ops import softmax as ops
from ssagraph.ops.broadcasting import broadcast_together
from ssagraph.ops.checks import ensure
from ssagraph.ops.markers import stop_gradient
from ssagraph.ops.pointwise import astype
from ssagraph.ops.reductions import kept_shape
from ssagraph.ops.shapes import reshape
from ssagraph.ops.special import SPECIAL
from ssagraph.ops.underflow import flat_where_underflowed
from ssagraph.trace.arrays.handles import Array, wrap
from ssagraph.trace.objects.typing import ArrayLike, Axes, BoolLike, IntLike, NDArray, Numeric
from ssagraph.trace.state.known import known
from ssagraph.trace.values.operands import as_array, as_axes, condition, operand

from ..numpy.ufuncs import like
from ..traced_numpy import xp
from .registry import covered_if, implements_scipy

# These have an infinite slope where an operand is 0.
_STEEP_AT_ZERO = "entr", "xlogy", "xlog1py", "rel_entr", "kl_div"


def _promoted(name: str, *args: ArrayLike) -> tuple[list[Operand], NDArray | np.generic]:
    """The operands in the precision of the result, and a result for scalars of their types."""
    operands = [operand(x) for x in args]
    sample = lookup(f"scipy.special.{name}")(*[type_of(x).scalar(1) for x in operands])
    real = np.finfo(sample.dtype).dtype
    return [astype(x, sample.dtype if type_of(x).dtype.kind == "c" else real) for x in operands], sample


def _elementwise(name: str, /, *args: ArrayLike) -> Numeric:
    covered_if(len(args) == SPECIAL[name].arity)
    operands, sample = _promoted(name, *args)
    if name in _STEEP_AT_ZERO:
        operands = list(map(flat_where_underflowed, operands))
    result = SPECIAL[name](*broadcast_together(operands))
    return (
        Array.new(result)
        if isinstance(sample, np.ndarray) and not type_of(result).shape
        else like(result, args)
    )


for _name in SPECIAL:
    implements_scipy(f"special.{_name}")(partial(_elementwise, _name))


@implements_scipy("special.expit")
def expit(x: ArrayLike, /) -> Numeric:
    return like(formulas.expit(*_promoted("expit", x)[0]), [x])


@implements_scipy("special.log_expit")
def log_expit(x: ArrayLike, /) -> Numeric:
    return -xp.logaddexp(0, -like(_promoted("log_expit", x)[0][0], [x]))


@implements_scipy("special.softplus")
def softplus(x: ArrayLike) -> Numeric:
    return xp.logaddexp(0, x)


@implements_scipy("special.multigammaln")
def multigammaln(a: ArrayLike, d: IntLike) -> Numeric:
    count: int = known(d, "a dimension")
    x = as_array(a)
    covered_if(isinstance(count, (int, np.integer)) and count > 0 and x.type.dtype in (float, int))
    ensure(
        condition(~xp.any(xp.less_equal(x, (count - 1) / 2))), ValueError, "condition a > 0.5 * (d-1) not met"
    )
    terms = _elementwise("gammaln", xp.expand_dims(xp.copy(x, "C"), -1) - xp.arange(count) / 2)
    constant: float = count * (count - 1) / 4 * np.log(np.pi)
    return constant + xp.sum(terms, -1)


def _axes(x: Array, axis: Axes | None) -> tuple[int, ...]:
    """As in a reduction, a scalar has an axis 0."""
    rank = len(x.sizes)
    return tuple(sorted(as_axes(axis, max(rank, 1))))[:rank]


@implements_scipy("special.logsumexp")
def logsumexp(
    a: ArrayLike,
    axis: Axes | None = None,
    b: ArrayLike | None = None,
    keepdims: BoolLike = False,
    return_sign: BoolLike = False,
) -> Numeric | tuple[Numeric, ...]:
    dtype = np.result_type(*[type_of(operand(x)).scalar(0) for x in (a, b) if x is not None], 0.0)
    covered_if(dtype.kind == "f")
    x = xp.atleast_1d(like(astype(operand(a), dtype), [a]))
    if b is not None:
        x, weights = xp.broadcast_arrays(x, like(astype(operand(b), dtype), [b]))
        value, sign = _weighted_logsumexp(x, weights, _axes(x, axis))
        value = value if return_sign else xp.where(sign < 0, np.nan, value)
        # Where that is not finite, SciPy gives what the plain formula does.
        plain = xp.sum(weights * xp.exp(x), _axes(x, axis), keepdims=True)
        sign = xp.where(xp.isfinite(value), sign, xp.sign(plain))
        value = xp.where(xp.isfinite(value), value, xp.log(abs(plain) if return_sign else plain))
    else:
        total = ops.logsumexp(operand(x), axes=_axes(x, axis))
        value = like(reshape(total, kept_shape(x.sizes, _axes(x, axis))), [x])
        sign = xp.where(xp.isnan(value), value, value != -np.inf)
    # SciPy takes the sign of the value if there are no terms.
    sign = xp.where(xp.size(x) == 0, -1, sign)
    results = [part if keepdims else xp.squeeze(part, _axes(x, axis))[()] for part in (value, sign)]
    return tuple(results) if return_sign else results[0]


def _weighted_logsumexp(x: Numeric, weights: Numeric, axes: tuple[int, ...]) -> tuple[Numeric, Numeric]:
    """The logarithm of the size of the sum, and its sign."""

    def total(terms: Numeric) -> Numeric:
        return xp.sum(terms, axes, keepdims=True)

    # A term of weight 0 sets no scale, however large.
    counted = wrap(stop_gradient(operand(xp.where(weights == 0, -np.inf, x))))
    peak = xp.max(counted, axes, keepdims=True, initial=-np.inf)
    is_peak = (counted == peak) & xp.isfinite(peak)
    peak = xp.where(xp.isfinite(peak), peak, 0)
    # Measured from a term that outweighs the rest, the others give its derivatives without cancellation.
    shares = abs(weights) * xp.exp(counted - peak)
    leads = is_peak & (2 * shares > total(shares))
    origin = xp.where(xp.any(leads, axes, keepdims=True), total(xp.where(leads, x, 0)), peak)
    shifted = xp.where(leads, 0, x - origin)
    terms = weights * xp.exp(xp.where((weights == 0) & ~xp.isfinite(xp.exp(shifted)), -np.inf, shifted))
    first, rest = total(xp.where(is_peak, terms, 0)), total(xp.where(is_peak, 0, terms))
    close = xp.log1p(rest / first) + xp.log(abs(first))
    value = xp.where(abs(rest) < abs(first), close, xp.log(abs(first + rest))) + origin
    return value, xp.sign(first + rest)


def _normalised(op: ops.OverAxes, /, x: ArrayLike, axis: Axes | None = None) -> Numeric:
    x = as_array(x)
    covered_if(x.type.dtype != bool)
    axes = _axes(x, axis)
    has_terms = sizes.is_at_most(1, sizes.product(x.sizes[k] for k in axes))
    ensure(has_terms, ValueError, "zero-size array to reduction operation maximum which has no identity")
    # Integers have no derivative, and are shifted in their own dtype.
    return like((op if x.type.dtype.kind in "fc" else op.expand)(x.read(), axes=axes), [x])


implements_scipy("special.softmax")(partial(_normalised, ops.softmax))
implements_scipy("special.log_softmax")(partial(_normalised, ops.log_softmax))
