"""Where each region stands among the branches and loops around it."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from ssagraph.analysis.dataflow import homes
from ssagraph.ir import Operation, Region, Value
from ssagraph.ops.control import LoopOperation


class Level(NamedTuple):
    """A region, the branch or loop that holds it, and the region that this stands in."""

    region: Region
    operation: Operation
    outer: Region


class Nesting:
    def __init__(self, top: Region) -> None:
        self.top = top
        self._homes = homes(top)
        self._levels = {
            region: Level(region, operation, outer)
            for outer in top.tree()
            for operation in outer.operations
            for region in operation.regions
        }

    def home(self, value: Value) -> Region:
        """The region that defines it. What is captured counts as defined at the top."""
        return self._homes.get(value, self.top)

    def outward(self, region: Region) -> Iterator[Level]:
        while region is not self.top:
            yield self._levels[region]
            region = self._levels[region].outer

    def loops_around(self, region: Region) -> list[LoopOperation]:
        """The innermost comes first."""
        operations = [level.operation for level in self.outward(region)]
        return [operation for operation in operations if isinstance(operation, LoopOperation)]

    def site(self, value: Value, user: Region) -> Region:
        """Where to tape a value that `user` needs: an array as deep in branches as no further loop allows."""
        home, site = self.home(value), user
        if not value.type.shape:
            return home
        for region, operation, outer in self.outward(user):
            if region is home:
                break
            if isinstance(operation, LoopOperation):
                site = outer
        return site
