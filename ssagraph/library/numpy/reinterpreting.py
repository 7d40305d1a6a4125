"""`x.view(dtype)`: the same memory, read as another dtype."""

from __future__ import annotations

from functools import partial

import numpy as np

from ssagraph.ir import Operand, Type
from ssagraph.ops import elementwise as ew
from ssagraph.ops import sizes
from ssagraph.ops.checks import ensure
from ssagraph.ops.foreign import call_foreign
from ssagraph.trace.arrays import layout
from ssagraph.trace.arrays.handles import Array
from ssagraph.trace.objects.typing import DType, NDArray, Numeric
from ssagraph.trace.rules import implements, require_default
from ssagraph.trace.values.operands import as_array, as_dtype, operand, wrap_shape

from ..traced_numpy import xp
from .matrices import selection
from .rearranging import reshape
from .records import view_as_records
from .ufuncs import like_copy


def reinterpreted(x: Array, dtype: DType) -> object:
    if dtype.names and (columns := view_as_records(x, dtype)) is not None:
        return columns
    old, new = x.type.dtype.itemsize, as_dtype(dtype).itemsize
    shape = x.sizes
    if old != new:
        ensure(
            bool(shape),
            ValueError,
            "Changing the dtype of a 0d array is only supported if the itemsize is unchanged",
        )
        is_dense = x.layout is None or layout.is_contiguous(shape[-1:], x.layout[-1:])
        ensure(
            is_dense, ValueError, "To change to a dtype of a different size, the last axis must be contiguous"
        )
        total = sizes.times(shape[-1], old)
        message = "When changing to a larger dtype, its size must be a divisor of the total size in bytes"
        ensure(sizes.is_equal(ew.remainder(total, new), 0), ValueError, message)
        shape = (*shape[:-1], ew.floor_divide(total, new))
    result = selection(x, partial(_elements, Type(dtype, shape)), writable=x.writable)
    if layout.is_contiguous(x.sizes, x.layout):
        result.cell.strides = layout.dense(shape)
    return result


def _elements(type_: Type, x: Array) -> Operand:
    old, new = x.type.dtype, type_.dtype
    if new.kind == "c" and old == np.finfo(new).dtype:
        pairs = reshape(x, wrap_shape((*type_.shape, 2)))
        return ew.make_complex(operand(pairs[..., 0]), operand(pairs[..., 1]))
    if old.kind == "c" and new == np.finfo(old).dtype:
        return reshape(xp.stack([xp.real(x), xp.imag(x)], -1), wrap_shape(type_.shape)).read()
    if old.kind in "biu" and new.kind in "iu" and old.itemsize == new.itemsize:
        return xp.array(x, new).read()
    return call_foreign(_view, (x.read(), new.str), [type_])[0]


@implements(method="byteswap")
def byteswap(a: Numeric, inplace: bool = False) -> Numeric:
    require_default("inplace", inplace, False)
    x = as_array(a)
    return like_copy(call_foreign(_swapped, (x.read(),), [x.type])[0], x)


def _swapped(x: NDArray) -> NDArray:
    return x.byteswap()


def _view(x: NDArray, dtype: str) -> NDArray:
    return np.array(x, order="C").view(dtype)
