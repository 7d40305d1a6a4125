"""Shares out a few blocks of memory among the small arrays of long straight-line code.

With a slot each, the residuals of a thousand calls would take most of the program's code to allocate.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable

from ssagraph.codegen import llvm_ir as ir
from ssagraph.ir.nests import Storage

from .instructions import INT64, item

# The C library keeps a block of this size for the next run, and does not give it back to the system.
BLOCK_BYTES = 96 << 10
_LARGEST = BLOCK_BYTES // 8
# So many arrays get slots of their own first.
_FEW = 32


class Pool:
    """For the arrays that one function makes outside its branches and loops."""

    def __init__(self, builder: ir.IRBuilder, alignment: int) -> None:
        self._builder, self._alignment = builder, alignment
        self._requests = 0
        self._block: ir.Value | None = None
        self._used = 0
        # Places by their sizes. Each is a block and an offset.
        self._free: defaultdict[int, list[tuple[ir.Value, int]]] = defaultdict(list)
        self._taken: dict[Storage, tuple[int, tuple[ir.Value, int]]] = {}

    def take(self, storage: Storage, size: int, new_block: Callable[[], ir.Value]) -> ir.Value | None:
        """An address with room for so many bytes, or None if the array is better off in a slot."""
        self._requests += size <= _LARGEST
        if size > _LARGEST or self._requests <= _FEW:
            return None
        size += -size % self._alignment
        block, offset = place = (
            self._free[size].pop() if self._free[size] else self._new_place(size, new_block)
        )
        self._taken[storage] = size, place
        return item(self._builder, block, INT64(offset), ir.IntType(8))

    def give_back(self, storage: Storage) -> None:
        if storage in self._taken:
            size, place = self._taken.pop(storage)
            self._free[size].append(place)

    def _new_place(self, size: int, new_block: Callable[[], ir.Value]) -> tuple[ir.Value, int]:
        if self._block is None or self._used + size > BLOCK_BYTES:
            self._block, self._used = new_block(), 0
        self._used += size
        return self._block, self._used - size
