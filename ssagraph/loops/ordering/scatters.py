"""Turns a nest that adds to several neighbours, as the adjoint of a stencil does, into one that gathers.

for i < n:                    for i < n: g[i] += v[i]
    g[i] += v[i]        ->    for i < n: g[i + 1] += v[i]
    g[i + 1] += v[i]

Fusion then lines the additions up, so that each iteration writes one element and all are independent. Where
subscripts wrap or are clamped, that is done for the interior. A loop over a window is skewed instead:

for i < n:                             for i < n + 2:
    for k < 3:                   ->        for k < 3:
        g[i + k] += v[i]                       if 0 <= i - k < n: g[i] += v[i - k]
"""

from __future__ import annotations

import itertools
from collections.abc import Sequence

from ssagraph.analysis.nests.dependence import shared_accesses
from ssagraph.analysis.nests.structure import PerfectNest, is_reorderable
from ssagraph.ir.nests import (
    ZERO,
    Block,
    Check,
    Compute,
    If,
    Index,
    Load,
    Loop,
    Statement,
    Store,
    Var,
    summarise,
)
from ssagraph.loops.building.arithmetic import PIECEWISE
from ssagraph.loops.building.cloning import Cloner, cloned
from ssagraph.loops.building.dead_code import remove_dead_code
from ssagraph.loops.building.walks import outermost_first
from ssagraph.loops.costs import is_short, price
from ssagraph.loops.machine import Machine
from ssagraph.ops.definition import DIVISION

from .distribution import detach, distribute
from .interchange import sink
from .splitting import peel

# A loop that is so many times longer than another slides it along as a window.
_LONGER = 4
# The simple operations that it takes to keep a term in a temporary.
_STORED = 40


def separate_scatters(block: Block, machine: Machine) -> Block:
    return outermost_first(block, lambda loop: _separated(loop, machine))


def _separated(loop: Loop, machine: Machine) -> Block | None:
    if not (
        machine.accepts(not is_short(loop, machine) and _scatters(loop, machine)) and is_reorderable(loop)
    ):
        return None
    # The parts fuse again only if their loops are in one order, which the whole nest best decides.
    parts = cloned(part for x in _ordered(loop, machine) for part in _taken_apart(x, machine))
    return tuple(x for part in parts for x in (_skewed(part) if isinstance(part, Loop) else (part,)))


def _ordered(statement: Statement, machine: Machine) -> Block:
    if not isinstance(statement, Loop) or _has_window(statement):
        return (statement,)
    return sink(statement.map_blocks(lambda body: sum((_ordered(x, machine) for x in body), ())), machine)


def _scatters(loop: Loop, machine: Machine) -> bool:
    """Whether neighbouring iterations add to one element."""
    additions = {
        (x.buffer, tuple(map(_unwrapped, x.subscripts)))
        for x in shared_accesses(loop)
        if x.reduction and x.subscripts
    }
    for (first, a), (second, b) in itertools.combinations(additions, 2):
        if first == second and not any((x - y).variables for x, y in zip(a, b, strict=True)):
            if any(x != y and loop.counter in x.variables for x, y in zip(a, b, strict=True)):
                return True
    counters = loop.summary.defines
    return any(
        _window(subscripts[-1], counters)
        and any(loop.counter in x.variables and _window(x, counters) for x in subscripts)
        for _, subscripts in additions
    )


def _unwrapped(x: Index) -> Index:
    """What a subscript is where it neither wraps nor is clamped."""
    plain = {}
    for var in x.variables:
        if var.definition and var.definition.op in PIECEWISE:
            options = (_unwrapped(y) for y in var.definition.arguments if isinstance(y, Index))
            moving = [y for y in options if any(z.is_counter for z in y.variables)]
            plain[var] = min(moving, key=lambda y: (len(y.variables), abs(y.offset)), default=var.index)
    return x.substitute(plain)


def _window(x: Index, among: set[Var]) -> tuple[Var, list[Var]] | None:
    """The counter that slides, and the much shorter ones that are added to it."""
    counters = sorted(x.variables & among, key=lambda var: var.typical)
    if len(counters) < 2 or not all(var.is_counter and x.slope(var).constant for var in counters):
        return None
    *short, long = counters
    is_window = abs(x.slope(long).offset) == 1 and all(_LONGER * var.typical <= long.typical for var in short)
    return (long, short) if is_window else None


def _taken_apart(statement: Statement, machine: Machine) -> Block:
    def inward(block: Block) -> Block:
        return tuple(part for x in block for part in _taken_apart(x, machine))

    if isinstance(statement, If):
        return _one_for_each_store(statement.map_blocks(inward))
    if not isinstance(statement, Loop) or (is_short(statement, machine) and not _has_window(statement)):
        return (statement,)
    interior, border = peel(statement, machine) if is_reorderable(statement) else ((statement,), ())
    apart = (x.map_blocks(inward) for x in interior)
    parts = (_distributed(x, machine) if isinstance(x, Loop) else (x,) for x in apart)
    return *itertools.chain(*parts), *border


def _distributed(loop: Loop, machine: Machine) -> Block:
    """If the parts would repeat much of a long body, it stays whole and stores the terms that it scatters."""
    makers = {x.result: x for x in loop.body if isinstance(x, (Compute, Load))}
    sources: dict[Statement, set[Statement]] = {}
    for x in loop.body:
        sources[x] = {x}.union(*(sources[makers[var]] for var in x.summary.uses if var in makers))
    stores = [x for x in loop.body if isinstance(x, Store)]
    scattered = {x for x in stores for y in stores if _are_neighbours(x, y, loop)}
    apart = sum(price(source) for x in stores for source in sources[x])
    whole = sum(map(price, loop.body)) + _STORED * len({x.value for x in scattered})
    if scattered and machine.accepts(whole < apart):
        return detach(loop, scattered, machine)
    return distribute(loop, machine)


def _are_neighbours(first: Store, second: Store, loop: Loop) -> bool:
    """Whether they add to different elements of an array, other than along a recurrence."""
    if not (first.reduction and second.reduction and first.buffer == second.buffer):
        return False
    differing = [x for x, y in zip(first.subscripts, second.subscripts, strict=True) if x != y]
    return any(loop.counter not in x.variables or is_reorderable(loop) for x in differing)


def _has_window(loop: Loop) -> bool:
    subscripts = (_unwrapped(x.subscripts[-1]) for x in shared_accesses(loop) if x.reduction and x.subscripts)
    return any(_window(x, x.variables) for x in subscripts)


def _one_for_each_store(branch: If) -> Block:
    """Each part computes its own values, if they are cheap. A store to what they load goes last."""
    parts: list[Statement] = []
    last: list[Statement] = []
    for side, arm in enumerate(branch.blocks):
        values = [x for x in arm if isinstance(x, (Compute, Load))]
        roots, loaded = [x for x in arm if x not in values], summarise(values).reads
        changes = [x for x in roots if x.summary.writes & loaded]
        if any(price(x) > DIVISION for x in values) or not all(isinstance(x, (Store, If)) for x in roots):
            return (branch,)
        if (
            any(x.summary.touches & summarise(arm[arm.index(x) + 1 :]).touches for x in changes)
            or changes[1:]
        ):
            return (branch,)
        for root in roots:
            own = cloned(remove_dead_code((*values, root), root.summary.writes))
            (last if root in changes else parts).append(
                If(branch.condition, *(((), own) if side else (own,)))
            )
    return (branch,) if Check in branch.summary.kinds else (*parts, *last)


def _skewed(outer: Loop) -> Block:
    """A perfect nest that adds to one place, with each sliding counter in step with its subscript."""
    loops, body = PerfectNest.of(outer, with_loads=True)
    places = {x.subscripts if x.reduction else None for x in shared_accesses(outer)}
    counts = {loop.counter: loop.count for loop in loops}
    if len(places) != 1 or not (subscripts := places.pop()) or not all(map(is_reorderable, loops)):
        return (outer,)
    windows = [(x, *found) for x in subscripts if (found := _window(x, set(counts)))]
    if not windows or len({var for _, long, short in windows for var in (long, *short)}) < sum(
        1 + len(short) for _, _, short in windows
    ):
        return (outer,)
    lengths, shifts = dict(counts), dict.fromkeys(counts, ZERO)
    for x, long, short in windows:
        for var in short:
            step = x.slope(var).offset * x.slope(long).offset
            lengths[long] += (counts[var] - 1) * abs(step)
            shifts[long] += var.index * step if step > 0 else (counts[var] - 1 - var.index) * -step
    return _reindexed(loops, body, lengths, shifts)


def _reindexed(
    loops: Sequence[Loop], body: Block, lengths: dict[Var, Index], shifts: dict[Var, Index]
) -> Block:
    cloner = Cloner()
    with cloner.nest(list(lengths.values())) as position:
        steps = dict(zip(lengths, position, strict=True))
        own = (step - shifts[counter].substitute(steps) for counter, step in steps.items())
        with cloner.when(cloner.guard_for(loops, own)):
            cloner.clone(body)
    return cloner.finish()
