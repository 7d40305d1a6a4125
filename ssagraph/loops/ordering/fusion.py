"""Fusion: runs loops that touch the same arrays as one, if each iteration needs only its own part of them.

for i < n: g[i] += v[i]              for i < n + 1:
for i < n: g[i + 1] += v[i]    ->        if i < n: g[i] += v[i]
                                         if 1 <= i: g[i] += v[i - 1]

Nests are shifted until they write the same element, and each is guarded where the other reaches further.
That gives the gather form of a stencil's adjoint, and computes `np.roll` or a window's frame in passing.
"""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import NamedTuple

from ssagraph.analysis.nests.bounds import at_most
from ssagraph.analysis.nests.dependence import LATER, Instances, accesses
from ssagraph.analysis.nests.structure import PerfectNest, is_reorderable, must_precede
from ssagraph.ir.nests import (
    Block,
    Check,
    Compute,
    Index,
    Load,
    Loop,
    Statement,
    Storage,
    Store,
    Summary,
    Var,
    summarise,
    walk,
)
from ssagraph.loops.building.cloning import Cloner
from ssagraph.loops.costs import is_short, most_work, trips
from ssagraph.loops.machine import Machine

# How many statements back a partner is sought, and how much further than its partner a nest may reach.
_REACH, _MARGIN = 48, 8


def fuse(block: Block, machine: Machine) -> Block:
    if sum(isinstance(x, Loop) for x in block) < 2:
        return block
    # Loops that write one array go first, since fusing one of them with another might keep them apart.
    arrays = {x.buffer.storage for x in walk(block) if isinstance(x, Store) and x.subscripts}
    block = _fuse(block, machine, lambda a, b: a.writes & b.writes & arrays)
    checked = _checked(block)

    def shared(first: Summary, second: Summary) -> set[Storage]:
        # No later loop could pass a check to join the two, which is worth more than to share their reads.
        brings_check = second.writes <= checked and first.writes.isdisjoint(checked)
        return (first.writes if brings_check else first.touches) & second.touches

    return _fuse(block, machine, shared)


def _checked(block: Block) -> set[Storage]:
    """The storages that the block's own checks look at, as at the least and the greatest of some indices."""
    storages, needed = set[Storage](), set[Var]()
    for x in reversed(block):
        if isinstance(x, Check) or (isinstance(x, (Compute, Load)) and x.result in needed):
            storages |= x.summary.reads
            needed |= x.summary.uses
    return storages


def _fuse(block: Block, machine: Machine, shared: Callable[[Summary, Summary], object]) -> Block:
    done: list[Statement] = []
    for statement in block:
        done.append(statement)
        is_candidate = isinstance(statement, Loop) and not statement.summary.has_effect
        position = (
            len(done) - 1
            if is_candidate and not (len(block) > 2 * _REACH and is_short(statement, machine))
            else None
        )
        while position:
            position = _fuse_backward(done, position, machine, shared)
    return tuple(done)


def _fuse_backward(
    block: list[Statement], position: int, machine: Machine, shared: Callable[[Summary, Summary], object]
) -> int | None:
    """Fuse a loop with an earlier one. What lies between goes before or after them. Gives their position."""
    loop = block[position]
    assert isinstance(loop, Loop)
    before: list[Statement] = []
    after: list[Statement] = []
    needs = Summary()
    for earlier in range(position - 1, max(position - _REACH, -1), -1):
        statement, own = block[earlier], block[earlier].summary
        is_needed = bool(before) and must_precede(own, needs)
        if isinstance(statement, Loop) and not is_needed and shared(statement.summary, loop.summary):
            if Check not in statement.summary.kinds and (fused := _fused(statement, loop, machine)):
                block[earlier : position + 1] = [*before[::-1], *fused, *after[::-1]]
                return earlier + len(before) + len(fused) - 1
        if is_needed or (must_precede(own, loop.summary) and not _only_adds_too(statement, loop, machine)):
            before.append(statement)
            needs.reads |= own.reads
            needs.writes |= own.writes
            needs.uses |= own.uses
            needs.has_effect |= own.has_effect
        else:
            after.append(statement)
    return None


def _only_adds_too(statement: Statement, loop: Loop, machine: Machine) -> bool:
    """Whether a brief statement meets the loop only in accumulating, as the parts of an adjoint do."""
    first, second = statement.summary, loop.summary
    if Store not in first.kinds or first.has_effect or Check in first.kinds | second.kinds:
        return False
    if first.defines & second.uses or first.reads & second.writes or first.writes & second.reads:
        return False
    if not is_short(statement, machine):
        return False
    sides = (accesses([x], first.writes & second.writes) for x in (statement, loop))
    return all(a.commutes_with(b) for a, b in Instances(first.defines | second.defines).conflicts(*sides))


class _Axis(NamedTuple):
    """A loop of the fused nest, and the iteration of it at which each of the two nests starts."""

    length: Index
    starts: tuple[Index, Index]


def _fused(first: Loop, second: Loop, machine: Machine) -> Block | None:
    if first.proceed or second.proceed or not machine.accepts(_fits(first, second, machine)):
        return None
    if first.count == second.count:
        nests = PerfectNest.of(first, 1), PerfectNest.of(second, 1)
        if _can_merge(nests, [_Axis(first.count, (Index.of(0), Index.of(0)))], machine):
            return _appended(first, second, machine)
    if is_short(first, machine) and is_short(second, machine):
        return None
    depth = min(len(PerfectNest.of(x).loops) for x in (first, second))
    nests = PerfectNest.of(first, depth), PerfectNest.of(second, depth)
    axes = [
        _union(a.count, b.count, shift)
        for a, b, shift in zip(*(x.loops for x in nests), _shifts(*nests), strict=False)
    ]
    known = [axis for axis in axes if axis]
    return (
        _merged(nests, known, machine) if len(known) == depth and _can_merge(nests, known, machine) else None
    )


def _fits(first: Loop, second: Loop, machine: Machine) -> bool:
    """Whether one body may hold both. To spill registers is cheaper than to hand long arrays on in memory."""
    hands_on = trips(first) >= machine.strip and not first.summary.writes.isdisjoint(second.summary.reads)
    return first.summary.size + second.summary.size <= machine.largest_body * (3 if hands_on else 1)


def _shifts(first: PerfectNest, second: PerfectNest) -> tuple[Index, ...]:
    """For each level, the iteration of the first nest that touches what the second starts with.

    Writes decide. Among reads, the shift wins with which the nests share the most loads, or the middle one.
    """
    shared = summarise(first.body).touches & summarise(second.body).touches
    inside = first.loops[0].summary.defines | second.loops[0].summary.defines
    sides = (
        dict.fromkeys(
            (x.buffer, x.subscripts, x.is_write) for x in accesses(nest.body, shared) if x.subscripts
        )
        for nest in (first, second)
    )
    votes, most = Counter[tuple[Index, ...]](), 0
    pairs = (pair for pair in itertools.product(*sides) if pair[0][0] == pair[1][0])
    for (_, a, a_writes), (_, b, b_writes) in sorted(pairs, key=lambda pair: -pair[0][2] - pair[1][2]):
        if votes and a_writes + b_writes < most:
            break
        shifts: list[Index] = []
        for p, q in zip(first.loops, second.loops, strict=True):
            # Both may walk forward, or both backward.
            lead = p.counter.index - q.counter.index
            gaps = (lead + gap for x, y in zip(a, b, strict=True) for gap in (y - x, x - y))
            shifts += itertools.islice((gap for gap in gaps if inside.isdisjoint(gap.variables)), 1)
        if len(shifts) == len(first.loops):
            votes[tuple(shifts)] += 1
            most = a_writes + b_writes

    def distance(shifts: tuple[Index, ...]) -> int:
        return sum(abs((x - y).offset) for other in votes for x, y in zip(shifts, other, strict=True))

    return max(votes, key=lambda shifts: (votes[shifts], -distance(shifts) * (most < 2)), default=())


def _union(first: Index, second: Index, shift: Index) -> _Axis | None:
    """That of two ranges that nearly agree, or of which one is a thin edge of the other."""
    overhang, zero = shift + second - first, Index.of(0)
    is_near = [_is_small(shift), _is_small(overhang)]
    if not (all(is_near) or (any(is_near) and (_is_small(first) or _is_small(second)))):
        return None
    start = zero if at_most(0, shift) else shift if at_most(shift, 0) else None
    stop = first if at_most(overhang, 0) else shift + second if at_most(0, overhang) else None
    return _Axis(stop - start, (-start, shift - start)) if start and stop else None


def _is_small(x: Index) -> bool:
    return not x.variables and abs(x.offset) <= _MARGIN


def _can_merge(nests: tuple[PerfectNest, PerfectNest], axes: Sequence[_Axis], machine: Machine) -> bool:
    if not all(is_reorderable(loop) for nest in nests for loop in nest.loops):
        return False
    return not _meet_across(nests, axes, may_overwrite=_is_better_in_place(nests, machine))


def _appended(first: Loop, second: Loop, machine: Machine) -> Block:
    """The first is not cloned, since a long chain of loops would then take quadratic time."""
    cloner = Cloner({second.counter: first.counter.index})
    with cloner.resuming(first):
        cloner.clone(second.body)
    *values, loop = cloner.finish()
    return *values, loop.map_blocks(lambda body: fuse(body, machine))


def _merged(nests: tuple[PerfectNest, PerfectNest], axes: Sequence[_Axis], machine: Machine) -> Block | None:
    cloner = Cloner()
    with ExitStack() as stack:
        names = (loop.counter.name for loop in nests[0].loops)
        counters = [
            stack.enter_context(cloner.loop(axis.length, name))
            for axis, name in zip(axes, names, strict=True)
        ]
        for side, nest in enumerate(nests):
            own = (counter - axis.starts[side] for axis, counter in zip(axes, counters, strict=True))
            with cloner.when(cloner.guard_for(nest.loops, own)):
                cloner.clone(nest.body)

    def inward(block: Block, depth: int) -> Block:
        if not depth:
            return fuse(block, machine)
        return tuple(x.map_blocks(lambda nested: inward(nested, depth - 1)) for x in block)

    fused = inward(cloner.finish(), len(axes))
    return fused if fused and isinstance(fused[-1], Loop) else None


def _is_better_in_place(nests: tuple[PerfectNest, PerfectNest], machine: Machine) -> bool:
    """Whether to spare the temporary of `x[:-1] = f(x[1:])`. That keeps the lanes, but rules out threads."""
    first, second = (nest.loops[0] for nest in nests)
    if any(Loop in x.summary.kinds for x in first.body + second.body):
        return False
    hands_on = not first.summary.writes.isdisjoint(second.summary.reads)
    return machine.accepts(hands_on and most_work([first, second], in_lanes=True) < 2 * machine.chunk_work)


def _meet_across(
    nests: tuple[PerfectNest, PerfectNest], axes: Sequence[_Axis], *, may_overwrite: bool
) -> bool:
    """Whether the two nests conflict in different iterations of the fused one.

    If the second `may_overwrite` what the first has read in an earlier iteration, that does not count.
    """
    first, second = (nest.loops[0].summary for nest in nests)
    written = (first.writes & second.touches) | (first.touches & second.writes)
    counters, sides = [Var.counter(axis.length) for axis in axes], []
    for side, nest in enumerate(nests):
        steps = zip(nest.loops, counters, axes, strict=True)
        values = {loop.counter: counter.index - axis.starts[side] for loop, counter, axis in steps}
        sides.append([access.substitute(values) for access in accesses(nest.body, written)])
    for level, counter in enumerate(counters):
        later = Instances({*counters[level:], *first.defines, *second.defines}, {counter: LATER})
        firsts = [x for x in sides[0] if x.is_write or not may_overwrite]
        for a, b in itertools.chain(later.conflicts(firsts, sides[1]), later.conflicts(*sides[::-1])):
            # Accumulations that meet are no loss only if they were not independent before.
            if not (a.commutes_with(b) and later.may_meet(a, a)):
                return True
    return False
