"""Layout: permutes the axes of temporaries, where the loops could not be put in the order of the arrays.

t: f64[n, m]                                 t: f64[m, n]
for k < m - 1:                         ->    for k < m - 1:
    for i < n: t[i, k + 1] = t[i, k]             for i < n: t[k + 1, i] = t[k, i]

Each access votes for the order that makes it contiguous along the loop that is likely to run in lanes.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple, TypeAlias

from ssagraph.analysis.nests.dependence import Freedom, freedom
from ssagraph.analysis.nests.footprints import sole_buffers
from ssagraph.analysis.nests.lanes import LONGEST_GAP
from ssagraph.analysis.nests.structure import can_restructure, is_contiguous, is_reorderable, only_loop
from ssagraph.ir.nests import Allocate, Block, Load, Loop, Statement, Storage, Store, variables_in, walk
from ssagraph.loops.building.builder import Place
from ssagraph.loops.costs import is_short, slope, stride, trips
from ssagraph.loops.machine import Machine
from ssagraph.loops.ordering.interchange import sink

# The old axes, in their new order.
Axes: TypeAlias = tuple[int, ...]
# What an access loses if its lanes lie close together, or if it has none, beside one that is gathered.
_SHUFFLED, _SCALAR = 0.4, 0.1
# The present order stays, unless another has so many times its votes.
_MAJORITY = 1.5
_SHARE = 1 / 3
# The lengths from which a loop, and a reduction, do well enough in lanes.
_FEWEST_STEPS, _FEWEST_TERMS = 6, 80
# An array of no more elements stays in the nearest cache, in whatever order single elements are taken.
_CACHED = 4096


class Vote(NamedTuple):
    """The order of axes that suits an access, and what it loses if another axis is last."""

    place: Place
    axes: Axes
    weight: float


def permute_temporaries(block: Block, machine: Machine) -> Block:
    orders = {storage: best_order(own) for storage, own in votes(block, (), machine).items()}
    changed = {storage for storage, axes in orders.items() if axes != tuple(sorted(axes))}
    if not changed:
        return block
    temporaries = changed & {x.buffer.storage for x in walk(block) if isinstance(x, Allocate)}
    chosen = {
        storage: orders[storage]
        for storage, buffer in sole_buffers(block, temporaries).items()
        if machine.accepts(not buffer.size.typical <= machine.stack_elements)
    }
    return _permuted(block, chosen, machine) if chosen else block


def votes(block: Block, around: tuple[Loop, ...], machine: Machine) -> dict[Storage, list[Vote]]:
    """Those of one run of a block, which is inside the loops `around` it."""
    bodies = list(_bodies(block, around, 1))
    matrices = [[x for x in body if isinstance(x, (Load, Store)) and x.subscripts[1:]] for body, *_ in bodies]
    found: defaultdict[Storage, list[Vote]] = defaultdict(list)
    if not any(matrices):
        return found
    likely = [_likely_lanes(loops, machine) for _, loops, _ in bodies]
    # A loop that takes the lanes for a good part of its work takes them for all of it.
    margins: defaultdict[Loop, float] = defaultdict(float)
    for (body, loops, weight), lanes in zip(bodies, likely, strict=True):
        for loop in loops:
            margins[loop] += weight * len(body) * ((loop is lanes) - _SHARE)
    for (_, loops, weight), own, lanes in zip(bodies, matrices, likely, strict=True):
        taken = next((loop for loop in loops if margins[loop] > 0), lanes)
        for access in own:
            found[access.buffer.storage].append(_vote(access, loops, taken, weight))
    return found


def _bodies(
    block: Block, loops: tuple[Loop, ...], weight: float
) -> Iterator[tuple[Block, tuple[Loop, ...], float]]:
    """Each block inside a loop, with the loops around it and a guess at how often it runs."""
    if loops:
        yield block, loops, weight
    for x in block:
        for nested in x.blocks:
            if isinstance(x, Loop):
                yield from _bodies(nested, (*loops, x), weight * trips(x))
            else:
                yield from _bodies(nested, loops, weight)


def _likely_lanes(loops: Sequence[Loop], machine: Machine) -> Loop | None:
    """The innermost that can run in lanes, unless it is too short to fill them and another is not."""
    *others, last = loops
    if others and others[-1].body == (last,) and not is_short(others[-1], machine):
        # The two will be collapsed into one.
        if is_contiguous(others[-1], last) and is_reorderable(last):
            return last
    able = (
        x
        for x in reversed(loops)
        if not is_short(x, machine) and can_restructure(x) and freedom(x) >= Freedom.LOCKSTEP
    )
    inner = next(able, None)
    if inner is None or _fills_lanes(inner):
        return inner
    # The lanes of a triangle's outer loop would run for different lengths.
    rectangular = (x for x in able if x.counter not in inner.count.variables)
    longer = max(trips(inner), machine.long_loop)
    better = (
        x
        for x in rectangular
        if _fills_lanes(x) or (trips(x) >= longer and freedom(x) is Freedom.INDEPENDENT)
    )
    outer = next(better, inner)
    stores = [x for x in inner.body if isinstance(x, Store) and x.buffer.storage in outer.summary.writes]
    adds_across_lanes = any(stride(x, inner.counter) and not stride(x, outer.counter) for x in stores)
    return inner if adds_across_lanes else outer


def _fills_lanes(loop: Loop) -> bool:
    return trips(loop) >= (_FEWEST_STEPS if freedom(loop) is Freedom.INDEPENDENT else _FEWEST_TERMS)


def _vote(access: Load | Store, loops: Sequence[Loop], lanes: Loop | None, weight: float) -> Vote:
    subscripts, axes = access.subscripts, list(range(len(access.subscripts)))
    depths = [sum(not x.variables.isdisjoint(loop.summary.defines) for loop in loops) for x in subscripts]
    along = [axis for axis in axes if lanes and slope(subscripts[axis], lanes.counter)]
    inside = variables_in(subscripts) & (lanes or loops[-1]).summary.defines
    looked_up = [
        x
        for x in axes
        if x not in along and any(not var.is_counter for var in subscripts[x].variables & inside)
    ]
    # A diagonal, or what is looked up, is best left as it is.
    if looked_up or along[1:]:
        return Vote((access.buffer, subscripts), tuple(axes), weight)
    if lanes and along:
        axes.sort(key=lambda axis: (axis in along, depths[axis]))
        weight *= _SHUFFLED if 1 < abs(stride(access, lanes.counter)) <= LONGEST_GAP else 1
    else:
        axes.sort(key=depths.__getitem__)
        weight *= _SCALAR if inside and access.buffer.size.typical > _CACHED else 0
    return Vote((access.buffer, subscripts), tuple(axes), weight)


def best_order(ballots: Sequence[Vote]) -> Axes:
    """The votes are counted for the last axis. The heaviest of the winners orders the others."""
    present = tuple(sorted(ballots[0].axes))
    tally = {axis: sum(x.weight for x in ballots if x.axes[-1] == axis) for axis in reversed(present)}
    last = max(tally, key=lambda axis: tally[axis] * (_MAJORITY if axis == present[-1] else 1))
    winners = [vote for vote in ballots if vote.axes[-1] == last and vote.weight]
    return max(winners, key=lambda vote: vote.weight).axes if winners else present


def in_order(place: Place, axes: Axes) -> Place:
    buffer, subscripts = place
    return buffer._replace(shape=tuple(buffer.shape[x] for x in axes)), tuple(subscripts[x] for x in axes)


def _permuted(block: Block, orders: Mapping[Storage, Axes], machine: Machine) -> Block:
    """The nests that may run in any order then follow the new one."""
    result: list[Statement] = []
    for old in block:
        new = old.map_blocks(lambda nested: _permuted(nested, orders, machine))
        if isinstance(new, (Allocate, Load, Store)) and (axes := orders.get(new.buffer.storage)):
            buffer, subscripts = in_order(new.addresses[0][:2], axes)
            new = replace(new, buffer=buffer)
            new = new if isinstance(new, Allocate) else replace(new, subscripts=subscripts)
        if new is not old and isinstance(new, Loop) and (inner := only_loop(new)) and is_reorderable(inner):
            result += sink(new, machine)
        else:
            result.append(new)
    return tuple(result)
