"""Cuts very long straight-line code into segments, each to be a function.

LLVM selects instructions and allocates registers in more than linear time. A value that outlives its segment
waits in an array.

                        kept: f64[1]
a = sin(x)              segment: a = sin(x); kept[0] = a
...               ->    segment: ...
b = multiply(a, y)      segment: a = kept[0]; b = multiply(a, y)
"""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Iterator, Set

from ssagraph.ir.nests import (
    ONE,
    Allocate,
    Block,
    Buffer,
    Check,
    Compute,
    DType,
    If,
    Index,
    Load,
    Loop,
    Statement,
    Storage,
    Store,
    Var,
    summarise,
    walk,
)
from ssagraph.loops.building.builder import Place
from ssagraph.loops.costs import is_short, work
from ssagraph.loops.machine import Machine

# The work of the longest code that stays whole, and of a segment.
_LONGEST, _SEGMENT = 4000, 750
# Statements are seldom more work than this on average.
_DEAR = 20


class Segment(Loop):
    """It runs once."""


def segmented(block: Block, chosen: Set[Storage], machine: Machine) -> Block:
    """What touches a `chosen` storage stays where it is, since that overlaps another."""
    if sum(x.summary.size for x in block) * _DEAR <= _LONGEST:
        return block
    pieces = list(_pieces(block, chosen, machine))
    if not any(is_segment for is_segment, _ in pieces):
        return block
    summaries = [summarise(piece) for _, piece in pieces]
    needed = {var for summary in summaries for var in summary.uses}
    places = _places(
        [
            var
            for is_segment, piece in pieces
            if is_segment
            for x in piece
            for var in x.results
            if var in needed
        ]
    )
    shared = {storage for summary in summaries for storage in summary.touches}
    result: list[Statement] = [Allocate(x) for x in dict.fromkeys(buffer for buffer, _ in places.values())]
    for is_segment, piece in pieces:
        if not is_segment:
            result += _with_transfers(piece, places)
            continue
        outliving = [x for x in piece if isinstance(x, Allocate) and x.buffer.storage in shared]
        body = _with_transfers(tuple(x for x in piece if x not in outliving), places)
        result += [*outliving, Segment(Var.counter(ONE), ONE, tuple(body))]
    return tuple(result)


def _pieces(block: Block, chosen: Set[Storage], machine: Machine) -> Iterator[tuple[bool, Block]]:
    """Consecutive parts of the block, each after whether it is a segment."""
    sizes = {x: work([x], in_lanes=True).offset for x in block if _is_plain(x, chosen, machine)}
    for is_plain, group in itertools.groupby(block, lambda x: x in sizes and sizes[x] <= _SEGMENT):
        run = tuple(group)
        if not is_plain or sum(sizes[x] for x in run) <= _LONGEST:
            yield False, run
            continue
        ends = itertools.accumulate(sizes[x] for x in run)
        numbers = {x: end // _SEGMENT for x, end in zip(run, ends, strict=True)}
        for _, piece in itertools.groupby(run, numbers.get):
            yield True, tuple(piece)


def _is_plain(statement: Statement, chosen: Set[Storage], machine: Machine) -> bool:
    """Whether LLVM sees it as straight-line code, and it takes no memory from the heap."""
    summary = statement.summary
    if not summary.kinds <= {Compute, Load, Store, Check, Allocate, If, Loop} or summary.touches & chosen:
        return False
    sizes = (x.buffer.size for x in walk([statement]) if isinstance(x, Allocate))
    return is_short(statement, machine) and all(
        0 < (x.constant or 0) <= machine.stack_elements for x in sizes
    )


def _places(variables: list[Var]) -> dict[Var, Place]:
    counts = Counter[DType](var.dtype for var in variables)
    buffers = {dtype: Buffer(Storage("kept"), dtype, (Index.of(count),)) for dtype, count in counts.items()}
    positions = {dtype: itertools.count() for dtype in counts}
    return {var: (buffers[var.dtype], (Index.of(next(positions[var.dtype])),)) for var in variables}


def _with_transfers(piece: Block, places: dict[Var, Place]) -> Iterator[Statement]:
    """A value that has a place is stored once it is made, and loaded before the piece first needs it."""
    present: set[Var] = set()
    for statement in piece:
        missing = [var for var in statement.summary.uses if var in places and var not in present]
        yield from (Load(var, *places[var]) for var in sorted(missing, key=lambda var: var.serial))
        yield statement
        yield from (Store(*places[var], var.scalar) for var in statement.results if var in places)
        present.update(missing, statement.results)
