"""`astype` on an element or a vector."""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from ssagraph.codegen import llvm_ir as ir

from ..processor import has_feature, is_x86
from .functions import call_external
from .storage import llvm_type, pack, unpack
from .values import ANCHOR, ANCHOR_BITS, Bit, Complex, Int, Number, Real, nonzero, select
from .vectors import lanes_of, vector_type


def cast(builder: ir.IRBuilder, value: ir.Value, source: np.dtype[Any], target: np.dtype[Any]) -> ir.Value:
    """Convert an element. A complex one loses its imaginary part, unless the target is complex or bool."""
    if source == target and value.type == llvm_type(source, lanes_of(value.type)):
        return value
    return pack(_CONVERSIONS[target.kind](unpack(builder, value, source), target), target)


def truncate(x: Real, width: int, signed: bool) -> Int:
    """Round towards zero. Out of range C promises nothing, so do as NumPy does here for one element."""
    return (_like_x86 if is_x86() else _like_arm)(x, width, signed)


def _like_x86(x: Real, width: int, signed: bool) -> Int:
    """Its instructions give only signed integers, of 32 or 64 bits."""
    if width == 64 and not signed:
        upper_half = (x - 2**63).to_int(64) ^ -(2**63)
        is_upper = (x >= 2**63) & (x < 2**64) if sys.platform == "win32" else x >= 2**63
        return select(is_upper, upper_half, x.to_int(64)).unsigned()
    fits_int32 = width < 32 or (width == 32 and signed)
    return (x.to_int(32) if fits_int32 else _to_int64(x)).resize(width)


def _to_int64(x: Real) -> Int:
    """Before AVX-512 there is no instruction for vectors, so take each half from the bits of a double."""
    if x.lanes == 1 or has_feature("avx512dq"):
        return x.to_int(64)
    whole = x.intrinsic("trunc").resize(64)
    high = whole.multiply_add(2.0**-32, ANCHOR)
    low = (ANCHOR - high).multiply_add(2.0**32, whole) + ANCHOR
    return select(abs(x) < 2**63, (high.view_int() << 32) + low.view_int() - ANCHOR_BITS, -(2**63))


def _like_arm(x: Real, width: int, signed: bool) -> Int:
    """Its instructions give the nearest integer of 32 or 64 bits, and 0 for NaN."""
    whole = vector_type(ir.IntType(max(width, 32)), x.lanes)
    name = f"llvm.fpto{'s' if signed else 'u'}i.sat.{whole.intrinsic_name}.{x.llvm.type.intrinsic_name}"
    return Int(x.builder, call_external(x.builder, name, whole, [x.llvm]), signed).resize(width)


def _to_integer(x: Number, target: np.dtype[Any]) -> Int:
    if isinstance(x, Int):
        return x
    return truncate(_to_real(x, target), 8 * target.itemsize, signed=target.kind == "i")


def _to_real(x: Number, target: np.dtype[Any]) -> Real:
    if isinstance(x, Int):
        # Straight to the target's precision, since a detour through a double would round twice.
        return x.to_real(max(32, np.finfo(target).bits))
    return x.real if isinstance(x, Complex) else x


def _to_complex(x: Number, target: np.dtype[Any]) -> Complex:
    if isinstance(x, Complex):
        return x
    real = _to_real(x, target)
    return Complex(real, real.like(0))


_CONVERSIONS: dict[str, Callable[[Number, np.dtype[Any]], Number | Bit]] = {
    "b": lambda x, _: nonzero(x),
    "i": _to_integer,
    "u": _to_integer,
    "f": _to_real,
    "c": _to_complex,
}
