"""`xp` is NumPy as traced code sees it, so that a rule can be written in terms of other rules."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ssagraph.trace.arrays.handles import Array
from ssagraph.trace.objects.typing import Numeric
from ssagraph.trace.rules import FUNCTIONS


class _TracedNumPy:
    # Those that never give a scalar.
    array: Callable[..., Array]
    atleast_1d: Callable[..., Array]
    atleast_2d: Callable[..., Array]
    broadcast_arrays: Callable[..., tuple[Array, ...]]
    broadcast_to: Callable[..., Array]
    moveaxis: Callable[..., Array]
    roll: Callable[..., Array]
    sort: Callable[..., Array]
    transpose: Callable[..., Array]
    zeros_like: Callable[..., Array]

    def __getattr__(self, name: str) -> Callable[..., Numeric]:
        if name.startswith("_"):
            raise AttributeError(name)
        return FUNCTIONS[getattr(np, name)]


xp = _TracedNumPy()
