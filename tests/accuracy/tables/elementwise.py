"""Functions that act on each item by rounding or choosing, and the ufuncs that other references need."""

import mpmath as mp
import numpy as np

from accuracy.cases import reused
from accuracy.points import ordinary


def ufunc(function, arity=1):
    return np.frompyfunc(function, arity, 1)


def predicate(function):
    return lambda x: np.asarray(ufunc(function)(x), bool)


EXACT = {
    **{
        f"np.{name}": ufunc(getattr(mp, name))
        for name in ("sqrt", "exp", "log", "sin", "cos", "tanh", "floor")
    },
    **{f"np.{name}": predicate(getattr(mp, name)) for name in ("isnan", "isfinite")},
    "np.real": ufunc(mp.re),
    "np.imag": ufunc(mp.im),
    "np.hypot": ufunc(mp.hypot, 2),
    "np.logaddexp": ufunc(lambda a, b: max(a, b) + mp.log1p(mp.exp(-abs(a - b))), 2),
}

CASES = [*reused("errstate", at=[ordinary])]
