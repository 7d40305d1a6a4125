"""What differs between the lanes of a loop that runs in vectors."""

from __future__ import annotations

from ssagraph.ir.nests import (
    Allocate,
    Compute,
    Index,
    Load,
    Loop,
    Order,
    Scalar,
    Storage,
    Store,
    Var,
    variables_in,
    walk,
)

# Elements up to so far apart are loaded as whole vectors, and then shuffled.
LONGEST_GAP = 4


class Varying:
    def __init__(self, loop: Loop) -> None:
        self.counter = loop.counter
        # The variables, besides the counter, that have a value for each lane.
        self.variables: set[Var] = set()
        # The buffers of which each lane has its own.
        self.private: set[Storage] = set()
        # The cells outside that it accumulates into in any order, for which each lane has a partial total.
        self.totals: dict[Storage, Store] = {}
        for statement in walk(x for block in loop.blocks for x in block):
            match statement:
                case Allocate(buffer):
                    self.private.add(buffer.storage)
                case Compute(result, _, arguments) if any(map(self.holds, arguments)):
                    self.variables.add(result)
                case Load(result, buffer, subscripts):
                    if buffer.storage in self.private or any(map(self.holds, subscripts)):
                        self.variables.add(result)
                case Store(buffer, (), _, combine, order) if combine and order is not Order.KEPT:
                    if buffer.storage not in self.private:
                        self.totals[buffer.storage] = statement

    def holds(self, x: Scalar) -> bool:
        """Whether `x` may differ between lanes."""
        variables = x.variables if isinstance(x, Index) else variables_in([x])
        return self.counter in variables or not self.variables.isdisjoint(variables)

    def is_affine(self, access: Load | Store) -> bool:
        """Whether the lanes' elements are evenly spaced."""
        offset = access.buffer.offset(access.subscripts)
        return self.variables.isdisjoint(offset.variables) and not self.holds(offset.slope(self.counter))

    def stride(self, access: Load | Store) -> int | None:
        """The distance in elements from one lane's element to the next one's, if that is a constant."""
        offset = access.buffer.offset(access.subscripts)
        if access.buffer.storage in self.private:
            return None if self.holds(offset) else 1
        return offset.slope(self.counter).constant if self.variables.isdisjoint(offset.variables) else None
