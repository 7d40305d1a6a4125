"""Register blocking, by unroll-and-jam: some iterations of an outer loop share one run of its inner loops.

for i < n:                              for b < n / 2:
    for j < m in 8 lanes:                   for j < m in 8 lanes:
        v = x[j]                  ->            v = x[j]
        y[i] += a[i, j] * v                     y[2*b] += a[2*b, j] * v
                                                y[2*b + 1] += a[2*b + 1, j] * v
                                        for i < n % 2: ...

What they all load is then loaded once, and what they all add to is stored once.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from ssagraph.analysis.nests.lanes import Varying
from ssagraph.analysis.nests.structure import can_restructure, is_reorderable
from ssagraph.ir.nests import Block, Index, Load, Loop, Statement, Storage, Store
from ssagraph.loops.building.arithmetic import identity, skips_nans
from ssagraph.loops.building.cloning import Cloner
from ssagraph.loops.costs import is_short, price, trips
from ssagraph.loops.machine import Machine

# Of the work in a loop, at least this part must be the accesses that its iterations share.
_SHARE = 1 / 12
# A loop of more statements than this must spare more accesses, for the time that it takes to compile.
_PLAIN_SIZE = 32


def unroll_and_jam(block: Block, machine: Machine, runs: float = 1) -> Block:
    """The outermost loop that gains is taken, since what its iterations share is furthest away in cache."""
    return tuple(part for statement in block for part in _visit(statement, machine, runs))


def _visit(statement: Statement, machine: Machine, runs: float) -> Block:
    count = trips(statement) if isinstance(statement, Loop) else 1
    inward = partial(unroll_and_jam, machine=machine, runs=runs * count)
    # A loop with few iterations needs them for threads, so those inside it come first.
    if count < 4 * machine.jam and (changed := statement.map_blocks(inward)) is not statement:
        return (changed,)
    if isinstance(statement, Loop) and _is_nest(statement, machine):
        if machine.accepts(_pays(statement, runs, machine)) and is_reorderable(statement):
            return _jammed(statement, machine)
    return (statement if count < 4 * machine.jam else statement.map_blocks(inward),)


def _is_nest(loop: Loop, machine: Machine) -> bool:
    has_inner = any(isinstance(x, Loop) and not is_short(x, machine) for x in loop.body)
    return has_inner and loop.lanes == 1 and can_restructure(loop)


def _pays(loop: Loop, repeats: float, machine: Machine) -> bool:
    if trips(loop) < 2 * machine.jam or loop.summary.size * machine.jam > 2 * machine.largest_body:
        return False
    varying, total, shared = Varying(loop), 0.0, 0.0

    def visit(block: Block, runs: float, lanes: Varying | None, *, is_jammed: bool) -> None:
        nonlocal total, shared
        for x in block:
            total += runs * price(x)
            if isinstance(x, Loop):
                inner = Varying(x) if x.lanes > 1 else lanes
                visit(x.body, runs * trips(x), inner, is_jammed=is_jammed and _is_common(x, varying))
            elif isinstance(x, (Load, Store)) and is_jammed and x.subscripts and _is_common(x, varying):
                # One number for all the lanes costs next to nothing.
                shared += runs * (lanes is None or lanes.stride(x) != 0)
            else:
                for nested in x.blocks:
                    visit(nested, runs, lanes, is_jammed=False)

    visit(loop.body, repeats * trips(loop), None, is_jammed=True)
    return shared >= max(
        _SHARE * total, machine.jammed_accesses * max(loop.summary.size / _PLAIN_SIZE, 1) ** 2
    )


def _is_common(statement: Loop | Load | Store, varying: Varying) -> bool:
    """Whether all iterations have the same count for this loop, or the same element for this access."""
    if isinstance(statement, Loop):
        return not statement.proceed and not varying.holds(statement.count)
    buffer = statement.buffer
    return buffer.storage not in varying.own and not any(map(varying.holds, statement.subscripts))


def _jammed(loop: Loop, machine: Machine) -> Block:
    jam = _Jam(loop, machine)
    count = jam.integer("maximum", loop.count, 0)
    blocks = jam.integer("floor_divide", count, machine.jam)
    with jam.loop(blocks, loop.counter.name) as counter:
        for step in jam.copies():
            jam.values[loop.counter] = counter * machine.jam + step
        jam.together(loop.body)
    rest = jam.integer("remainder", count, machine.jam)
    jam.clone_range(loop, count - rest, rest)
    return jam.finish()


class _Jam(Cloner):
    def __init__(self, loop: Loop, machine: Machine) -> None:
        super().__init__()
        self._varying, self._interleave = Varying(loop), machine.registers // (2 * machine.jam)
        self._copies = [(dict(self.values), dict[Storage, Storage]()) for _ in range(machine.jam)]

    def copies(self) -> Iterator[Index]:
        """Takes on the variables and buffers of each iteration in turn."""
        for step, own in enumerate(self._copies):
            self.values, self.storages = own
            yield Index.of(step)

    def together(self, block: Block) -> None:
        for old in block:
            if isinstance(old, Loop) and _is_common(old, self._varying):
                like = replace(old, interleave=min(old.interleave, self._interleave))
                with self.loop(self.index(old.count), old.counter.name, like=like) as counter:
                    for _ in self.copies():
                        self.values[old.counter] = counter
                    self.together(old.body)
            elif isinstance(old, Store) and old.reduction and _is_common(old, self._varying):
                terms = [self.scalar(old.value) for _ in self.copies()]
                total = identity(old) if skips_nans(old) else terms.pop(0)
                self.statement(replace(old, value=self.reduce(old.reduction, total, terms)))
            else:
                for _ in self.copies():
                    self.statement(old)
