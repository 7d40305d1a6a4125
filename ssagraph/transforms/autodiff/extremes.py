"""Has the forward sweep say which operands a maximum or a minimum in a loop takes.

    r = minimum(a, b)    ->    r = selected(minimum(a, b), (a, b), (a <= b, b <= a))

The derivative then asks for the two masks alone. They are far smaller to tape than the operands, and can
still be computed again where those are at hand.
"""

from __future__ import annotations

from typing import TypeAlias

import numpy as np

from ssagraph.ir import Operand, Operation, Region, current_builder
from ssagraph.ops import elementwise as ew
from ssagraph.ops.control import LoopOperation
from ssagraph.ops.definition import Op, Pullback
from ssagraph.ops.markers import Marker

from ..regions import region_of
from ..rewrite import Rewriter

_Pair: TypeAlias = tuple[Operand, Operand]

_LEAST: set[Op] = {ew.minimum, ew.UFUNCS[np.fmin]}
_SKIPPING_NAN: set[Op] = {ew.UFUNCS[np.fmin], ew.UFUNCS[np.fmax]}
_EXTREMES: set[Op] = {ew.minimum, ew.maximum, *_SKIPPING_NAN}


def with_marked_extremes(region: Region) -> Region:
    """`region`, for a backward sweep that is built from it as it is. It computes the same values."""
    loops = [operation for operation in region.walk() if isinstance(operation, LoopOperation)]
    extremes = {
        operation
        for loop in loops
        for operation in loop.body.walk()
        if operation.kind in _EXTREMES and operation.result.type.dtype.kind == "f"
    }
    return region_of(region.params, lambda: _Marking(extremes).inline(region)) if extremes else region


class _Selected(Marker):
    """`selected(x, operands, masks)`: `x` is each operand where its mask holds. It folds if emitted again."""

    def simplify(self, x: Operand, operands: _Pair, masks: _Pair) -> Operand:
        return x

    def vjp(self, back: Pullback, g: Operand, x: Operand, operands: _Pair, masks: _Pair) -> None:
        masks = back.value(masks)
        share = ew.where(ew.logical_and(*masks), ew.multiply(g, 0.5), g)
        for operand, mask in zip(operands, masks, strict=True):
            back.add(operand, ew.where(mask, share, 0))


_selected = _Selected("selected")


class _Marking(Rewriter):
    def __init__(self, extremes: set[Operation]) -> None:
        super().__init__()
        self._extremes = extremes

    def emit(self, operation: Operation) -> list[Operand]:
        results = super().emit(operation)
        if operation not in self._extremes:
            return results
        a, b = self.get(operation.args)
        masks = _is_taken(operation.kind, a, b), _is_taken(operation.kind, b, a)
        return list(current_builder().append(_selected, (*results, (a, b), masks), {}).results)


def _is_taken(kind: Op, x: Operand, other: Operand) -> Operand:
    is_ahead = ew.less_equal(x, other) if kind in _LEAST else ew.less_equal(other, x)
    return ew.logical_or(is_ahead, ew.UFUNCS[np.isnan](other if kind in _SKIPPING_NAN else x))
