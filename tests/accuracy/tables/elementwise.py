"""Functions that act on each item by rounding or choosing, and the ufuncs that other references need."""

import mpmath as mp
import numpy as np

from accuracy.cases import Case, each, reused
from accuracy.points import NOT_FINITE, ordinary


def ufunc(function, arity=1):
    return np.frompyfunc(function, arity, 1)


def predicate(function):
    return lambda x: np.asarray(ufunc(function)(x), bool)


sqrt, real, isnan = ufunc(mp.sqrt), ufunc(mp.re), predicate(mp.isnan)

EXACT = {
    **{
        f"np.{name}": ufunc(getattr(mp, name))
        for name in ("sqrt", "exp", "log", "sin", "cos", "tanh", "floor")
    },
    **{f"np.{name}": predicate(getattr(mp, name)) for name in ("isnan", "isfinite")},
    **dict.fromkeys(("np.round", "np.around"), ufunc(mp.nint)),
    "np.fix": ufunc(int),
    "np.real": real,
    "np.imag": ufunc(mp.im),
    "np.hypot": ufunc(mp.hypot, 2),
    "np.logaddexp": ufunc(lambda a, b: max(a, b) + mp.log1p(mp.exp(-abs(a - b))), 2),
    "np.fmax": ufunc(lambda a, b: b if mp.isnan(a) or b > a else a, 2),
}

CASES = [
    *reused("errstate geterr printoptions seterr", at=[ordinary]),
    *each("np.round np.around np.fix", "$(3 * u) * u", at=[ordinary]),
    Case(
        ("np.nan_to_num(u * v[:3], posinf=0, neginf=0)", "x = u * v[:3]; np.where(np.isfinite(x), x, 0)"),
        at=[ordinary, *NOT_FINITE],
    ),
    Case(("np.piecewise(v, [v > 0], [np.sqrt, np.square])", "np.where(v > 0, np.sqrt(abs(v)), v * v)")),
]
