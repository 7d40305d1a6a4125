"""Arithmetic on floats whose exponents are kept apart, so that no step overflows or underflows.

It is composed of ops, but for values only: it is not to be differentiated.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ssagraph.ir import Operand, type_of

from . import elementwise as ew
from .pointwise import astype
from .products import strong_product
from .scans import flipped, recurrence, scan, shifted

# The exponent of zero: so low that a term with this factor never sets the scale of a sum.
_OF_ZERO = -(2**32)
# A shift by so many places leaves nothing of any float.
_LONGEST_SHIFT = 2**12


@dataclass(frozen=True)
class Wide:
    """The array `mantissa * 2**exponent`. In a product, a zero beats an infinity or a NaN."""

    mantissa: Operand
    exponent: Operand

    @staticmethod
    def of(x: Operand) -> Wide:
        return _split(x, _rounded(_logarithm(x)))

    @staticmethod
    def of_factors(x: Operand, axis: int) -> Wide:
        """Not only each mantissa is near 1, but also the product of any run of them along `axis`."""
        totals = _rounded(scan(_logarithm(x), of="add", axis=axis))
        return _split(x, ew.subtract(totals, shifted(totals, axis)))

    def value(self) -> Operand:
        return _ldexp(self.mantissa, self.exponent)

    def flipped(self, axis: int) -> Wide:
        return Wide(flipped(self.mantissa, axis), flipped(self.exponent, axis))

    def shifted(self, axis: int) -> Wide:
        """Moved on by one place along `axis`, behind a zero."""
        return Wide(shifted(self.mantissa, axis), shifted(self.exponent, axis, _OF_ZERO))

    def __add__(self, other: Wide) -> Wide:
        exponent = ew.maximum(self.exponent, other.exponent)
        return Wide(ew.add(self._in_units(exponent), other._in_units(exponent)), exponent)

    def __mul__(self, other: Wide) -> Wide:
        mantissa = strong_product(self.mantissa, other.mantissa, left=True, right=True)
        return Wide(mantissa, ew.add(self.exponent, other.exponent))

    def scaled(self, factor: Wide) -> Wide:
        """The product in which only a zero of `self` beats an infinity, as for a cotangent."""
        return Wide(ew.scale(self.mantissa, factor.mantissa), ew.add(self.exponent, factor.exponent))

    def carried(self, factors: Wide, axis: int) -> Wide:
        """`y[i] = self[i] + factors[i] * y[i-1]`, with factors that were split by `of_factors`."""
        growth = scan(factors.exponent, of="add", axis=axis)
        # Each `y[i]` takes the exponent of its largest term.
        lead = scan(ew.subtract(self.exponent, growth), of="maximum", axis=axis)
        exponent = ew.add(growth, lead)
        links = _ldexp(factors.mantissa, ew.subtract(shifted(lead, axis), lead))
        return Wide(recurrence(links, self._in_units(exponent), axis=axis, transposed=False), exponent)

    def _in_units(self, exponent: Operand) -> Operand:
        return _ldexp(self.mantissa, ew.subtract(self.exponent, exponent))


@dataclass(frozen=True)
class Narrow:
    """The same arithmetic on plain floats, which is much quicker where they are known to suffice."""

    array: Operand

    def flipped(self, axis: int) -> Narrow:
        return Narrow(flipped(self.array, axis))

    def shifted(self, axis: int) -> Narrow:
        return Narrow(shifted(self.array, axis))

    def __add__(self, other: Narrow) -> Narrow:
        return Narrow(ew.add(self.array, other.array))

    def __mul__(self, other: Narrow) -> Narrow:
        return Narrow(ew.multiply(self.array, other.array))

    scaled = __mul__

    def carried(self, factors: Narrow, axis: int) -> Narrow:
        return Narrow(recurrence(factors.array, self.array, axis=axis, transposed=False))


def _logarithm(x: Operand) -> Operand:
    """Of the magnitude, to base 2. It is 0 where it would not be finite."""
    magnitude = astype(ew.absolute(x), np.float64)
    is_ordinary = ew.logical_and(ew.less(0, magnitude), ew.less(magnitude, np.inf))
    return ew.UFUNCS[np.log2](ew.where(is_ordinary, magnitude, 1))


def _rounded(x: Operand) -> Operand:
    return astype(ew.UFUNCS[np.rint](x), np.int64)


def _split(x: Operand, exponent: Operand) -> Wide:
    return Wide(_ldexp(x, ew.negative(exponent)), ew.where(ew.equal(x, 0), _OF_ZERO, exponent))


def _ldexp(x: Operand, exponent: Operand) -> Operand:
    if type_of(x).dtype.kind == "c":
        return ew.make_complex(_ldexp(ew.real(x), exponent), _ldexp(ew.imag(x), exponent))
    places = ew.minimum(ew.maximum(exponent, -_LONGEST_SHIFT), _LONGEST_SHIFT)
    return ew.UFUNCS[np.ldexp](x, astype(places, np.int32))
