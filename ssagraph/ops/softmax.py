"""`softmax`, `log_softmax` and `logsumexp` over some axes.

A weight near 1 has the slope `p * (1 - p)`, in which `1 - p` is lost to rounding. The rules here get the
derivatives of such a *leading* weight from those of the others, since all the weights add up to 1.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ssagraph.ir import Array, Operand, Type, type_of

from . import elementwise as ew
from .composite import Composite
from .definition import TRANSCENDENTAL, Pullback, require
from .pointwise import astype
from .reductions import max_, spread, sum_
from .shapes import AxesOperation

exp, log, log1p, isfinite = (ew.UFUNCS[f] for f in (np.exp, np.log, np.log1p, np.isfinite))
Axes = tuple[int, ...]


class OverAxes(Composite):
    operation_class = AxesOperation
    price = TRANSCENDENTAL

    def infer(self, x: Operand, *, axes: Axes) -> Type:
        require(type_of(x).dtype.kind in "fc" and not type_of(x).weak, "it takes inexact numbers of NumPy's")
        sum_.infer(x, axes=axes)
        return type_of(x)

    def run(self, x: Array, *, axes: Axes) -> Any:
        return self.evaluate(x, axes=axes)


class Softmax(OverAxes):
    def expand(self, x: Operand, *, axes: Axes) -> Operand:
        powers = exp(ew.subtract(x, spread(max_(x, axes=axes), type_of(x).shape, axes)))
        return ew.divide(powers, _total(powers, axes))

    def vjp(self, back: Pullback, g: Operand, x: Operand, *, axes: Axes) -> None:
        weights = ew.conjugate(back.result)
        leads = _leads(weights)
        # A constant that is added to the cotangent changes nothing.
        relative = ew.where(leads, 0, ew.subtract(g, _total(ew.where(leads, g, 0), axes)))
        back.add(x, ew.scale(ew.subtract(relative, _total(ew.scale(relative, weights), axes)), weights))


class LogSoftmax(OverAxes):
    def expand(self, x: Operand, *, axes: Axes) -> Operand:
        shape = type_of(x).shape
        shifted = ew.subtract(x, spread(_finite(max_(x, axes=axes)), shape, axes))
        return ew.subtract(shifted, spread(log(_sum(exp(shifted), axes)), shape, axes))

    def vjp(self, back: Pullback, g: Operand, x: Operand, *, axes: Axes) -> None:
        weights = ew.conjugate(softmax(back.value(x), axes=axes))
        leads = _leads(weights)
        others = ew.where(leads, 0, ew.subtract(g, ew.scale(_total(g, axes), weights)))
        back.add(x, ew.where(leads, ew.negative(_total(others, axes)), others))


class LogSumExp(OverAxes):
    def infer(self, x: Operand, *, axes: Axes) -> Type:
        require(super().infer(x, axes=axes).dtype.kind == "f", "it takes real numbers")
        return sum_.infer(x, axes=axes)

    def expand(self, x: Operand, *, axes: Axes) -> Operand:
        """The largest term is 1, and stays out of the sum so that it does not absorb the others."""
        peak = max_(x, axes=axes)
        shifted = ew.subtract(x, spread(_finite(peak), type_of(x).shape, axes))
        is_peak = ew.equal(shifted, 0)
        ties = astype(ew.subtract(sum_(astype(is_peak, np.int64), axes=axes), 1), type_of(x).dtype)
        rest = _sum(ew.where(is_peak, 0, exp(shifted)), axes)
        return ew.add(log1p(ew.add(rest, ties)), peak)

    def vjp(self, back: Pullback, g: Operand, x: Operand, *, axes: Axes) -> None:
        terms = back.value(x)
        shares = ew.scale(spread(g, back.shape(x), axes), softmax(terms, axes=axes))
        # As in `logaddexp`, a term of -inf adds nothing, even if the sum is -inf too.
        back.add(x, ew.where(ew.equal(terms, -math.inf), 0, shares))


def _sum(x: Operand, axes: Axes) -> Operand:
    """As in NumPy, float16 adds up in float32."""
    dtype = type_of(x).dtype
    return astype(sum_(astype(x, np.promote_types(dtype, np.float32)), axes=axes), dtype)


def _total(x: Operand, axes: Axes) -> Operand:
    return spread(_sum(x, axes), type_of(x).shape, axes)


def _finite(peak: Operand) -> Operand:
    return ew.where(isfinite(peak), peak, 0)


def _leads(weights: Operand) -> Operand:
    """True for at most one weight. Complex ones may cancel, so several could be large."""
    return ew.less(0.75, weights) if type_of(weights).dtype.kind == "f" else False


softmax, log_softmax, logsumexp = Softmax("softmax"), LogSoftmax("log_softmax"), LogSumExp("logsumexp")
