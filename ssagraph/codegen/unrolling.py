"""Chooses the loops that LLVM may write out. On small arrays, that is what takes longest to compile."""

from __future__ import annotations

from collections.abc import Iterator

from ssagraph.ir.nests import Block, Loop
from ssagraph.loops.costs import trips, work

# The work that may be written out for each time that it runs, and at most.
_WORK_PER_RUN, _MOST_WORK = 32, 1024


def worth_unrolling(block: Block, runs: float = 1) -> Iterator[Loop]:
    """Those that run often enough to repay their size, which includes that of the loops inside."""
    for statement in block:
        count = 1.0
        if isinstance(statement, Loop):
            count = trips(statement) / statement.granule
            each = None if statement.count.variables else work(statement.body, in_lanes=True).constant
            if each and count * each <= min(runs * _WORK_PER_RUN, _MOST_WORK):
                yield statement
        for nested in statement.blocks:
            yield from worth_unrolling(nested, runs * max(count, 1))
