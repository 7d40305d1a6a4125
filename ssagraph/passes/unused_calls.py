"""Keeps the calls of Python that the user's code makes and has no use for, since they may raise.

It runs on what was traced. A value that only a derivative does without may still be dropped.
"""

from __future__ import annotations

from ssagraph.ir import Operation, Region, values_in
from ssagraph.ops.foreign import foreign
from ssagraph.ops.special import OfMath
from ssagraph.ops.warning import library_call

from .dataflow import dependencies, reachable


def keep_unused_calls(region: Region) -> None:
    """In place."""
    if not any(op.kind is foreign or isinstance(op.kind, OfMath) for op in region.walk()):
        return
    effects = [
        op.args[0] if op.regions else op.args for op in region.walk() if op.regions or op.kind.has_effect
    ]
    used = reachable(values_in([region.results, effects]), dependencies(region))
    for home in region.tree():
        operations, home.operations = home.operations, []
        for operation in operations:
            if operation.kind is foreign and used.isdisjoint(operation.results):
                operation.kind = library_call
            elif isinstance(operation.kind, OfMath) and operation.result not in used:
                attrs = {"function": operation.kind.run, "elements": ()}
                home.operations.append(
                    Operation(library_call, (operation.args, ()), attrs, operation.location)
                )
            home.operations.append(operation)
