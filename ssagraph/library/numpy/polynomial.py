"""The functions of `np.polynomial`, from their source. Coefficients start from the lowest degree."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ssagraph.trace.arrays.handles import Array
from ssagraph.trace.language.calls import call_rewritten
from ssagraph.trace.objects.standins import Instance
from ssagraph.trace.objects.typing import ArrayLike, Numeric
from ssagraph.trace.rules import implements
from ssagraph.trace.state.frames import is_in_library
from ssagraph.trace.state.known import known

from ..opaque import evaluated, opaque
from ..sources import SUBSTITUTES, call_source, source_of
from ..traced_numpy import xp
from .series import eigenvalues, require_degree
from .trimming import PADDING, Trimmed, padded, padding

Function = Callable[..., Any]
utilities: Any = np.polynomial.polyutils

_FAMILIES = {
    "chebyshev": "cheb",
    "hermite": "herm",
    "hermite_e": "herme",
    "laguerre": "lag",
    "legendre": "leg",
    "polynomial": "poly",
}


def _apply(function: Function, /, *args: object, **kwargs: object) -> object:
    if (result := evaluated(function, args, kwargs)) is not NotImplemented:
        return result
    if is_in_library() or re.search(r"(val|der|int|vander)$", function.__name__):
        return call_source(function, *args, **kwargs)
    return opaque(function, *args, **kwargs)


def _traced(function: Function, /, *args: object, **kwargs: object) -> Any:
    return call_rewritten(source_of(function) or function, *args, **kwargs)


def _arithmetic(function: Function, /, *args: object, **kwargs: object) -> object:
    is_outermost = not PADDING.get()
    with padding():
        result = _traced(function, *map(padded, args), **kwargs)
    if not is_outermost:
        return result
    trim = partial(Trimmed, is_rising=True)
    return tuple(map(trim, result)) if isinstance(result, tuple) else trim(result)


def _divide(function: Function, c1: ArrayLike, c2: ArrayLike) -> object:
    require_degree(xp.atleast_1d(padded(c2))[-1])
    return _arithmetic(function, c1, c2)


def _evaluate(function: Function, /, *args: object, **kwargs: object) -> object:
    return _traced(function, *map(padded, args), **kwargs)


def _line(function: Function, off: Numeric, scl: Numeric) -> object:
    if not PADDING.get():
        return _traced(function, off, scl)
    return xp.array([off, 0]) + scl * xp.array(function(0, 1))


def _times_x(function: Function, c: ArrayLike) -> object:
    """NumPy has a case of its own for the series of one zero, which one more zero avoids."""
    series = xp.atleast_1d(padded(c))
    if PADDING.get() and series.sizes == (1,):
        return _traced(function, xp.append(series, 0 * series))[:2]
    return _arithmetic(function, series)


def _roots(companion: Function, c: ArrayLike) -> Numeric:
    (series,) = _traced(utilities.as_series, [c], trim=False)
    if series.sizes == (1,):
        return xp.array(series[:0])
    require_degree(series[-1])
    with padding():
        return eigenvalues(_traced(companion, series), in_order=True)


def _trim(series: Array) -> Array:
    return series if PADDING.get() else Trimmed(series, is_rising=True)


def _map_domain(x: Any, old: ArrayLike, new: ArrayLike) -> object:
    """For a polynomial `x`, NumPy goes through an array that holds it."""
    if not (isinstance(x, Instance) and issubclass(x.kind, np.polynomial._polybase.ABCPolyBase)):
        return _traced(utilities.mapdomain, x, old, new)
    offset, scale = _traced(utilities.mapparms, old, new)
    return offset + scale * x


_BY_SUFFIX: dict[str, Function] = {
    **dict.fromkeys(("add", "sub", "mul", "pow", "fromroots", "2poly"), _arithmetic),
    "div": _divide,
    "val": _evaluate,
    "line": _line,
    "mulx": _times_x,
}
for _name, _prefix in _FAMILIES.items():
    _module = vars(getattr(np.polynomial, _name))
    for _suffix, _substitute in _BY_SUFFIX.items():
        if _function := _module.get(_prefix + _suffix):
            SUBSTITUTES[_function] = partial(_substitute, _function)
    if _function := _module.get(f"poly2{_prefix}"):
        SUBSTITUTES[_function] = partial(_arithmetic, _function)
    SUBSTITUTES[_module[f"{_prefix}roots"]] = partial(_roots, _module[f"{_prefix}companion"])
    for _function in map(_module.get, _module["__all__"]):
        if source_of(_function) and _function is not utilities.trimcoef:
            implements(_function)(partial(_apply, _function))
SUBSTITUTES[utilities.trimseq] = _trim
implements(utilities.mapdomain)(_map_domain)
for _function in (
    utilities.as_series,
    utilities.getdomain,
    utilities.mapparms,
    utilities.trimseq,
    utilities.trimcoef,
):
    implements(_function)(partial(_apply, _function))
implements(utilities._as_int)(lambda x, desc: utilities._as_int(known(x, "a degree or an axis"), desc))
