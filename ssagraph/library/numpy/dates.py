"""`np.datetime64` and `np.timedelta64`. Like strings, they are constants, worked on while tracing."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from ssagraph.ops.foreign import leaves_of
from ssagraph.trace.objects.standins import Instance
from ssagraph.trace.rules import OVERRIDES, RESOLVERS, Rule

from .objects import on_constants

DATES = (np.datetime64, np.timedelta64)
_CALENDAR = (*DATES, np.busday_count, np.busday_offset, np.is_busday, np.datetime_as_string, np.datetime_data)
_CREATING = (np.arange, np.array, np.asarray, np.atleast_1d)


def _resolve(function: Any) -> Rule | None:
    is_method = isinstance(getattr(function, "__self__", None), DATES)
    if is_method or any(function is one for one in _CALENDAR):
        return Rule(function.__name__, partial(on_constants, function), takes_mixed=True)
    return None


def _override(function: Any, args: tuple[object, ...], kwargs: dict[str, Any]) -> object:
    """For a call that has no array of dates to take it over."""
    if not (isinstance(function, np.ufunc) or function in _CREATING):
        return NotImplemented
    has_dates = any(isinstance(x, DATES) for x in leaves_of(args))
    makes_dates = function is np.arange and np.dtype(kwargs.get("dtype")).kind in "Mm"
    if not (has_dates or makes_dates) or any(isinstance(x, Instance) for x in (*args, kwargs.get("out"))):
        return NotImplemented
    return on_constants(function, *args, **kwargs)


RESOLVERS.append(_resolve)
OVERRIDES.insert(0, _override)
