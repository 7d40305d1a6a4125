"""The total of a reduction that a loop computes part by part, as accurate as if it were computed at once."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from ssagraph.ir import Operand, Type, Value
from ssagraph.ops import elementwise as ew
from ssagraph.ops.control import Loop
from ssagraph.ops.planning import compensated_add
from ssagraph.ops.pointwise import astype
from ssagraph.ops.reductions import Reduction, sum_
from ssagraph.ops.shapes import broadcast

# So many parts lose no more than the terms of one partial sum in a kernel.
_FEW_PARTS = 64


class Total:
    """A sum of floats is carried with twice their precision: in double, or with its rounding errors."""

    def __init__(self, loop: Loop, kind: Reduction, type_: Type) -> None:
        self._kind, self._dtype = kind, type_.dtype
        is_short = isinstance(loop.count, int) and loop.count <= _FEW_PARTS
        is_wide = kind is sum_ and self._dtype.kind in "fc" and not is_short
        self._is_compensated = is_wide and np.finfo(self._dtype).bits == 64
        dtype = np.result_type(self._dtype, complex if self._is_compensated else float) if is_wide else None
        start = broadcast(kind.identity(self._dtype if dtype is None else dtype), type_.shape)
        count = 2 if self._is_compensated and self._dtype.kind == "c" else 1
        self._params = [loop.scope.carry(start) for _ in range(count)]

    def updates(self, part: Operand) -> dict[Value, Operand]:
        """What the loop carries on, with one more part."""
        combine = compensated_add if self._is_compensated else ew.UFUNCS[self._kind.ufunc]
        terms = [ew.real(part), ew.imag(part)] if self._params[1:] else [part]
        return {param: combine(param, term) for param, term in zip(self._params, terms, strict=True)}

    def result(self, finals: Mapping[Value, Operand]) -> Operand:
        totals = [finals[param] for param in self._params]
        if self._is_compensated:
            totals = list(map(_corrected, totals))
        return ew.make_complex(*totals) if totals[1:] else astype(totals[0], self._dtype)


def _corrected(pair: Operand) -> Operand:
    """Beside an infinite sum the error is NaN."""
    error = ew.imag(pair)
    return ew.add(ew.real(pair), ew.where(ew.equal(error, error), error, 0))
