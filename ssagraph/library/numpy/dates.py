"""`np.datetime64` and `np.timedelta64`. Like strings, they are constants, which NumPy works on while tracing."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ssagraph.ops.foreign import leaves_of
from ssagraph.trace.rules import OVERRIDES, RESOLVERS, Rule

from .objects import adopted, real

DATES = (np.datetime64, np.timedelta64)
_CALENDAR = (*DATES, np.busday_count, np.busday_offset, np.is_busday, np.datetime_as_string, np.datetime_data)


def on_dates(function: Callable[..., object], /, *args: object, **kwargs: object) -> object:
    return adopted(function(*real(args), **{name: real(x) for name, x in kwargs.items()}))


def _resolve(function: Any) -> Rule | None:
    is_method = isinstance(getattr(function, "__self__", None), DATES)
    if is_method or any(function is one for one in _CALENDAR):
        return Rule(function.__name__, partial(on_dates, function), takes_mixed=True)
    return None


def _override(function: Any, args: tuple[object, ...], kwargs: dict[str, object]) -> object:
    if not (isinstance(function, np.ufunc) or function in _OF_DATES) or "out" in kwargs:
        return NotImplemented
    has_dates = any(isinstance(x, DATES) for x in leaves_of(args)) or _is_dtype_of_dates(kwargs.get("dtype"))
    return on_dates(function, *args, **kwargs) if has_dates else NotImplemented


def _is_dtype_of_dates(spec: Any) -> bool:
    return isinstance(spec, (str, np.dtype, type)) and np.dtype(spec).kind in "Mm"


_OF_DATES = {np.arange, np.array, np.asarray, np.atleast_1d}
RESOLVERS.append(_resolve)
OVERRIDES.insert(0, _override)
