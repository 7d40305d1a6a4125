"""How an element of each dtype is held, and the way between that and the values we compute with."""

from typing import Any

import numpy as np
from llvmlite import ir

from . import half
from .values import Bit, Complex, Int, Number, Real

_TYPES: dict[np.dtype[Any], ir.Type] = {
    np.dtype("bool"): ir.IntType(8),
    **{np.dtype(f"{kind}{size}"): ir.IntType(8 * size) for kind in "iu" for size in (1, 2, 4, 8)},
    np.dtype("float16"): ir.IntType(16),
    np.dtype("float32"): ir.FloatType(),
    np.dtype("float64"): ir.DoubleType(),
    np.dtype("complex64"): ir.LiteralStructType([ir.FloatType()] * 2),
    np.dtype("complex128"): ir.LiteralStructType([ir.DoubleType()] * 2),
}


def llvm_type(dtype: np.dtype[Any]) -> ir.Type:
    """The type of an element, in registers and in memory alike. A bool is 0 or 1; a float16 is its bits."""
    if dtype not in _TYPES:
        raise TypeError(f"native code has no type for dtype {dtype}")
    return _TYPES[dtype]


def constant(value: Any, dtype: np.dtype[Any]) -> ir.Constant:
    """The element `np.array(value, dtype)`."""
    held = llvm_type(dtype)
    with np.errstate(all="ignore"):
        element = np.array(value, dtype)
    if dtype.kind == "c":
        return held([element.real.item(), element.imag.item()])
    if isinstance(held, ir.IntType):
        return held(element.view(f"i{dtype.itemsize}").item())
    return held(element.item())


def unpack(builder: ir.IRBuilder, value: ir.Value, dtype: np.dtype[Any]) -> Number:
    """An element, ready to compute with. As in NumPy, float16 is computed in float32."""
    if value.type != llvm_type(dtype):
        raise TypeError(f"a value of type {value.type} is no {dtype}")
    if dtype.kind == "c":
        return Complex(*(Real(builder, builder.extract_value(value, part)) for part in (0, 1)))
    if dtype == np.float16:
        return half.widen(Int(builder, value, signed=False))
    if dtype.kind == "f":
        return Real(builder, value)
    return Int(builder, value, signed=dtype.kind == "i")


def pack(x: Number | Bit, dtype: np.dtype[Any]) -> ir.Value:
    """The element of this dtype that holds x, which is of the dtype's kind but may have any width."""
    width = 8 * dtype.itemsize
    if isinstance(x, Complex):
        builder, result = x.real.builder, llvm_type(dtype)(ir.Undefined)
        for index, part in enumerate((x.real, x.imag)):
            result = builder.insert_value(result, part.resize(width // 2).llvm, index)
        return result
    if isinstance(x, Bit):
        return x.as_int(width).llvm
    if isinstance(x, Real) and dtype == np.float16:
        return half.narrow(x).llvm
    return x.resize(width).llvm
