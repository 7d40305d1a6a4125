"""Finds the values that are successive versions of one array.

A chain runs through writes, through branches that hand the array on, and through loops that carry it.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field

from ssagraph.ir import Operation, Region, Value, type_of, values_in
from ssagraph.ops.control import LoopOperation, if_
from ssagraph.ops.definition import WriteOperation

from .dataflow import homes


@dataclass(eq=False)
class Chain:
    home: Region
    # The newest version that `home` itself defines.
    last: Value
    writes: list[WriteOperation] = field(default_factory=list)
    # The versions that an arm of a branch gives up for another array, each with that arm.
    replaced: list[tuple[Value, Region]] = field(default_factory=list)
    # Chains that a loop swaps with one another, this one included, share this list.
    group: list[Chain] = field(default_factory=list)


class Chains:
    """With `through_replacements`, a branch continues a chain even if one of its arms makes a new array."""

    def __init__(self, region: Region, *, through_replacements: bool = False) -> None:
        self._top = region
        self._through_replacements = through_replacements
        # For the result of such a branch, that arm.
        self._replacing: dict[Value, Region] = {}
        self._homes = homes(region)
        self._previous: dict[Value, Value] = {}
        # Per loop: for each position whose update is a version of a parameter, that parameter's position.
        self._cycles: dict[Operation, dict[int, int]] = {}
        self.of: dict[Value, Chain] = {}
        self._link(region)
        self._assign(region, set())

    def home(self, value: Value) -> Region:
        return self._homes.get(value, self._top)

    def previous(self, value: Value) -> Value | None:
        """The version before `value` in its chain."""
        before = self._previous.get(value)
        return before if before is not None and self.of.get(before) is self.of.get(value) else None

    def _link(self, region: Region) -> None:
        """Give each version at most one successor: the last operation that changes it."""
        claimed = set(values_in(region.results))
        for operation in reversed(region.operations):
            for nested in operation.regions:
                self._link(nested)
            for result, before in self._candidates(operation):
                if isinstance(before, Value) and before.type.shape and before not in claimed:
                    claimed.add(before)
                    self._previous[result] = before

    def _candidates(self, operation: Operation) -> Iterator[tuple[Value, object]]:
        if isinstance(operation, WriteOperation):
            yield operation.result, operation.array
        elif operation.kind is if_:
            for position, result in enumerate(operation.results):
                first, second = (self._origin(arm.results[position], arm) for arm in operation.regions)
                if first is second:
                    yield result, first
                elif self._through_replacements:
                    for kept, new, arm in zip(
                        (second, first), (first, second), operation.regions, strict=True
                    ):
                        if isinstance(kept, Value) and isinstance(new, Value) and kept.type == result.type:
                            if self.home(new) is arm and self.home(kept) not in operation.regions:
                                self._replacing[result] = arm
                                yield result, kept
        elif isinstance(operation, LoopOperation):
            self._cycles[operation] = cycles = self._find_cycles(operation)
            yield from ((operation.finals[position], operation.inits[position]) for position in cycles)

    def _origin(self, version: object, region: Region) -> object:
        while isinstance(version, Value) and self.home(version) is region and version in self._previous:
            version = self._previous[version]
        return version

    def _find_cycles(self, loop: LoopOperation) -> dict[int, int]:
        steady: dict[object, int] = {
            param: position
            for position, (param, init) in enumerate(zip(loop.params, loop.inits, strict=True))
            if param.type.shape and param.type == type_of(init)
        }
        origins = {position: self._origin(loop.updates[position], loop.body) for position in steady.values()}
        sources = {position: steady[origin] for position, origin in origins.items() if origin in steady}
        while True:
            fed = set(sources.values())
            closed = {to: source for to, source in sources.items() if to in fed and source in sources}
            if closed == sources:
                return closed
            sources = closed

    def _assign(self, region: Region, inherited: set[Value]) -> None:
        for operation in region.operations:
            continued = {}
            for result in operation.results:
                before = self._previous.get(result)
                if before is not None and (self.home(before) is region or before in inherited):
                    continued[before] = replacing = self._replacing.get(result)
                    chain = self.of[result] = self._chain(before)
                    if replacing:
                        chain.replaced.append((before, replacing))
                    if chain.home is region:
                        chain.last = result
                    if isinstance(operation, WriteOperation):
                        chain.writes.append(operation)
            if isinstance(operation, LoopOperation):
                self._carry(operation, self._cycles[operation])
            for nested in operation.regions:
                handed_on = {before for before, replacing in continued.items() if replacing is not nested}
                self._assign(nested, handed_on if operation.kind is if_ else set())

    def _carry(self, loop: LoopOperation, cycles: dict[int, int]) -> None:
        for position, source in cycles.items():
            chain, other = self._chain(loop.finals[position]), self._chain(loop.finals[source])
            self.of[loop.params[position]] = chain
            if chain.group is not other.group:
                chain.group += other.group
                for member in chain.group:
                    member.group = chain.group

    def _chain(self, value: Value) -> Chain:
        if value not in self.of:
            chain = self.of[value] = Chain(self.home(value), value)
            chain.group.append(chain)
        return self.of[value]
