"""`scipy.special`."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from ssagraph.ir import Operand, type_of
from ssagraph.ir.references import lookup
from ssagraph.ops.broadcasting import broadcast_together
from ssagraph.ops.checks import ensure
from ssagraph.ops.pointwise import astype
from ssagraph.ops.special import SPECIAL
from ssagraph.trace.arrays.handles import Array, wrap
from ssagraph.trace.state.known import known
from ssagraph.trace.values.operands import as_array, condition, operand

from .scipy_rules import covered_if, implements_scipy
from .traced_numpy import xp
from .ufuncs import like


def _promoted(name: str, *args: Any) -> tuple[list[Operand], Any]:
    """The operands in the precision of the result, and a result for scalars of their types."""
    operands = [operand(x) for x in args]
    sample = lookup(f"scipy.special.{name}")(*[type_of(x).scalar(1) for x in operands])
    real = np.finfo(sample.dtype).dtype
    return [astype(x, sample.dtype if type_of(x).dtype.kind == "c" else real) for x in operands], sample


def _elementwise(name: str, /, *args: Any) -> Any:
    covered_if(len(args) == SPECIAL[name].arity)
    operands, sample = _promoted(name, *args)
    result = SPECIAL[name](*broadcast_together(operands))
    return (
        Array.new(result)
        if isinstance(sample, np.ndarray) and not type_of(result).shape
        else like(result, args)
    )


for _name in SPECIAL:
    implements_scipy(f"special.{_name}")(partial(_elementwise, _name))


@implements_scipy("special.expit")
def expit(x: Any, /) -> Any:
    return 1 / (1 + xp.exp(-like(_promoted("expit", x)[0][0], [x])))


@implements_scipy("special.log_expit")
def log_expit(x: Any, /) -> Any:
    return -xp.logaddexp(0, -like(_promoted("log_expit", x)[0][0], [x]))


@implements_scipy("special.softplus")
def softplus(x: Any) -> Any:
    return xp.logaddexp(0, x)


@implements_scipy("special.multigammaln")
def multigammaln(a: Any, d: Any) -> Any:
    count, x = known(d, "a dimension"), as_array(a)
    covered_if(isinstance(count, (int, np.integer)) and count > 0 and x.type.dtype in (float, int))
    ensure(
        condition(~xp.any(xp.less_equal(x, (count - 1) / 2))), ValueError, "condition a > 0.5 * (d-1) not met"
    )
    terms = _elementwise("gammaln", xp.expand_dims(xp.copy(x, "C"), -1) - xp.arange(count) / 2)
    return count * (count - 1) / 4 * np.log(np.pi) + xp.sum(terms, -1)


def _finite_peak(x: Any, axis: Any) -> Any:
    peak = xp.max(x, axis, keepdims=True, initial=-np.inf)
    return xp.where(xp.isfinite(peak), peak, 0)


@implements_scipy("special.logsumexp")
def logsumexp(
    a: Any, axis: Any = None, b: Any = None, keepdims: Any = False, return_sign: Any = False
) -> Any:
    dtype = np.result_type(*[type_of(operand(x)).scalar(0) for x in (a, b) if x is not None], 0.0)
    covered_if(dtype.kind == "f")
    x = xp.atleast_1d(like(astype(operand(a), dtype), [a]))
    weights = 1 if b is None else wrap(astype(operand(b), dtype))
    if b is not None:
        # A term of weight 0 sets no scale, however large. It must not overflow either.
        peak = _finite_peak(xp.where(weights == 0, -np.inf, x), axis)
        terms = weights * xp.exp(xp.where((weights == 0) & ~xp.isfinite(xp.exp(x - peak)), -np.inf, x - peak))
    else:
        peak = _finite_peak(x, axis)
        terms = xp.exp(x - peak)
    total = xp.sum(terms, axis, keepdims=keepdims)
    value = xp.log(xp.abs(total) if return_sign else total) + xp.reshape(peak, xp.shape(total))
    return (value, xp.sign(total)) if return_sign else value


@implements_scipy("special.softmax")
def softmax(x: Any, axis: Any = None) -> Any:
    powers = xp.exp(xp.subtract(x, xp.max(x, axis, keepdims=True)))
    return powers / xp.sum(powers, axis, keepdims=True)


@implements_scipy("special.log_softmax")
def log_softmax(x: Any, axis: Any = None) -> Any:
    peak = xp.max(x, axis, keepdims=True)
    shifted = xp.subtract(x, xp.where(xp.isfinite(peak), peak, 0))
    return shifted - xp.log(xp.sum(xp.exp(shifted), axis, keepdims=True))
