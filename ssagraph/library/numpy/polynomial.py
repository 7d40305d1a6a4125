"""`np.polynomial`, whose coefficients start from the lowest degree."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np

from ssagraph.trace.language.calls import call_rewritten
from ssagraph.trace.rules import implements
from ssagraph.trace.state.known import known


def _on_constants(function: Callable[..., object], *args: object) -> object:
    return function(*known(args, "a degree or an axis"))


_FAMILIES = {
    "chebyshev": "cheb",
    "hermite": "herm",
    "hermite_e": "herme",
    "laguerre": "lag",
    "legendre": "leg",
    "polynomial": "poly",
}
# NumPy's own code for these is plain Python, and is traced like the user's.
for _module, _prefix in _FAMILIES.items():
    for _suffix in ("val", "der", "int", "vander"):
        _function = getattr(getattr(np.polynomial, _module), _prefix + _suffix)
        implements(_function)(partial(call_rewritten, _function))
for _function in (np.polynomial.polyutils._as_int, np.lib.array_utils.normalize_axis_index):
    implements(_function)(partial(_on_constants, _function))
