"""Keeps the calls of Python that the user's code makes and has no use for, since they may raise.

    y = foreign([x], function=f)      ->    y = library_call([x], function=f)
    return x                                return x

A `library_call` has an effect, so it is not dead code. A value that only a derivative does without may still
be dropped.
"""

from __future__ import annotations

from ssagraph.analysis.calls import dependencies_through_calls
from ssagraph.analysis.dataflow import reachable
from ssagraph.ir import Operand, Operation, Region, values_in
from ssagraph.ops.calls import CallOperation
from ssagraph.ops.control import LoopOperation
from ssagraph.ops.foreign import foreign
from ssagraph.ops.special import OfMath
from ssagraph.ops.warning import library_call

from .simplify import needed_params


def keep_unused_calls(region: Region, written: set[Operation]) -> None:
    """In place, for those among the operations that are `written` in the user's code."""
    calls = {op for op in written if op.kind is foreign or isinstance(op.kind, OfMath)}
    if not calls:
        return
    effects = [_needed_anyway(op) for op in region.walk() if op.regions or op.kind.has_effect]
    used = reachable(values_in([region.results, effects]), dependencies_through_calls(region))
    for home in region.tree():
        operations, home.operations = home.operations, []
        for operation in operations:
            is_unused = operation in calls and used.isdisjoint(operation.results)
            if is_unused and operation.kind is foreign:
                operation.mutate(library_call)
            elif is_unused:
                attrs = {"function": operation.kind.run, "elements": ()}
                home.operations.append(
                    Operation(library_call, (operation.args, ()), attrs, operation.location)
                )
            home.operations.append(operation)


def _needed_anyway(operation: Operation) -> Operand | list[Operand]:
    if isinstance(operation, CallOperation):
        return [operation.args[k] for k in needed_params(operation.callee, ())]
    return operation.head if isinstance(operation, LoopOperation) else operation.operands
