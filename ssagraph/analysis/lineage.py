"""In a planned program: which arrays lie in the very memory of an earlier one.

`chains.py` says where that could be so. This says where it is, now that the copies are in.
"""

from __future__ import annotations

from ssagraph.ir import Operand, Region, Value
from ssagraph.ops.control import LoopOperation, if_
from ssagraph.ops.slicing import append, truncate

from .ownership import arrays_in, in_place_operands, root_of


class Lineage:
    def __init__(self, region: Region) -> None:
        # The result of a branch, if both arms leave it in the memory of one array from outside.
        self.inherited: dict[Value, Value] = {}
        # The carried arrays that each iteration leaves where it found them.
        self.steady: set[Value] = set()
        self._origins(region)

    def _origins(self, region: Region) -> list[Operand]:
        """For each result, the oldest array in whose memory it lies, going no further back than `region`."""
        origins: dict[Value, Value] = {}
        for operation in region.operations:
            pairs: list[tuple[Value, Value]] = []
            if operation.kind is if_:
                arms = map(self._origins, operation.regions)
                for result, first, second in zip(operation.results, *arms, strict=True):
                    if result.type.shape and first is second:
                        self.inherited[result] = first
                        pairs.append((result, first))
            elif isinstance(operation, LoopOperation):
                ends = self._origins(operation.body)[operation.kind.leading :]
                for param, end, init, final in zip(
                    operation.params, ends, operation.inits, operation.finals, strict=True
                ):
                    if param.type.shape and end is param:
                        self.steady.add(param)
                        pairs.append((final, init))
            elif root_of(operation).kind not in (append, truncate):
                pairs += zip(operation.results, arrays_in(in_place_operands(operation)), strict=False)
            origins.update({new: origins.get(old, old) for new, old in pairs})
        return [origins.get(x, x) if isinstance(x, Value) else x for x in region.results]
