"""Makes a transposed copy of an array that a nest goes through many times against the grain.

for r < repeats:                         t: f64[m, n]
    for j < m:                           t = a, transposed
        for i < n: s[j] += a[i, j]  ->   for r < repeats:
        ...                                  for j < m:
                                                 for i < n: s[j] += t[j, i]

An array that the nest writes is copied back. The caller's gets only the elements that have changed.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from ssagraph.analysis.nests.footprints import extent, grows_no_faster, sole_buffers
from ssagraph.analysis.nests.structure import is_reorderable
from ssagraph.ir.nests import BOOL, ONE, Block, Buffer, Call, Index, Loop, Statement, Storage
from ssagraph.loops.building.builder import Builder, Place
from ssagraph.loops.building.cloning import moved
from ssagraph.loops.costs import work
from ssagraph.loops.machine import Machine

from .layout import Axes, Vote, best_order, in_order, votes

# So many strided accesses must be spared for each pass that the copying makes over an element.
_REUSE = 7


def transpose(block: Block, machine: Machine, around: tuple[Loop, ...] = ()) -> Block:
    """Each copy goes around the outermost loop that repays it."""
    result: list[Statement] = []
    for statement in block:
        copies, loops = _Copies(), around
        if isinstance(statement, Loop):
            ballots = votes((statement,), around, machine)
            if not any(x.weight and x.axes[-1] != max(x.axes) for own in ballots.values() for x in own):
                result.append(statement)
                continue
            for storage in sole_buffers(statement.body, statement.summary.touches & ballots.keys()):
                if _can_copy(statement, ballots[storage][0].place[0]):
                    copies.consider(statement, ballots[storage], around, machine)
            if copies.moves:
                statement = replace(statement, body=moved(statement.body, copies.moves))
            loops = (*around, statement)
        inward = functools.partial(transpose, machine=machine, around=loops)
        result += [*copies.before.finish(), statement.map_blocks(inward), *copies.after.finish()]
    return tuple(result)


def _can_copy(loop: Loop, buffer: Buffer) -> bool:
    summary = loop.summary
    if not buffer.size.variables.isdisjoint(summary.defines):
        return False
    if buffer.storage.is_visible and buffer.storage in summary.writes:
        return not summary.has_effect and buffer.dtype.kind != "c"
    # Python may change the caller's arrays.
    return not (buffer.storage.is_visible and summary.has_effect and Call in summary.kinds)


class _Copies:
    """What goes before and after one loop."""

    def __init__(self) -> None:
        self.before, self.after = Builder(), Builder()
        self.moves: dict[Place, Place] = {}

    def consider(self, loop: Loop, ballots: list[Vote], around: tuple[Loop, ...], machine: Machine) -> None:
        axes, buffer = best_order(ballots), ballots[0].place[0]
        is_written = buffer.storage in loop.summary.writes
        if not is_written:
            # The array itself still serves the accesses that it suits.
            ballots = [x for x in ballots if x.axes[-1] != max(axes)]
            axes = best_order(ballots) if ballots else axes
        if axes[-1] == max(axes):
            return
        extents = [
            extent([x.place[1][axis] for x in ballots], size, loop.summary.defines)
            for axis, size in enumerate(buffer.shape)
        ]
        size, passes = math.prod(extents, start=ONE), 1 + is_written * (1 + buffer.storage.is_visible)
        spared = sum(x.weight * ((x.axes[-1] == axes[-1]) - (x.axes[-1] == max(axes))) for x in ballots)
        if machine.accepts(
            spared >= _REUSE * passes * size.typical
            and size.typical > machine.stack_elements
            and grows_no_faster(size, work([loop]))
            and not (is_written and any(map(is_reorderable, around)))
        ):
            copy = self._copy(loop, buffer, extents, axes)
            self.moves |= {x.place: in_order((copy, x.place[1]), axes) for x in ballots}

    def _copy(self, loop: Loop, array: Buffer, extents: list[Index], axes: Axes) -> Buffer:
        """Gives the copy, with its axes still in the old order."""
        before, after, name = self.before, self.after, array.storage.name
        copy, old = array._replace(storage=Storage(name)), array
        is_written = array.storage in loop.summary.writes
        before.allocate(in_order((copy, array.shape), axes)[0])
        counts = [before.integer("minimum", *pair) for pair in zip(extents, array.shape, strict=True)]
        if is_written and array.storage.is_visible:
            # Another thread may change the elements that the nest leaves alone.
            old = before.allocate(array._replace(storage=Storage(name)))
            with _visiting(before, loop, counts, tuple(sorted(axes))) as position:
                before.store(old, position, before.load(array, position))
        with _visiting(before, loop, counts, axes) as position:
            before.store(*in_order((copy, position), axes), before.load(old, position))
        if is_written:
            with _visiting(after, loop, counts, tuple(sorted(axes))) as position:
                if old is array:
                    after.store(array, position, after.load(*in_order((copy, position), axes)))
                else:
                    bits = after.load(*in_order((_as_words(copy), position), axes))
                    former = after.load(_as_words(old), position)
                    with after.when(after.compute("not_equal", bits, former, dtype=BOOL)):
                        after.store(_as_words(array), position, bits)
        return copy


@contextmanager
def _visiting(builder: Builder, loop: Loop, counts: list[Index], axes: Axes) -> Iterator[tuple[Index, ...]]:
    """Every position, with the axes nested in the order given. There is none if the loop does not run."""
    with builder.when(builder.less_equal(1, loop.count)), builder.nest([counts[x] for x in axes]) as steps:
        yield tuple(steps[axes.index(axis)] for axis in sorted(axes))


def _as_words(buffer: Buffer) -> Buffer:
    return buffer._replace(dtype=np.dtype(f"u{buffer.dtype.itemsize}"))
