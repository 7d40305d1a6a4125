"""Finds the writes under `vmap` that would reach nobody.

A staged call keeps its writes to older arrays to itself. One that the call neither reads nor returns can only
have been meant for the caller.
"""

from __future__ import annotations

from collections.abc import Sequence

from ssagraph.errors import CompileError, Location
from ssagraph.ir import Operand, Operation, Region, Scope, Value, values_in
from ssagraph.ops.markers import label
from ssagraph.trace.arrays.cells import Cell, Change
from ssagraph.transforms.rewrite import Rewriter
from ssagraph.transforms.simplify import remove_dead_code


class LostChange(CompileError):
    """A refusal that tracing again with plain lists would only hide."""

    @staticmethod
    def at(location: Location | None) -> LostChange:
        return LostChange(
            "a change to a list, a dict or an object would be lost: vmap leaves its arguments as they were, "
            "and the function neither reads nor returns what it puts there",
            "Return the values, and take them from the results of vmap.",
            location,
        )


class LostWrites:
    """Labels each write to an array that is older than `scope`, to see afterwards which are dead code."""

    def __init__(self, scope: Scope) -> None:
        self._scope = scope
        # A write has a label in each cell that it may reach.
        self._writes: list[list[Operation]] = []

    def watch(self, cell: Cell, write: Change) -> Change:
        if all(self._scope in reached.variable.home.outward() for reached in (cell, *cell.links)):
            return write
        labels: list[Operation] = []
        self._writes.append(labels)

        def labelled(before: Operand) -> Operand:
            after: Value = label(write(before))
            assert after.operation is not None
            labels.append(after.operation)
            return after

        return labelled

    def refuse(self, region: Region, stored: Sequence[Sequence[Operand]]) -> Region:
        """Raise for a write that is dead in the finished region. Otherwise give that without the labels.

        `stored` has, for each part of an argument that was assigned, the numbers and arrays put there.
        """
        # The body of a loop may have been traced several times, and only the last is in the region.
        emitted = set(region.walk())
        remove_dead_code(region)
        live = set(region.walk())
        for labels in self._writes:
            if not emitted.isdisjoint(labels) and live.isdisjoint(labels):
                raise CompileError(
                    "this write would be lost: vmap leaves arguments and captured arrays as they were, "
                    "and the function neither reads nor returns what it writes here",
                    "Return the array, and take it from the results of vmap.",
                    labels[0].location,
                )
        for operands in stored:
            makers = [x.operation for x in values_in(operands) if x.operation and x.operation in emitted]
            if makers and live.isdisjoint(makers):
                raise LostChange.at(makers[0].location)
        return _Unlabelling({op for labels in self._writes for op in labels}).rebuild(region)


class _Unlabelling(Rewriter):
    def __init__(self, labels: set[Operation]) -> None:
        super().__init__()
        self._labels = labels

    def apply(self, operation: Operation, args: tuple[object, ...]) -> object:
        return args[0] if operation in self._labels else super().apply(operation, args)
