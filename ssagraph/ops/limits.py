"""Keeps sizes from wrapping.

No array, not even a broadcast or an empty one, has sizes whose product passes `LONGEST`. Whatever makes a
larger shape from numbers or from other shapes checks that here, so that all other code can add and multiply
the sizes of an array freely.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence

from ssagraph.ir import Operand, Size, Value

from . import sizes
from .checks import ensure, fits

# Leaves room for the sum of three sizes.
LONGEST = 2**61
_TOO_BIG = "array is too big; `arr.size * arr.dtype.itemsize` is larger than the maximum possible size."


def checked_sum(a: Size, b: Size) -> Operand:
    ensure(fits(a, b, of="add"), ValueError, _TOO_BIG)
    return sizes.plus(a, b)


def checked_product(factors: Iterable[Size]) -> Operand:
    total: Operand = 1
    for factor in factors:
        ensure(isinstance(factor, Value) or factor <= sizes.INT_MAX, ValueError, _TOO_BIG)
        ensure(total == 1 or fits(total, factor, of="mul"), ValueError, _TOO_BIG)
        total = sizes.times(total, factor)
    return total


def require_size(shape: Sequence[Size], itemsize: int = 1) -> None:
    """Raise NumPy's error if no array can have this shape, whose sizes are not negative."""
    fixed = math.prod(size or 1 for size in shape if not isinstance(size, Value))
    room = min(LONGEST, sizes.INT_MAX // itemsize) // fixed
    varying = checked_product(sizes.larger(size, 1) for size in shape if isinstance(size, Value))
    ensure(sizes.is_at_most(varying, room), ValueError, _TOO_BIG)


def clamped(distance: Operand) -> Operand:
    """A distance beyond the longest array means the same as that, and sums of such cannot overflow."""
    return sizes.larger(sizes.smaller(distance, LONGEST), -LONGEST)
