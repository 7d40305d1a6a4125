"""Division with a remainder. The results are NumPy's, bit for bit."""

import math

from ..values import Bit, Limited, Real, select


def fmod(x: Real, y: Real) -> Limited[Real]:
    return Limited(*_truncated_remainder(x, y))


def remainder(x: Real, y: Real) -> Limited[Real]:
    rest, holds = _truncated_remainder(x, y)
    return Limited(select(_is_opposed(rest, y), rest + y, rest).copysign(y), holds)


def floor_divide(x: Real, y: Real) -> Limited[Real]:
    rest, holds = _truncated_remainder(x, y)
    quotient = ((x - rest) / y).intrinsic("rint")
    floored = select(_is_opposed(rest, y), quotient - 1, quotient).copysign(x / y)
    return Limited(select(y == 0, x / y, floored), holds)


def _truncated_remainder(x: Real, y: Real) -> tuple[Real, Bit]:
    quotient = abs(x / y).intrinsic("trunc")
    rest = (-quotient).fused_multiply_add(abs(y), abs(x))
    # The division may have rounded up to the next integer.
    rest = select(rest < 0, rest + abs(y), rest)
    is_exact = (quotient < 2.0 ** (x.format.nmant - 2)) & (abs(y) < math.inf)
    return rest.copysign(x), is_exact | (y == 0)


def _is_opposed(rest: Real, y: Real) -> Bit:
    return (rest != 0) & ((rest < 0) ^ (y < 0))
