"""How much memory may be held only to save time: a tape's room to grow, or a block kept for the next run.

Pages that are unwritten, or that the system may take back, cost nothing but address space. Where that is
capped, as by `ulimit -v`, they would make other allocations fail, so they get only a sliver of it.
"""

from __future__ import annotations

import sys

from ssagraph.codegen import llvm_ir as ir

from .abi import call_c
from .instructions import INT32, INT64, smaller, stack_slot

_SLIVERS = 256

if sys.platform == "win32":

    def most_kept() -> int:
        """Windows charges for every page, written or not."""
        return 0

    def affordable_room(builder: ir.IRBuilder, room: ir.Value, size: ir.Value) -> ir.Value:
        return smaller(builder, room, size)

else:
    import resource

    _CAPS = resource.RLIMIT_AS, resource.RLIMIT_DATA

    def most_kept() -> int:
        """The bytes that may stay allocated between runs."""
        # No limit is the greatest unsigned number, which Python may show as -1.
        return min(resource.getrlimit(cap)[0] % 2**64 for cap in _CAPS) // _SLIVERS

    def affordable_room(builder: ir.IRBuilder, room: ir.Value, size: ir.Value) -> ir.Value:
        """How much of `room` a block of `size` bytes may have beyond those."""
        limits = stack_slot(builder, ir.ArrayType(INT64, 2))
        for cap in _CAPS:
            call_c(builder, INT32, "getrlimit", INT32(cap), limits)
            room = smaller(builder, room, builder.udiv(builder.load(limits, typ=INT64), INT64(_SLIVERS)))
        return room
