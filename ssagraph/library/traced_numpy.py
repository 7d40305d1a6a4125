"""`xp` is NumPy as traced code sees it, so that a rule can be written in terms of other rules."""

from __future__ import annotations

from typing import Any

import numpy as np

from ssagraph.trace.rules import FUNCTIONS


class _TracedNumPy:
    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return FUNCTIONS[getattr(np, name)]


xp = _TracedNumPy()
