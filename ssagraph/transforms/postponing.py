"""Moves the warnings of a loop after it, so that its iterations can run on any thread.

for(...) { warn(%c) }   becomes   %n = for(..., [0]) { yield add(%count, %c) }  warn(%n)
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ssagraph.ir import INT, Operand, Operation, Region, Variable, current_builder, values_in
from ssagraph.ops.control import LoopOperation, for_
from ssagraph.ops.definition import applies
from ssagraph.ops.elementwise import add
from ssagraph.ops.pointwise import cast
from ssagraph.ops.warning import warn

from .rewrite import Rewriter


def postpone_warnings(region: Region) -> Region:
    """`region` itself, unless some loop has no effect but warnings whose text is the same each time."""
    warnings: dict[Operation, list[Operation]] = {}
    postponed: set[Operation] = set()
    for loop in region.walk():
        if applies(loop, for_) and loop not in postponed:
            effects = [operation for operation in loop.body.walk() if operation.kind.has_effect]
            if effects and all(
                applies(operation, warn) and not values_in(operation.values) for operation in effects
            ):
                warnings[loop] = effects
                postponed.update(loop.body.walk())
    return _Postponer(warnings).rebuild(region) if warnings else region


class _Postponer(Rewriter):
    def __init__(self, warnings: dict[Operation, list[Operation]]) -> None:
        super().__init__()
        self._warnings = warnings
        self._counts: dict[Operation, Variable] = {}

    def loop(self, operation: LoopOperation, inits: Sequence[Operand]) -> list[Operand]:
        own = self._warnings.get(operation, [])
        self._counts.update({warning: Variable(0) for warning in own})
        results = super().loop(operation, inits)
        for warning in own:
            with current_builder().located(warning.location):
                warn(self._counts[warning].get(), *warning.args[1:], **warning.attrs)
        return results

    def apply(self, operation: Operation, args: tuple[Any, ...]) -> Any:
        if (count := self._counts.get(operation)) is None:
            return super().apply(operation, args)
        count.set(add(count.get(), cast(args[0], to=INT)))
        return []
