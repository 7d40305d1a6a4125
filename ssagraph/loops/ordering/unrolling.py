"""Writes out the short loops in those that may run in lanes. LLVM is quicker at writing out the others.

for i < n:                              for i < n:
    for k < 2: s[i] += a[i, k]    ->        s[i] += a[i, 0]
                                            s[i] += a[i, 1]
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ssagraph.analysis.nests.structure import can_restructure, is_reorderable
from ssagraph.ir.nests import BOOL, Block, Compute, Index, Loop, Statement, variables_in
from ssagraph.loops.building.cloning import Cloner
from ssagraph.loops.costs import is_short, trips
from ssagraph.loops.machine import Machine


def unroll(block: Block, machine: Machine) -> Block:
    chosen = set(_chosen(block, (), machine))
    if not chosen:
        return block
    cloner = _Unroller(chosen)
    cloner.clone(block)
    return cloner.finish()


class _Unroller(Cloner):
    def __init__(self, chosen: set[Loop]) -> None:
        super().__init__()
        self._chosen = chosen

    def clone_loop(self, old: Loop) -> None:
        if old in self._chosen:
            for step in range(old.count.offset):
                self.values[old.counter] = Index.of(step)
                self.clone(old.body)
        else:
            super().clone_loop(old)


def _chosen(block: Block, around: tuple[Loop, ...], machine: Machine) -> Iterator[Loop]:
    """`around` are the loops that the block will still be in."""
    for statement in block:
        inside = around
        if isinstance(statement, Loop):
            if statement.count.constant == 1 or (around and _pays(statement, around, machine)):
                yield statement
            else:
                inside = (*around, statement)
        for nested in statement.blocks:
            yield from _chosen(nested, inside, machine)


def _pays(loop: Loop, around: Sequence[Loop], machine: Machine) -> bool:
    *outer, parent = around
    is_brief = is_short(loop, machine) or _folds(loop, machine)
    if not (is_brief or _is_tuple(loop, machine)):
        return False
    if _unrolled_size(loop) > machine.largest_body // (3 if is_short(loop, machine) else 1):
        return False
    if is_reorderable(parent):
        return machine.accepts(is_brief and not is_short(parent, machine))
    # The state of a recurrence then stays in registers, with a member of an ensemble in each lane.
    wide = (x for x in outer if trips(x) >= machine.long_loop)
    return machine.accepts(any(can_restructure(x) and is_reorderable(x) for x in wide))


def _is_tuple(loop: Loop, machine: Machine) -> bool:
    """Whether it is not quite short, as one over a position and a velocity is."""
    return 0 < (loop.count.constant or 0) <= 2 * machine.short_loop and all(
        is_short(x, machine) for x in loop.body
    )


def _folds(loop: Loop, machine: Machine) -> bool:
    """Whether a loop that is not quite short branches on its counter, so that little is left of each step."""
    if not 0 < (loop.count.constant or 0) <= 4 * machine.short_loop or any(
        Loop in x.summary.kinds for x in loop.body
    ):
        return False
    tests = [x.arguments for x in loop.body if isinstance(x, Compute) and x.result.dtype == BOOL]
    return any(variables_in(arguments) == {loop.counter} for arguments in tests)


def _unrolled_size(statement: Statement) -> int:
    size = 1 + sum(_unrolled_size(x) for block in statement.blocks for x in block)
    return size * statement.count.offset if isinstance(statement, Loop) else size
