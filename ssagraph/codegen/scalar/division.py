"""Integer division. A divisor of 0 gives 0, and the quotient wraps.

No common CPU divides vectors of integers, so those go by way of doubles.
"""

from .values import ANCHOR, ANCHOR_BITS, Int, Limited, Real, select

# Below this magnitude, the estimate of a quotient is off by less than a half, and all else is exact.
_EXACT = 1 << 50
_LARGE_DIVISOR = 1 << 24


def floor_divide(x: Int, y: Int) -> Int | Limited[Int]:
    return _limited(_floored(x, y)[0], x, y)


def remainder(x: Int, y: Int) -> Int | Limited[Int]:
    return _limited(_floored(x, y)[1], x, y)


def fmod(x: Int, y: Int) -> Int | Limited[Int]:
    rest = _floored(x, y)[1]
    return _limited(select((rest != 0) & ((x ^ y) < 0), rest - y, rest), x, y)


def _goes_by_doubles(y: Int) -> bool:
    """LLVM turns a constant divisor into a product, which it takes lane by lane for 64 bits.

    That is still best for a large one, as in a hash, whose dividends are too large for doubles.
    """
    if y.lanes == 1 or y.constant is None:
        return y.lanes > 1
    return y.width == 64 and 0 < y.constant < _LARGE_DIVISOR and y.constant.bit_count() > 1


def _limited(result: Int, x: Int, y: Int) -> Int | Limited[Int]:
    if x.width < 64 or not _goes_by_doubles(y):
        return result
    offset = _EXACT if x.signed else 0
    return Limited(result, ((x + offset) | (y + offset)).unsigned() < _EXACT + offset)


def _floored(x: Int, y: Int) -> tuple[Int, Int]:
    """Python's `divmod`."""
    if (divisor := y.constant) is not None and divisor > 0 and divisor.bit_count() == 1:
        return x >> (divisor.bit_length() - 1), x & (divisor - 1)
    quotient, rest = (_by_doubles if _goes_by_doubles(y) else _by_instruction)(x, y)
    return select(y != 0, quotient, 0), rest


def _by_instruction(x: Int, y: Int) -> tuple[Int, Int]:
    traps = y == 0
    if x.signed:
        traps |= (x == -(2 ** (x.width - 1))) & (y == -1)
    divisor = select(~traps, y, 1)
    quotient = x.divide(divisor)
    rest = x - quotient * divisor
    rounded_up = (rest != 0) & ((rest ^ y) < 0)
    return select(rounded_up, quotient - 1, quotient), select(rounded_up, rest + y, rest)


def _by_doubles(x: Int, y: Int) -> tuple[Int, Int]:
    """The reciprocal of a divisor that is the same throughout a loop is taken only once."""
    dividend, divisor = _to_double(x), _to_double(select(y != 0, y, 1))
    anchored = dividend.multiply_add(1 / divisor, ANCHOR)
    rest = (ANCHOR - anchored).multiply_add(divisor, dividend)
    rounded_up = rest * divisor < 0
    quotient, rest = select(rounded_up, anchored - 1, anchored), select(rounded_up, rest + divisor, rest)
    return _low_bits(quotient, x), _low_bits(rest + ANCHOR, x)


def _to_double(x: Int) -> Real:
    """Before AVX-512, x86 cannot convert vectors of int64."""
    if x.width < 64:
        return x.to_real(64)
    return (x + ANCHOR_BITS).view_real() - ANCHOR


def _low_bits(anchored: Real, like: Int) -> Int:
    return like.holding((anchored.view_int() - ANCHOR_BITS).resize(like.width).llvm)
