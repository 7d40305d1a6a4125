"""Chooses the loops that get all of LLVM's optimiser.

A loop in lanes leaves the scheduler as it should run, and a few passes tidy it up. The others would nearly
double LLVM's time. They pay in a nest that works on single elements, where an iteration may load what the one
before has stored, where bounds and masks are worked out again for each row, and where LLVM
writes out a loop, which leaves loads to merge and to hoist.
"""

from __future__ import annotations

from ssagraph.analysis.nests.bounds import highest
from ssagraph.ir.nests import Block, Call, Load, Loop, Store, variables_in, walk
from ssagraph.loops.costs import price, trips, work

# The least share of a run's instructions that is worth it. Those of a recurrence take the longest.
_SCALAR_SHARE, _RECURRENCE_SHARE = 1 / 20, 1 / 50
# So many vectors outweigh what it takes to start and end their loop.
_LONG_ROW = 16
_FEW_TAPS = 16
_MANY_CALLS = 200


def only_calls(body: Block) -> bool:
    """Whether it does little but make calls, and so many that optimising it would take seconds."""
    calls = {x for x in body if isinstance(x, Call) and x.callee}
    if len(calls) < _MANY_CALLS:
        return False
    return 10 * highest(work([x for x in body if x not in calls])) <= highest(work(calls))


def worth_optimising(body: Block) -> set[Loop]:
    # For each loop, the most instructions that a run may have for it to matter.
    limits: dict[Loop, float] = {}

    def executed(block: Block, runs: float, in_lanes: bool) -> float:
        total = 0.0
        for x in block:
            if not isinstance(x, Loop):
                total += runs * price(x) + sum(executed(arm, runs, in_lanes) for arm in x.blocks)
                continue
            own = executed(x.blocks[-1], runs * max(trips(x) / x.lanes, 1), in_lanes or x.lanes > 1)
            total += own
            in_vectors = [inner for inner in walk([x]) if isinstance(inner, Loop) and inner.lanes > 1]
            if x.lanes == 1 and all(map(_is_brief, in_vectors)) and _reloads(x):
                limits[x] = own / _RECURRENCE_SHARE
            elif not (in_lanes or in_vectors) or _has_ragged_rows(x) or _has_taps(x):
                limits[x] = own / _SCALAR_SHARE
        return total

    whole = executed(body, 1, False)
    return {loop for loop, limit in limits.items() if whole <= limit}


def _is_brief(loop: Loop) -> bool:
    """Whether its elements could stay in registers."""
    return 0 < (loop.count.constant or 0) <= 2 * loop.lanes


def _has_ragged_rows(loop: Loop) -> bool:
    """Whether a loop in it has no constant bounds, and runs inside its lanes or perhaps for few vectors."""
    inner = [x for x in walk(loop.body) if isinstance(x, Loop)]
    ragged = [x for x in inner if x.count.variables or (x.interior and x.interior.stop.variables)]
    return not loop.is_parallel and any(loop.lanes > 1 or (x.lanes > 1 and not _is_long(x)) for x in ragged)


def _has_taps(loop: Loop) -> bool:
    """Whether its lanes run a short loop, as over the taps of a filter."""
    inner = (x for x in walk(loop.body) if isinstance(x, Loop))
    return loop.lanes > 1 and any(trips(x) <= _FEW_TAPS for x in inner)


def _is_long(loop: Loop) -> bool:
    """The guess at an open size, far below its bound, is not trusted."""
    return trips(loop) >= max(_LONG_ROW * loop.lanes, highest(loop.count) / 4)


def _reloads(loop: Loop) -> bool:
    """Whether it loads from an array that it stores into, or keeps adding to the same elements."""
    accesses = [x for x in walk(loop.body) if isinstance(x, (Load, Store)) and x.subscripts]
    stores = [x for x in accesses if isinstance(x, Store)]
    stored = {x.buffer.storage for x in stores}
    return any(isinstance(x, Load) and x.buffer.storage in stored for x in accesses) or any(
        x.combine and loop.counter not in variables_in(x.subscripts) for x in stores
    )
