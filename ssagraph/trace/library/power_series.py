"""`np.polynomial`, whose coefficients start from the lowest power."""

from __future__ import annotations

from typing import Any

import numpy as np

from ssagraph.trace.rules import implements
from ssagraph.trace.values.operands import as_array

from .creation import array
from .rearranging import flip


@implements(np.polynomial.polynomial.polyval)
def polyval(x: Any, c: Any, tensor: Any = True) -> Any:
    coefficients, points = array(c, ndmin=1), array(x) if isinstance(x, (list, tuple)) else x
    if coefficients.type.dtype.kind in "biu":
        coefficients = coefficients + 0.0
    if tensor:
        coefficients = coefficients[(..., *[None] * len(as_array(x).sizes))]
    highest, *others = flip(coefficients, 0)
    result = highest + points * 0
    for coefficient in others:
        result = coefficient + result * points
    return result
