"""`np.emath`, whose results are complex if any element of a real argument needs that."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ssagraph.errors import CompileError
from ssagraph.trace.arrays.handles import Array
from ssagraph.trace.objects.typing import ArrayLike, Numeric

from ..sources import SUBSTITUTES
from ..traced_numpy import xp
from .models import is_assumed


def _in_domain(is_outside: Callable[[Array], Numeric], x: ArrayLike) -> Array:
    values = xp.array(x, copy=None)
    if values.type.dtype.kind == "c":
        return values
    refusal = CompileError("data decides whether this result of np.emath is complex", "Pass complex numbers.")
    if is_assumed(xp.any(is_outside(values)), refusal, usually=False):
        return xp.array(values, np.complex64 if values.type.dtype.char in "fbBhH" else complex)
    return values


_helpers: dict[str, Any] = np.emath.sqrt._implementation.__globals__  # type: ignore[attr-defined]
SUBSTITUTES[_helpers["_fix_real_lt_zero"]] = partial(_in_domain, lambda x: x < 0)
SUBSTITUTES[_helpers["_fix_real_abs_gt_1"]] = partial(_in_domain, lambda x: abs(x) > 1)
