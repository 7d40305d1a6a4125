"""Conversions of float16, done on its bits.

On a CPU without F16C, LLVM lowers its own conversions to calls into compiler-rt, which a JIT does not have.
"""

import math

from .values import Int, Real, select

_FRACTION_BITS = 10
_BIAS = 15
_SIGN = 0x8000
_INFINITY = 0x7C00
_NAN = 0x7E00
_LEAST_NORMAL = 2.0**-14
_LEAST_SUBNORMAL = 2.0**-24
_OVERFLOW = 65520.0  # Halfway from the greatest float16 to 2**16.


def widen(bits: Int) -> Real:
    """The float32 equal to the float16 with these bits."""
    bits = bits.unsigned().resize(32)
    magnitude = bits & (_SIGN - 1)
    aligned = magnitude << (23 - _FRACTION_BITS)
    normal = (aligned + ((127 - _BIAS) << 23)).view_real()
    subnormal = magnitude.to_real(32) * _LEAST_SUBNORMAL
    finite = select(magnitude < (1 << _FRACTION_BITS), subnormal, normal)
    result = select(magnitude < _INFINITY, finite, (aligned | (0xFF << 23)).view_real())
    return result.copysign((bits << 16).view_real())


def narrow(x: Real) -> Int:
    """The bits of the float16 nearest to x, with ties to even."""
    magnitude = abs(x)
    bits = magnitude.view_int()
    fraction_bits, bias = x.format.nmant, x.format.maxexp - 1

    # Adding just under half a unit, plus the last bit kept, carries exactly when we must round up.
    dropped = fraction_bits - _FRACTION_BITS
    rounded = (bits + (2 ** (dropped - 1) - 1) + ((bits >> dropped) & 1)) >> dropped
    normal = rounded - ((bias - _BIAS) << _FRACTION_BITS)

    # The last place of this number is worth one subnormal step, so the addition does the rounding.
    anchor = x.like(math.ldexp(_LEAST_SUBNORMAL, fraction_bits))
    subnormal = (magnitude + anchor).view_int() - anchor.view_int()

    result = select(magnitude < _LEAST_NORMAL, subnormal, normal)
    result = select(magnitude < _OVERFLOW, result, _INFINITY)
    result = select(~x.isnan(), result, _NAN)
    return (result | ((x.view_int() >> (x.width - 16)) & _SIGN)).resize(16)
