"""Gets rid of short inner loops: collapses a nest that runs through memory in one go, and unrolls others.

for i < n:                            for i < 3*n: a[i] = 0.0
    for j < 3: a[i, j] = 0.0    ->
"""

from __future__ import annotations

from dataclasses import replace

from ssagraph.analysis.bounds import at_most
from ssagraph.ir.nests import (
    BOOL,
    ZERO,
    Block,
    Buffer,
    Compute,
    Index,
    Load,
    Loop,
    Statement,
    Store,
    variables_in,
    walk,
)

from .builder import Place
from .cloning import Cloner
from .costs import is_short
from .interchange import is_free
from .machine import Machine


def collapse(block: Block, machine: Machine) -> Block:
    result: list[Statement] = []
    for statement in block:
        statement = statement.map_blocks(lambda nested: collapse(nested, machine))
        match statement:
            case Loop(body=(Loop() as inner,)) if is_contiguous(statement, inner):
                if (
                    machine.accepts(not is_short(statement, machine))
                    and is_free(statement)
                    and is_free(inner)
                ):
                    cloner = _Flat({statement.counter: ZERO})
                    cloner.clone_loop(replace(inner, count=statement.count * inner.count))
                    result += cloner.finish()
                    continue
        result.append(statement)
    return tuple(result)


def is_contiguous(outer: Loop, inner: Loop) -> bool:
    """Whether each row of every access starts where the one before it ended."""
    counters, is_walking = {outer.counter, inner.counter}, False
    if outer.counter in inner.count.variables or not (at_most(0, outer.count) or at_most(0, inner.count)):
        return False
    for statement in walk(inner.body):
        if isinstance(statement, (Load, Store)):
            offset = statement.buffer.offset(statement.subscripts)
            slope = offset.slope(inner.counter)
            if offset.slope(outer.counter) != slope * inner.count or not counters.isdisjoint(slope.variables):
                return False
            is_walking |= slope != ZERO
        elif isinstance(statement, Loop) or (
            statement.addresses and not counters.isdisjoint(statement.summary.uses)
        ):
            return False
        if not counters.isdisjoint(variables_in(statement.operands)):
            return False
    return is_walking


class _Flat(Cloner):
    def place(self, buffer: Buffer, subscripts: tuple[Index, ...]) -> Place:
        buffer, steps = super().place(buffer, subscripts)
        return (
            (buffer, steps)
            if steps == subscripts
            else (buffer._replace(shape=(buffer.size,)), (buffer.offset(steps),))
        )


def unroll(block: Block, machine: Machine) -> Block:
    """Write out the short loops in those that may run in lanes. LLVM is quicker at writing out the others."""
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
            is_small and parent and machine.accepts(not is_short(parent, machine) and is_free(parent))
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
