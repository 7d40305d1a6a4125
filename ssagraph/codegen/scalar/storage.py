"""How an element of each dtype is held, and the way between that and the values we compute with."""

from functools import cache
from typing import Any

import numpy as np

from ssagraph.codegen import llvm_ir as ir

from . import half
from .values import Bit, Complex, Int, Number, Real
from .vectors import filled, join, lanes_of, split, vector_type

_TYPES: dict[np.dtype[Any], ir.Type] = {
    np.dtype("bool"): ir.IntType(8),
    **{np.dtype(f"{kind}{size}"): ir.IntType(8 * size) for kind in "iu" for size in (1, 2, 4, 8)},
    np.dtype("float16"): ir.IntType(16),
    np.dtype("float32"): ir.FloatType(),
    np.dtype("float64"): ir.DoubleType(),
    np.dtype("complex64"): ir.LiteralStructType([ir.FloatType()] * 2),
    np.dtype("complex128"): ir.LiteralStructType([ir.DoubleType()] * 2),
}


@cache
def llvm_type(dtype: np.dtype[Any], lanes: int = 1) -> ir.Type:
    """The type of so many elements. A bool is a byte that is 0 or 1; a float16 is its bits."""
    if dtype not in _TYPES:
        raise TypeError(f"native code has no type for dtype {dtype}")
    return vector_type(_TYPES[dtype], lanes)


def constant(value: Any, dtype: np.dtype[Any], lanes: int = 1) -> ir.Constant:
    """The element `np.array(value, dtype)`, in each lane."""
    held = llvm_type(dtype, lanes)
    with np.errstate(all="ignore"):
        element = np.array(value, dtype)
    if dtype.kind == "c":
        return filled(held, [element.real.item(), element.imag.item()])
    if isinstance(_TYPES[dtype], ir.IntType):
        return filled(held, element.view(f"i{dtype.itemsize}").item())
    return filled(held, element.item())


def unpack(builder: ir.IRBuilder, value: ir.Value, dtype: np.dtype[Any]) -> Number:
    """An element, ready to compute with. As in NumPy, float16 is computed in float32."""
    if value.type != llvm_type(dtype, lanes_of(value.type)):
        raise TypeError(f"a value of type {value.type} is no {dtype}")
    if dtype.kind == "c":
        return Complex(*(Real(builder, part) for part in split(builder, value)))
    if dtype == np.float16:
        return half.widen(Int(builder, value, signed=False))
    if dtype.kind == "f":
        return Real(builder, value)
    return Int(builder, value, signed=dtype.kind == "i")


def pack(x: Number | Bit, dtype: np.dtype[Any]) -> ir.Value:
    """The element of this dtype that holds x, which is of the dtype's kind but may have any width."""
    width = 8 * dtype.itemsize
    if isinstance(x, Complex):
        return join(x.real.builder, [part.resize(width // 2).llvm for part in (x.real, x.imag)])
    if isinstance(x, Bit):
        return x.as_int(width).llvm
    if isinstance(x, Real) and dtype == np.float16:
        return half.narrow(x).llvm
    return x.resize(width).llvm
