"""Division, by a quicker way where that gives the same bits."""

from ...processor import has_feature
from ..values import Real, select

_LARGEST_DIVISOR = 1 << 10


def divide(x: Real, y: Real) -> Real:
    """A vector division takes as long as ten products, and means divide by small constants.

    For an odd integer the remainder of the estimate is exact, and the quotient is never near a tie, not even
    among subnormal numbers. So one correction rounds it rightly.
    """
    divisor = y.constant
    if divisor is None or not 1 < divisor < _LARGEST_DIVISOR or divisor % 2 != 1 or not has_feature("fma"):
        return x / y
    estimate = x * (1 / divisor)
    excess, largest = estimate.fused_multiply_add(y, -x), float(x.format.max)
    # The excess over an infinite `x` is NaN. With these signs, a zero keeps its own.
    return select(excess < largest, excess, largest).fused_multiply_add(-1 / divisor, estimate)
