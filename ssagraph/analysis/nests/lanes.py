"""What differs between the lanes of a loop that runs in vectors."""

from __future__ import annotations

from ssagraph.ir.nests import (
    ZERO,
    Allocate,
    Block,
    Compute,
    Index,
    Load,
    Loop,
    Scalar,
    Storage,
    Store,
    Var,
    variables_in,
)

# Elements up to so far apart are loaded as whole vectors, and then shuffled.
LONGEST_GAP = 4
# A mask fits in a word.
MOST_LANES = 64


class Varying:
    def __init__(self, loop: Loop) -> None:
        self.counter, self._lanes = loop.counter, loop.lanes
        # The variables, besides the counter, that have a value for each lane.
        self.variables: set[Var] = set()
        # The buffers that each iteration makes for itself, and those of which the lanes need one each.
        self.own: set[Storage] = set()
        self.private: set[Storage] = set()
        # The cells outside that it accumulates into in any order, for which each lane has a partial total.
        self.totals: dict[Storage, Store] = {}
        size = -1
        while size < (size := len(self.private) + len(self.variables)):
            for block in loop.blocks:
                self._visit(block, set())

    def _visit(self, block: Block, same_lanes: set[Storage]) -> None:
        """`same_lanes` has the cells that were made with just those lanes on that are on in this block."""
        for statement in block:
            match statement:
                case Allocate(buffer):
                    self.own.add(buffer.storage)
                    self.private.update([buffer.storage] if buffer.shape else ())
                    same_lanes = same_lanes | {buffer.storage}
                case Compute(result, _, arguments) if any(map(self.holds, arguments)):
                    self.variables.add(result)
                case Load(result, buffer, subscripts):
                    if buffer.storage in self.private or any(map(self.holds, subscripts)):
                        self.variables.add(result)
                case Store(buffer, subscripts, value) if buffer.storage in self.own:
                    if subscripts or self.holds(value) or buffer.storage not in same_lanes:
                        self.private.add(buffer.storage)
                case Store(buffer, ()) if statement.reduction:
                    self.totals[buffer.storage] = statement
                case Loop(proceed=proceed) if proceed:
                    self.private.add(proceed.storage)
                    self._visit(statement.body, set())
                case _:
                    diverges = any(map(self.holds, statement.operands))
                    for nested in statement.blocks:
                        self._visit(nested, set() if diverges else same_lanes)

    def holds(self, x: Scalar) -> bool:
        """Whether `x` may differ between lanes."""
        variables = x.variables if isinstance(x, Index) else variables_in([x])
        return self.counter in variables or not self.variables.isdisjoint(variables)

    def is_uniform(self, storage: Storage) -> bool:
        """Whether it is a cell that would hold the same in all lanes, as a clock does. They share it."""
        return storage in self.own and storage not in self.private

    def is_affine(self, access: Load | Store) -> bool:
        """Whether the lanes' elements are evenly spaced."""
        offset = access.buffer.offset(access.subscripts)
        return self.variables.isdisjoint(offset.variables) and not self.holds(offset.slope(self.counter))

    def period(self, access: Load | Store) -> int | None:
        """The `n` of `t[..., counter % n]`, if each vector goes round a whole row of real partial results."""
        (storage, dtype, shape), (*row, column) = access.buffer, access.subscripts or (ZERO,)
        n = shape[-1].constant if shape and dtype.kind == "f" else None
        if not n or n == 1 or self._lanes % n or storage.is_visible or storage in self.private:
            return None
        wanted = "remainder", (self.counter.index, shape[-1])
        goes_round = any(x.index == column and x.definition == wanted for x in column.variables)
        return n if goes_round and not any(map(self.holds, (*row, *shape))) else None

    def stride(self, access: Load | Store) -> int | None:
        """The distance in elements from one lane's element to the next one's, if that is a constant."""
        offset = access.buffer.offset(access.subscripts)
        if access.buffer.storage in self.private:
            return None if self.holds(offset) else 1
        return offset.slope(self.counter).constant if self.variables.isdisjoint(offset.variables) else None
