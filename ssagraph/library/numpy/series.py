"""`np.poly1d` and `np.polynomial`. NumPy's own code for them is traced, on series that keep their zeros."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import partial
from types import FunctionType
from typing import Any

import numpy as np

from ssagraph.errors import CompileError
from ssagraph.ops.checks import ensure
from ssagraph.trace.arrays.handles import Array, wrap
from ssagraph.trace.language.attributes import attr
from ssagraph.trace.language.calls import call, call_rewritten
from ssagraph.trace.language.mutation import fresh
from ssagraph.trace.objects.standins import Instance
from ssagraph.trace.objects.typing import ArrayLike, BoolLike, Numeric
from ssagraph.trace.rules import OVERRIDES, RESOLVERS, Rule
from ssagraph.trace.values.operands import as_array, condition, operand

from ..sources import SUBSTITUTES, call_source, source_of
from ..traced_numpy import xp
from .linalg.solvers import complex_spectrum, unless_real
from .trimming import PADDING, Trimmed, padded, padding

# The methods whose results do not depend on whether the highest zeros are there.
_ARITHMETIC = re.compile(
    r"__(call|neg|pow|r?(add|sub|mul|truediv|floordiv|mod|divmod))__|deriv|integ|convert|cast|fromroots"
)
_OF_POLY1D = {np.polyadd, np.polysub, np.polymul, np.polydiv, np.polyder, np.polyint, np.polyval}


def with_zeros(function: Callable[..., object], /, *args: object, **kwargs: object) -> object:
    """Trace a function on series that keep their zeros. The polynomials that it gives are trimmed."""
    if PADDING.get():
        return call_source(function, *args, **kwargs)
    with padding():
        result = call_source(function, *map(_with_zeros, args), **kwargs)
    for part in result if isinstance(result, tuple) else [result]:
        if isinstance(part, Instance) and (key := _key_of_series(part)) and part.read is None:
            part.attributes[key] = Trimmed(as_array(part.attributes[key]), is_rising=key == "coef")
    return result


def _key_of_series(p: Instance) -> str | None:
    return next((key for key in ("coef", "coeffs") if isinstance(p.attributes.get(key), Array)), None)


def _with_zeros(x: object) -> object:
    if isinstance(x, Instance) and (key := _key_of_series(x)) and isinstance(x.attributes[key], Trimmed):
        return fresh(Instance(x.kind, x.read, {**x.attributes, key: padded(x.attributes[key])}))
    return padded(x)


def require_degree(highest: Numeric) -> None:
    cause = (
        "the highest coefficient of this polynomial is zero, so its degree depends on data. Leave that out."
    )
    ensure(condition(highest != 0), CompileError, cause)


def eigenvalues(companion: Array, *, in_order: bool) -> Numeric:
    """`np.linalg.eigvals`, for the roots of a polynomial."""
    ensure(
        condition(xp.all(xp.isfinite(companion))),
        np.linalg.LinAlgError,
        "Array must not contain infs or NaNs",
    )
    if companion.sizes == (1, 1):
        return xp.array(companion[0])
    (found,) = complex_spectrum(companion.read(), vectors=False)
    roots = operand(xp.sort(wrap(found))) if in_order else found
    narrows = companion.type.dtype.kind != "c" and np.roots([1, 0, -1]).dtype.kind == "f"
    return wrap(unless_real(roots, found) if narrows else roots)


def _roots(p: ArrayLike) -> Numeric:
    series = xp.array(xp.atleast_1d(padded(p)) + 0.0)
    ensure(len(series.sizes) == 1, ValueError, "Input must be a rank-1 array.")
    require_degree(series[0])
    companion = xp.array(xp.eye(wrap(series.sizes[0]) - 1, k=-1, dtype=series.type.dtype))
    companion[:1][...] = -series[1:] / series[0]  # type: ignore[index]
    return eigenvalues(companion, in_order=False)


def _i0(x: ArrayLike) -> Numeric:
    """NumPy's series is in `abs(x)`, which has no curvature at zero. Near there, this is the power series."""
    values, quarter = call_rewritten(source_of(np.i0), x), xp.square(xp.clip(x, -1, 1)) / 4  # type: ignore[arg-type]
    return xp.where(
        quarter < 0.0025, 1 + quarter * (1 + quarter / 4 * (1 + quarter / 9 * (1 + quarter / 16))), values
    )


def _initialise_poly1d(p: Instance, c_or_r: Any, r: BoolLike = False, variable: str | None = None) -> None:
    if isinstance(c_or_r, Instance) and issubclass(c_or_r.kind, np.poly1d):
        series, variable = attr(c_or_r, "coeffs"), variable or attr(c_or_r, "variable")
    else:
        series = xp.atleast_1d(padded(call(np.poly, c_or_r) if r else c_or_r))
        ensure(len(series.sizes) == 1, ValueError, "Polynomial must be 1d only.")
        if series.sizes == (0,):
            series = xp.zeros(1, series.type.dtype)
        series = series if PADDING.get() else Trimmed(series, is_rising=False)
    call(attr(attr(p, "__dict__"), "update"), coeffs=series, _variable=variable or "x")


def _call_poly1d(p: Instance, val: object) -> object:
    """Most programs only evaluate a fit, and so need none of NumPy's source read."""
    return call(np.polyval, attr(p, "__dict__")["coeffs"], val)


def _resolve(function: object) -> Rule | None:
    if not isinstance(function, FunctionType):
        return None
    owner, _, name = function.__qualname__.partition(".")
    is_method = owner in ("poly1d", "ABCPolyBase") and function.__module__.startswith("numpy")
    return Rule(name, partial(with_zeros, function)) if is_method and _ARITHMETIC.fullmatch(name) else None


def _on_poly1d(function: Any, args: tuple[Any, ...], kwargs: dict[str, object]) -> object:
    if function is np.polydiv and PADDING.get():
        require_degree(call(np.atleast_1d, args[1])[0])
    if (
        any(isinstance(x, Instance) and issubclass(x.kind, np.poly1d) for x in args)
        and function in _OF_POLY1D
    ):
        gives_poly1d = function is not np.polyval
        return (with_zeros if gives_poly1d else call_source)(function, *args, **kwargs)
    return NotImplemented


SUBSTITUTES.update({np.i0: _i0, np.roots: _roots, np.poly1d.__init__: _initialise_poly1d})
SUBSTITUTES[np.poly1d.__call__] = _call_poly1d
RESOLVERS.append(_resolve)
OVERRIDES.insert(0, _on_poly1d)
