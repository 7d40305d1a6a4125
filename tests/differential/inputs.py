"""Arrays and numbers at the edges: of every dtype and layout, empty or 0-d, with NaNs or extreme integers."""

import math

import numpy as np

DTYPES = "f8 f8 f8 f8 f8 f4 f4 f2 c16 c8 i8 i8 i4 i2 i1 u8 u8 u4 u2 u1 ?".split()
SHAPES = [
    (),
    (0,),
    (1,),
    (3,),
    (3,),
    (4,),
    (5,),
    (2, 3),
    (2, 3),
    (3, 3),
    (3, 3),
    (3, 1),
    (1, 1),
    (0, 3),
    (3, 0),
]
SHAPES += [(4, 3), (2, 3, 3), (3, 2, 4), (2, 0, 3)]
LAYOUTS = ["C", "C", "C", "F", "F", "reversed", "strided", "rotated"]


def edges(dtype, infinities=True):
    if dtype.kind in "fc":
        return [math.nan, math.nan, 0.0, -0.0, *([math.inf, -math.inf] if infinities else [])]
    if dtype.kind == "b":
        return [False, True]
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    # Neighbours that a float64 cannot tell apart, on both sides of the end of int64.
    wide = [2**53, 2**53 + 1, 2**63 - 2, 2**63 - 1, 2**63] if dtype.itemsize == 8 else []
    return [low, low + 1, high - 1, high, 0, *(number for number in wide if number <= high)]


def number(random, dtype, share, infinities=True):
    """A Python scalar that `dtype` holds exactly. This share of them are edge values."""
    if dtype.kind == "c":
        return complex(*(number(random, np.dtype(float), share / 2, infinities) for _ in range(2)))
    if dtype.kind == "b" or random.random() < share:
        return random.choice(edges(dtype, infinities))
    if dtype.kind == "f":
        return random.randint(-12, 20) / 4
    return random.randint(0 if dtype.kind == "u" else -4, 7)


def filled(random, dtype, shape, share, infinities=True):
    numbers = [number(random, dtype, share, infinities) for _ in range(math.prod(shape))]
    return np.array(numbers, dtype).reshape(shape)


def laid_out(x, layout):
    """A copy of an array, whose elements lie in memory in this way."""
    if layout in ("C", "F") or not x.ndim:
        return x.copy("F" if layout == "F" else "C")
    if layout == "reversed":
        return x[::-1].copy()[::-1]
    if layout == "strided":
        return np.repeat(x, 2, -1)[..., ::2]
    return np.moveaxis(np.moveaxis(x, 0, -1).copy(), -1, 0)


def source_of(x, layout="C"):
    """An expression for a number, a nested list or an array."""
    if isinstance(x, np.ndarray):
        text = (
            f"np.array({source_of(x.tolist())}, '{x.dtype}')"
            if x.size
            else f"np.ones({x.shape}, '{x.dtype}')"
        )
        return text if layout == "C" or not x.ndim else f"laid_out({text}, '{layout}')"
    if isinstance(x, np.generic):
        return f"np.{x.dtype}({source_of(x.item())})"
    if isinstance(x, list):
        return f"[{', '.join(map(source_of, x))}]"
    if isinstance(x, complex):
        return f"complex({source_of(x.real)}, {source_of(x.imag)})"
    return repr(x).replace("nan", "np.nan").replace("inf", "np.inf")
