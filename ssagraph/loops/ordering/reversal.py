"""Turns round the loops that walk down their arrays for no reason, as most in a gradient do.

for i < n: g[n - 1 - i] += v[n - 1 - i]    ->    for i < n: g[i] += v[i]
"""

from __future__ import annotations

from ssagraph.analysis.nests.structure import is_reorderable
from ssagraph.ir.nests import Block, Loop, walk
from ssagraph.loops.building.cloning import Cloner
from ssagraph.loops.costs import stride, weighted_accesses
from ssagraph.loops.machine import Machine


def walk_forward(block: Block, machine: Machine) -> Block:
    backward = {x for x in walk(block) if isinstance(x, Loop) and _should_turn(x, machine)}
    if not backward:
        return block
    cloner = _Reversal(backward)
    cloner.clone(block)
    return cloner.finish()


def _should_turn(loop: Loop, machine: Machine) -> bool:
    strides = [stride(access, loop.counter) for access, _ in weighted_accesses(loop.body)]
    return machine.accepts(sum(x < 0 for x in strides) > sum(x > 0 for x in strides)) and is_reorderable(loop)


class _Reversal(Cloner):
    def __init__(self, backward: set[Loop]) -> None:
        super().__init__()
        self._backward = backward

    def clone_loop(self, old: Loop) -> None:
        if old not in self._backward:
            return super().clone_loop(old)
        count = self.index(old.count)
        with self.loop(count, old.counter.name) as counter:
            self.values[old.counter] = count - 1 - counter
            return self.clone(old.body)
