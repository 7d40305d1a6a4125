"""Writes out the short loops in those that may run in lanes. LLVM is quicker at writing out the others.

for i < n:                              for i < n:
    for k < 2: s[i] += a[i, k]    ->        s[i] += a[i, 0]
                                            s[i] += a[i, 1]
"""

from __future__ import annotations

from ssagraph.analysis.nests.structure import is_reorderable
from ssagraph.ir.nests import BOOL, Block, Compute, Index, Loop, Statement, variables_in
from ssagraph.loops.building.cloning import Cloner
from ssagraph.loops.costs import is_short
from ssagraph.loops.machine import Machine


def unroll(block: Block, machine: Machine) -> Block:
    cloner = _Unroller(machine)
    cloner.clone(block)
    return cloner.finish()


class _Unroller(Cloner):
    def __init__(self, machine: Machine) -> None:
        super().__init__()
        self._machine, self._around = machine, list[Loop]()

    def clone_loop(self, old: Loop) -> None:
        machine, parent = self._machine, self._around[-1] if self._around else None
        is_brief = is_short(old, machine) or _folds(old, machine)
        is_small = is_brief and _unrolled_size(old) <= machine.largest_body // (
            3 if is_short(old, machine) else 1
        )
        if old.count.constant == 1 or (
            is_small and parent and machine.accepts(not is_short(parent, machine) and is_reorderable(parent))
        ):
            for step in range(old.count.offset):
                self.values[old.counter] = Index.of(step)
                self.clone(old.body)
        else:
            self._around.append(old)
            super().clone_loop(old)
            self._around.pop()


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
