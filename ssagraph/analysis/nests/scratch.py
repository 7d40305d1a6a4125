"""Finds the arrays that the iterations of a loop share, but through which no value passes between them.

Either an iteration writes what it reads before it reads it, or it leaves what it reads as it found it: zero,
as the adjoint of such an array does.
"""

from __future__ import annotations

from collections.abc import Iterator, Set
from typing import NamedTuple

import numpy as np

from ssagraph.ir.nests import (
    Allocate,
    Block,
    Buffer,
    Index,
    Load,
    Loop,
    Statement,
    Store,
    Var,
    variables_in,
    walk,
)

from .bounds import at_most
from .dependence import Access, accesses, may_precede
from .footprints import extent, sole_buffers


class Scratch(NamedTuple):
    buffer: Buffer
    # The extents of the part whose values from before the loop may be read, if there is one.
    inherited: tuple[Index, ...] | None
    # Whether what the last iteration leaves in it may be read.
    is_live: bool


class _Use(NamedTuple):
    statement: Load | Store
    access: Access
    # The loops around it, if it runs in every iteration of them.
    loops: tuple[Loop, ...] | None


def scratch_arrays(loop: Loop, program: Block, varying: Set[Var]) -> list[Scratch]:
    """`varying` are the variables that may differ between two iterations, also of two runs of the loop."""
    summary = loop.summary
    reused = set() if loop.proceed else summary.reads & summary.writes
    for x in walk(loop.body) if reused else ():
        if isinstance(x, Store) and (not x.subscripts or loop.counter in variables_in(x.subscripts)):
            reused.discard(x.buffer.storage)
    found = (
        _scratch(loop, buffer, program, varying)
        for storage, buffer in sole_buffers(loop.body, reused).items()
        if buffer.size.variables.isdisjoint(summary.defines)
        and not (storage.is_visible and summary.has_effect)
    )
    return [x for x in found if x]


def _scratch(loop: Loop, buffer: Buffer, program: Block, varying: Set[Var]) -> Scratch | None:
    storage, inside, sure = buffer.storage, loop.summary.defines, dict(_sure_stores(loop.body, ()))
    own = [x for x in walk(loop.body) if isinstance(x, (Load, Store)) and x.buffer.storage is storage]
    uses = [_Use(x, y, sure.get(x)) for x, y in zip(own, accesses(loop.body, {storage}), strict=True)]
    first = [x for k, x in enumerate(uses) if not any(_covers(earlier, x) for earlier in uses[:k])]
    reads, writes = ([x for x in first if x.access.is_write == mode] for mode in (False, True))
    inner = inside - {loop.counter}
    is_fresh = all(x.loops is not None for x in writes) and not any(
        may_precede(read.access, write.access, inner) for read in reads for write in writes
    )
    if not (is_fresh or _is_cleared(uses, inner, varying)):
        return None

    others = [x for x in _users(program, buffer) if x not in own]
    is_live = storage.is_visible or any(storage in x.summary.reads for x in others)
    if not is_fresh:
        rest = [type(x) for x in others if not _is_zero(x)]
        is_valid = not is_live and rest == [Allocate]
    else:
        # Another run of the loop could read what this one leaves, unless both write the same elements.
        is_live |= bool(reads) and not all(_is_invariant(x, varying) for x in writes)
        is_valid = not (is_live or reads) or all(_is_invariant(x, inside) for x in writes)
    inherited = tuple(
        extent([x.statement.subscripts[axis] for x in (reads if is_fresh else uses)], size, inside)
        for axis, size in enumerate(buffer.shape)
    )
    return Scratch(buffer, inherited if reads or not is_fresh else None, is_live) if is_valid else None


def _sure_stores(block: Block, loops: tuple[Loop, ...]) -> Iterator[tuple[Statement, tuple[Loop, ...]]]:
    for statement in block:
        if isinstance(statement, Store) and not statement.combine:
            yield statement, loops
        elif isinstance(statement, Loop) and not statement.proceed:
            yield from _sure_stores(statement.body, (*loops, statement))


def _users(block: Block, buffer: Buffer) -> Iterator[Statement]:
    for statement in block:
        if any(x.buffer.storage is buffer.storage for x in statement.addresses):
            yield statement
        for nested in statement.blocks:
            yield from _users(nested, buffer)


def _covers(write: _Use, other: _Use) -> bool:
    """Whether it writes every element of the other access, in the same iteration of the loops around both."""
    if write.loops is None:
        return False
    own = [x for x in write.loops if x.counter not in other.access.counters]
    unused, inside = {x.counter: x for x in own}, own[0].summary.defines if own else set()
    for x, y in zip(write.statement.subscripts, other.statement.subscripts, strict=True):
        low = high = x
        if loop := next((unused.pop(var) for var in x.variables if var in unused), None):
            slope, rest = x.split(loop.counter)
            if slope.constant not in (1, -1):
                return False
            low, high = (rest, rest + slope * (loop.count - 1))[:: slope.offset]
        if not (inside.isdisjoint(variables_in((low, high))) and at_most(low, y) and at_most(y, high)):
            return False
    return not unused


def _is_invariant(write: _Use, varying: Set[Var]) -> bool:
    """Whether it surely writes the same elements, whatever the `varying` variables outside its loops are."""
    counts = [x.count for x in write.loops or ()]
    needed = variables_in((*write.statement.subscripts, *counts)).difference(write.access.counters)
    return write.loops is not None and needed.isdisjoint(varying)


def _is_zero(x: Statement) -> bool:
    return (
        isinstance(x, Store)
        and not x.combine
        and isinstance(x.value, np.generic)
        and not any(x.value.tobytes())
    )


def _is_cleared(uses: list[_Use], inner: Set[Var], varying: Set[Var]) -> bool:
    """Whether the last write in each iteration, to each element that any of them reads, is of a zero."""
    clears = [x for x in uses if _is_zero(x.statement) and _is_invariant(x, varying)]
    reads = [x for x in uses if not x.access.is_write]
    changes = [x for x in uses if x.access.is_write and not _is_zero(x.statement)]
    return all(any(_covers(clear, read) for clear in clears) for read in reads) and not any(
        may_precede(clear.access, change.access, inner) for clear in clears for change in changes
    )
