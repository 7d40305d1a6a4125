"""Collapses a nest that runs through memory in one go, so that a short inner loop wastes no lanes.

for i < n:                            for i < 3*n: a[i] = 0.0
    for j < 3: a[i, j] = 0.0    ->
"""

from __future__ import annotations

from dataclasses import replace

from ssagraph.analysis.nests.structure import is_contiguous, is_reorderable
from ssagraph.ir.nests import (
    ZERO,
    Block,
    Buffer,
    Index,
    Loop,
)
from ssagraph.loops.building.builder import Place
from ssagraph.loops.building.cloning import Cloner
from ssagraph.loops.building.walks import innermost_first
from ssagraph.loops.costs import is_short
from ssagraph.loops.machine import Machine


def collapse(block: Block, machine: Machine) -> Block:
    return innermost_first(block, lambda loop: _collapsed(loop, machine))


def _collapsed(outer: Loop, machine: Machine) -> Block | None:
    match outer.body:
        case (Loop() as inner,) if is_contiguous(outer, inner):
            if (
                machine.accepts(not is_short(outer, machine))
                and is_reorderable(outer)
                and is_reorderable(inner)
            ):
                cloner = _Flat({outer.counter: ZERO})
                cloner.clone_loop(replace(inner, count=outer.count * inner.count))
                return cloner.finish()
    return None


class _Flat(Cloner):
    """Merges the axes that the nest walks. Those before them still keep the outer iterations apart."""

    def place(self, buffer: Buffer, subscripts: tuple[Index, ...]) -> Place:
        buffer, steps = super().place(buffer, subscripts)
        axis = next((k for k, step in enumerate(steps) if step != subscripts[k]), None)
        if axis is None:
            return buffer, steps
        rest = buffer._replace(shape=buffer.shape[axis:])
        merged = buffer._replace(shape=(*buffer.shape[:axis], rest.size))
        return merged, (*steps[:axis], rest.offset(steps[axis:]))
