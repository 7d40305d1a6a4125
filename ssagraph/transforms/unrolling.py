"""Writes out the short loops that add up large arrays, so that all their terms take one pass over memory."""

from __future__ import annotations

from ssagraph.analysis.costs import volume
from ssagraph.analysis.independence import Carried
from ssagraph.analysis.windows import SMALLEST
from ssagraph.ir import Operand, Operation, Region
from ssagraph.ops.control import LoopParts, for_
from ssagraph.ops.pointwise import takes_any_elements

from .rewrite import Rewriter

_MOST_STEPS, _MOST_OPERATIONS = 9, 160


def unroll_sums(region: Region) -> Region:
    """A region with the same results."""
    return _Unroller().rebuild(region) if any(map(_pays, region.walk())) else region


class _Unroller(Rewriter):
    def emit(self, operation: Operation) -> list[Operand]:
        if not _pays(operation):
            return super().emit(operation)
        parts = LoopParts(operation)
        carried = list(self.get(parts.inits))
        for step in range(parts.head):
            self.replacements.update(zip(parts.body.params, [step, *carried], strict=True))
            carried = self.inline(parts.body)
        return carried


def _pays(operation: Operation) -> bool:
    if operation.kind is not for_:
        return False
    parts = LoopParts(operation)
    steps, body = parts.head, parts.body.operations
    if type(steps) is not int or steps > _MOST_STEPS or steps * len(body) > _MOST_OPERATIONS:
        return False
    large = [param for param in parts.params if volume(param.type.shape) >= SMALLEST]
    # With the counter a constant, what relies on a check would raise while it is folded.
    is_plain = all(takes_any_elements(inner) and not inner.regions for inner in body)
    return is_plain and any(map(Carried(parts).total, large))
