"""Sums, extremes and statistics."""

from __future__ import annotations

from typing import Any

import numpy as np

from ssagraph.errors import CompileError
from ssagraph.ir import Operand, type_of
from ssagraph.ops import elementwise as ew
from ssagraph.ops import reductions as ops
from ssagraph.ops import sizes
from ssagraph.ops.checks import ensure
from ssagraph.ops.pointwise import astype
from ssagraph.ops.shapes import broadcast, iota, reshape

from .. import layout
from ..constants import known
from ..handles import Array, wrap
from ..operands import as_array, as_axes, as_axis, as_dtype, operand
from ..rules import implements
from .rearranging import flatten
from .ufuncs import apply, output_array, store


def _axes(x: Array, axis: Any) -> tuple[int, ...]:
    # A reduction of a scalar over axis 0 or -1 is allowed, for old code's sake.
    return () if not x.sizes and axis in (0, -1) else tuple(sorted(as_axes(axis, len(x.sizes))))


def _finish(result: Operand, x: Array, axes: tuple[int, ...], out: Any, keepdims: Any) -> Any:
    if keepdims:
        result = reshape(result, ops.kept_shape(x.sizes, axes))
    shape = type_of(result).shape
    if out is None:
        is_plain = sum(size != 1 for size in shape) <= 1 or layout.is_contiguous(x.sizes, x.layout)
        return wrap(result, "C" if is_plain else None)
    target = output_array(out)
    if target.type != type_of(result):
        raise CompileError(
            "an `out` of another dtype or shape than the result is not supported yet", "Assign the result."
        )
    return store(result, target, name="reduce")


def _accumulate(op: ops.Reduction, x: Operand, axes: tuple[int, ...], dtype: Any) -> Operand:
    """Small integers add up as 64-bit ones, and float16 in float32."""
    source = type_of(x).dtype
    dtype = np.sum(np.zeros(0, source)).dtype if dtype is None else as_dtype(dtype)
    return astype(
        op(astype(astype(x, dtype), np.float32 if dtype == np.float16 else dtype), axes=axes), dtype
    )


def _count(x: Array, axes: tuple[int, ...]) -> Operand:
    return sizes.product(x.sizes[axis] for axis in axes)


@implements(np.sum, method="sum")
def sum_(a: Any, axis: Any = None, dtype: Any = None, out: Any = None, keepdims: Any = False) -> Any:
    x = as_array(a)
    axes = _axes(x, axis)
    return _finish(_accumulate(ops.sum_, x.read(), axes, dtype), x, axes, out, keepdims)


@implements(np.prod, method="prod")
def prod(a: Any, axis: Any = None, dtype: Any = None, out: Any = None, keepdims: Any = False) -> Any:
    x = as_array(a)
    axes = _axes(x, axis)
    return _finish(_accumulate(ops.prod, x.read(), axes, dtype), x, axes, out, keepdims)


def _require_elements(x: Array, axes: tuple[int, ...], name: str) -> None:
    message = f"zero-size array to reduction operation {name} which has no identity"
    ensure(sizes.is_at_most(1, _count(x, axes)), ValueError, message)


def _register_extreme(op: ops.Extreme, name: str, *functions: Any) -> None:
    @implements(*functions, method=name)
    def extreme(a: Any, axis: Any = None, out: Any = None, keepdims: Any = False, initial: Any = None) -> Any:
        x = as_array(a)
        axes = _axes(x, axis)
        result = op(x.read(), axes=axes)
        if initial is None:
            _require_elements(x, axes, op.ufunc.__name__)
        else:
            result = ew.UFUNCS[op.ufunc](result, astype(operand(initial), x.type.dtype))
        return _finish(result, x, axes, out, keepdims)

    @implements(getattr(np, f"arg{name}"), method=f"arg{name}")
    def first_extreme(a: Any, axis: Any = None, out: Any = None, *, keepdims: Any = False) -> Any:
        whole = as_array(a)
        x = flatten(whole) if axis is None else whole
        along = 0 if axis is None else as_axis(axis, len(x.sizes))
        _require_elements(x, (along,), f"arg{name}")
        values, size = x.read(), x.sizes[along]
        is_extreme = ops.is_extreme(values, ops.spread(op(values, axes=(along,)), x.sizes, (along,)))
        positions = broadcast(reshape(iota(size), (size, *[1] * (len(x.sizes) - along - 1))), x.sizes)
        first = ops.min_(ew.where(is_extreme, positions, size), axes=(along,))
        return _finish(first, whole, _axes(whole, axis), out, keepdims)


_register_extreme(ops.max_, "max", np.max, np.amax)
_register_extreme(ops.min_, "min", np.min, np.amin)


@implements(np.any, method="any")
def any_(a: Any, axis: Any = None, out: Any = None, keepdims: Any = False) -> Any:
    x = as_array(a)
    axes = _axes(x, axis)
    return _finish(ops.max_(astype(x.read(), bool), axes=axes), x, axes, out, keepdims)


@implements(np.all, method="all")
def all_(a: Any, axis: Any = None, out: Any = None, keepdims: Any = False) -> Any:
    x = as_array(a)
    axes = _axes(x, axis)
    return _finish(ops.min_(astype(x.read(), bool), axes=axes), x, axes, out, keepdims)


@implements(np.count_nonzero)
def count_nonzero(a: Any, axis: Any = None, *, keepdims: Any = False) -> Any:
    return sum_(wrap(astype(as_array(a).read(), bool)), axis, keepdims=keepdims)


def _mean(values: Operand, axes: tuple[int, ...], dtype: Any, count: Operand) -> Operand:
    source = type_of(values).dtype
    dtype = as_dtype(dtype) if dtype is not None else source if source.kind in "fc" else np.dtype(float)
    total = _accumulate(ops.sum_, values, axes, np.float32 if dtype == np.float16 else dtype)
    return astype(ew.divide(total, count), dtype)


@implements(np.mean, method="mean")
def mean(a: Any, axis: Any = None, dtype: Any = None, out: Any = None, keepdims: Any = False) -> Any:
    x = as_array(a)
    axes = _axes(x, axis)
    return _finish(_mean(x.read(), axes, dtype, _count(x, axes)), x, axes, out, keepdims)


def _squared_magnitude(x: Operand) -> Operand:
    parts = (ew.real(x), ew.imag(x)) if type_of(x).dtype.kind == "c" else (x,)
    squares = [ew.multiply(part, part) for part in parts]
    return ew.add(*squares) if squares[1:] else squares[0]


@implements(np.var, method="var")
def var(
    a: Any, axis: Any = None, dtype: Any = None, out: Any = None, ddof: Any = 0, keepdims: Any = False
) -> Any:
    x = as_array(a)
    axes = _axes(x, axis)
    count = _count(x, axes)
    deviations = ew.subtract(x.read(), ops.spread(_mean(x.read(), axes, dtype, count), x.sizes, axes))
    freedom = ew.maximum(ew.subtract(count, operand(ddof)), 0)
    return _finish(_mean(_squared_magnitude(deviations), axes, dtype, freedom), x, axes, out, keepdims)


@implements(np.std, method="std")
def std(
    a: Any, axis: Any = None, dtype: Any = None, out: Any = None, ddof: Any = 0, keepdims: Any = False
) -> Any:
    return apply(np.sqrt, var(a, axis, dtype, out, ddof, keepdims), out=out)


@implements(np.linalg.norm)
def norm(x: Any, ord: Any = None, axis: Any = None, keepdims: Any = False) -> Any:
    a, order = as_array(x), known(ord, "the order of a norm")
    axes = _axes(a, axis)
    values = a.read() if a.type.dtype.kind in "fc" else astype(a.read(), float)
    if (order is None and (axis is None or len(axes) in (1, 2))) or (order, len(axes)) in (
        (2, 1),
        ("fro", 2),
    ):
        squares = _accumulate(ops.sum_, _squared_magnitude(values), axes, None)
        # Keeps the infinite slope of the root at 0 out of the gradient.
        result = ew.where(ew.equal(squares, 0), 0, ew.sqrt(squares))
    elif len(axes) == 1 and order == 1:
        result = _accumulate(ops.sum_, ew.absolute(values), axes, None)
    elif len(axes) == 1 and order == np.inf:
        result = ew.maximum(ops.max_(ew.absolute(values), axes=axes), 0)
    else:
        raise CompileError(
            f"this norm (ord={order!r}) is not supported yet", "Write it with np.sum and np.abs."
        )
    return _finish(result, a, axes, None, keepdims)
